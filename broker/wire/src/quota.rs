//! Whom a quota is for, and what it limits.

use std::fmt;

use crate::messages::describe_client_quotas::EntityData;

pub const USER: &str = "user";
pub const CLIENT_ID: &str = "client-id";
pub const IP: &str = "ip";

pub const PRODUCER_BYTE_RATE: &str = "producer_byte_rate";
pub const CONSUMER_BYTE_RATE: &str = "consumer_byte_rate";

/// Values of `match_type` in a `DescribeClientQuotas` request.
pub mod match_type {
    pub const EXACT: i8 = 0;
    pub const DEFAULT: i8 = 1;
    pub const ANY: i8 = 2;
}

crate::messages! {
    /// A user, a client id, or a client id of a user.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct Entity {
        user: Option<Party>,
        client_id: Option<Party>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    pub struct Party {
        /// `None` stands for each one that has no quota of its own.
        name: Option<String>,
    }

    /// Bytes a second, on each broker.
    #[derive(Copy, Eq)]
    pub struct Rates {
        produce: Option<u64>,
        fetch: Option<u64>,
    }
}

impl Party {
    pub const DEFAULT: Self = Self { name: None };

    pub fn named(name: &str) -> Self {
        Self { name: Some(name.to_owned()) }
    }
}

impl Entity {
    pub fn user(name: &str) -> Self {
        Self { user: Some(Party::named(name)), client_id: None }
    }

    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &Party)> {
        let parts = [(USER, &self.user), (CLIENT_ID, &self.client_id)];
        parts.into_iter().filter_map(|(kind, party)| Some((kind, party.as_ref()?)))
    }

    pub fn to_wire(&self) -> Vec<EntityData> {
        let part = |(kind, party): (&str, &Party)| EntityData {
            entity_type: kind.to_owned(),
            entity_name: party.name.clone(),
        };
        self.parts().map(part).collect()
    }

    /// The error is a sentence for the client.
    pub fn from_wire(parts: &[EntityData]) -> Result<Self, &'static str> {
        let mut entity = Self::default();
        for part in parts {
            let slot = match part.entity_type.as_str() {
                USER => &mut entity.user,
                CLIENT_ID => &mut entity.client_id,
                IP => {
                    return Err("Quotas for addresses are not built. See max.connections.per.ip.");
                }
                _ => return Err("A quota is for a user, a client-id, or both."),
            };
            if slot.replace(Party { name: part.entity_name.clone() }).is_some() {
                return Err("The entity names one type twice.");
            }
        }
        if parts.is_empty() { Err("The entity is empty.") } else { Ok(entity) }
    }
}

impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |(kind, party): (&str, &Party)| match &party.name {
            Some(name) => format!("{kind} {name}"),
            None => format!("default {kind}"),
        };
        f.pad(&Vec::from_iter(self.parts().map(part)).join(", "))
    }
}

impl Rates {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each under Kafka's key for it.
    pub fn by_key(&self) -> [(&'static str, Option<u64>); 2] {
        [(PRODUCER_BYTE_RATE, self.produce), (CONSUMER_BYTE_RATE, self.fetch)]
    }

    pub fn slot(&mut self, key: &str) -> Option<&mut Option<u64>> {
        match key {
            PRODUCER_BYTE_RATE => Some(&mut self.produce),
            CONSUMER_BYTE_RATE => Some(&mut self.fetch),
            _ => None,
        }
    }
}

/// A rate as the protocol carries it, if it is a whole number above 0.
#[expect(clippy::cast_possible_truncation, reason = "the range and the fraction are checked")]
pub fn whole_rate(value: f64) -> Option<u64> {
    ((1.0..=i64::MAX as f64).contains(&value) && value.fract() == 0.0).then_some(value as u64)
}
