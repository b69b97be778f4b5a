//! What is decided once for a cluster, and must be the same whenever its disks are used again.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use klamm_crds::{MAX_REPLICAS, MAX_ZONES};
use klamm_wire::NodeId;
use serde::{Deserialize, Serialize};

use super::{
    names::{DATA_VOLUME, Names},
    stored::{self, Unreadable},
};

/// The key in the identity ConfigMap, and of the spare copy in the configuration's.
pub const IDENTITY_KEY: &str = "identity.json";

/// The node ids that each zone has to itself.
const IDS_PER_ZONE: i32 = MAX_REPLICAS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// The UID of the resource that this was decided for.
    pub decided_for: String,
    /// A fingerprint of its `rack` and `storage.className` at that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_from: Option<String>,
    pub topology_key: String,
    pub zones: Vec<Zone>,
    pub first_voters: Vec<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formed: Option<Formed>,
    /// The last image that ran well. It stands in for a `spec.image` that is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The pull policy that went with that image, and stands in likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Formed {
    pub cluster_id: String,
    pub time: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Zone {
    /// `None` for the one group of brokers on nodes without zones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub stateful_set: String,
    pub first_node_id: i32,
    /// Any of these may hold data, so the count outlives the resource too.
    pub brokers: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broker {
    pub id: NodeId,
    pub pod: String,
    pub stateful_set: String,
}

impl Broker {
    pub fn claim(&self) -> String {
        format!("{DATA_VOLUME}-{}", self.pod)
    }
}

impl Zone {
    pub fn brokers(&self) -> impl Iterator<Item = Broker> {
        (self.first_node_id..).take(usize::try_from(self.brokers).unwrap_or(0)).map(|id| Broker {
            id: NodeId(id),
            pod: format!("{}-{id}", self.stateful_set),
            stateful_set: self.stateful_set.clone(),
        })
    }
}

impl Identity {
    /// A cluster with no brokers yet. No zone names means one zone without a name.
    pub fn new(names: &Names, uid: String, topology_key: &str, zones: &BTreeSet<String>) -> Self {
        let zone_names = zones.iter().cloned().map(Some).chain(zones.is_empty().then_some(None));
        let zone = |(name, index): (Option<String>, i32)| Zone {
            stateful_set: names.stateful_set(name.as_deref()),
            name,
            first_node_id: index * IDS_PER_ZONE,
            brokers: 0,
        };
        Self {
            decided_for: uid,
            decided_from: None,
            topology_key: topology_key.to_owned(),
            zones: zone_names.zip(0..).map(zone).collect(),
            first_voters: Vec::new(),
            formed: None,
            image: None,
            image_pull_policy: None,
        }
    }

    /// People may restore this by hand, so nothing in it is taken on trust.
    pub fn decode(text: &str) -> Result<Self, Unreadable> {
        let identity: Self = stored::decode(text)?;
        let zones = &identity.zones;
        let sound = |zone: &Zone| {
            (0..=IDS_PER_ZONE).contains(&zone.brokers)
                && (0..i32::MAX - 2 * IDS_PER_ZONE).contains(&zone.first_node_id)
                && zone.first_node_id % IDS_PER_ZONE == 0
                && (zone.name.is_some() || zones.len() == 1)
        };
        if !(1..=MAX_ZONES).contains(&zones.len()) || !zones.iter().all(sound) {
            return Err(Unreadable::Content("its zones are out of range"));
        }
        let bases = BTreeSet::from_iter(zones.iter().map(|zone| zone.first_node_id));
        let sets = BTreeSet::from_iter(zones.iter().map(|zone| &zone.stateful_set));
        if bases.len() != zones.len() || sets.len() != zones.len() {
            return Err(Unreadable::Content("two of its zones overlap"));
        }
        if identity.first_voters.is_empty()
            || identity.voters().count() != identity.first_voters.len()
        {
            return Err(Unreadable::Content("its first voters are not among its brokers"));
        }
        Ok(identity)
    }

    /// Adds brokers, each to the emptiest zone, until there are `total`. Returns their ids in the
    /// order of their adding. It never removes any.
    pub fn grow_to(&mut self, total: i32) -> Vec<i32> {
        let mut added = Vec::new();
        for _ in self.broker_count()..total.min(MAX_REPLICAS) {
            let Some(zone) = self.zones.iter_mut().min_by_key(|zone| zone.brokers) else { break };
            added.push(zone.first_node_id + zone.brokers);
            zone.brokers += 1;
        }
        added
    }

    pub fn broker_count(&self) -> i32 {
        self.zones.iter().map(|zone| zone.brokers).sum()
    }

    pub fn brokers(&self) -> impl Iterator<Item = Broker> {
        self.zones.iter().flat_map(Zone::brokers)
    }

    pub fn voters(&self) -> impl Iterator<Item = Broker> {
        self.brokers().filter(|broker| self.first_voters.contains(&broker.id.0))
    }

    pub fn zone_names(&self) -> BTreeSet<&str> {
        self.zones.iter().filter_map(|zone| zone.name.as_deref()).collect()
    }

    pub fn cluster_id(&self) -> Option<&str> {
        self.formed.as_ref().map(|formed| formed.cluster_id.as_str())
    }
}
