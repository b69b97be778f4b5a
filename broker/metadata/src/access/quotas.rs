//! Finds the quota that a client is under.

use std::collections::BTreeMap;

use klamm_wire::quota::{Entity, Party, Rates};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quotas(BTreeMap<Entity, Rates>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Produce,
    Fetch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    pub bytes_per_second: u64,
    /// Those who share it. A default is not shared: each gets one of its own.
    pub sharers: Entity,
}

impl Quotas {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Entity, &Rates)> {
        self.0.iter()
    }

    pub fn of(&self, entity: &Entity) -> Rates {
        self.0.get(entity).copied().unwrap_or_default()
    }

    pub(crate) fn set(&mut self, entity: &Entity, rates: Rates) {
        match rates.is_empty() {
            true => self.0.remove(entity),
            false => self.0.insert(entity.clone(), rates),
        };
    }

    /// The most specific one, in Kafka's order.
    pub fn find(&self, user: &str, client_id: &str, direction: Direction) -> Option<Quota> {
        if self.0.is_empty() {
            return None;
        }
        let choices = |name| [Some(Party::named(name)), Some(Party::DEFAULT), None];
        let mut entities = choices(user).into_iter().flat_map(|user| {
            choices(client_id).map(|client_id| Entity { user: user.clone(), client_id })
        });
        entities.find_map(|entity| {
            let Rates { produce, fetch } = self.of(&entity);
            Some(Quota {
                bytes_per_second: if direction == Direction::Produce { produce? } else { fetch? },
                sharers: Entity {
                    user: entity.user.map(|_| Party::named(user)),
                    client_id: entity.client_id.map(|_| Party::named(client_id)),
                },
            })
        })
    }
}
