//! What is decided for a cluster, and must be the same whenever its disks are used again.

use std::collections::BTreeSet;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{DefaultsInForce, KafkaCluster, MAX_REPLICAS, MAX_ZONES};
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
/// A retired zone keeps its ids, since its disks may come back.
pub const MAX_ZONES_EVER: usize = 8 * MAX_ZONES;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// The UID of the resource that this was decided for.
    pub decided_for: String,
    /// A fingerprint of what placed its brokers and disks at that time.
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
    /// The last restart that was asked for, so that removing the annotation asks for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<String>,
    /// They are kept, and not worked out from the brokers, so that scale-in cannot lower them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defaults: Option<DefaultsInForce>,
    #[serde(default)]
    pub progress: Progress,
}

/// What the operator has begun, and could not tell from the cluster after a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The drains that are the operator's own. It ends no others.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub draining: BTreeSet<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removing: Option<Removal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evening: Option<Evening>,
    /// The spec's throttle, as it was last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle: Option<i64>,
    /// The dynamic settings that came from `spec.config`. The operator removes no others.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub dynamic_settings: BTreeSet<String>,
}

/// A broker that its zone no longer counts, and that has yet to stop and be unregistered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Removal {
    pub id: i32,
    pub time: Time,
}

/// The rebalance that spreads the data after the brokers have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evening {
    Due,
    Started,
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
    /// A spec without `rack.zones` leaves it out: it is retired, or its adding is not complete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unused: bool,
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
    /// The broker at this position, whether or not the zone has that many.
    pub fn broker(&self, position: i32) -> Broker {
        let id = self.first_node_id + position;
        let pod = format!("{}-{id}", self.stateful_set);
        Broker { id: NodeId(id), pod, stateful_set: self.stateful_set.clone() }
    }

    pub fn next_broker(&self) -> Broker {
        self.broker(self.brokers)
    }

    pub fn brokers(&self) -> impl Iterator<Item = Broker> {
        (0..self.brokers).map(|position| self.broker(position))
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
            unused: false,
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
            restart: None,
            defaults: None,
            progress: Progress::default(),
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
        if !(1..=MAX_ZONES_EVER).contains(&zones.len()) || !zones.iter().all(sound) {
            return Err(Unreadable::Content("its zones are out of range"));
        }
        let bases = BTreeSet::from_iter(zones.iter().map(|zone| zone.first_node_id));
        let sets = BTreeSet::from_iter(zones.iter().map(|zone| &zone.stateful_set));
        if bases.len() != zones.len() || sets.len() != zones.len() {
            return Err(Unreadable::Content("two of its zones overlap"));
        }
        if identity.broker_count() == 0 || zones.iter().all(|zone| zone.unused) {
            return Err(Unreadable::Content("it has no brokers, or no zone in use"));
        }
        let has_all_voters = identity.voters().count() == identity.first_voters.len();
        if identity.first_voters.is_empty() || (identity.formed.is_none() && !has_all_voters) {
            return Err(Unreadable::Content("its first voters are not among its brokers"));
        }
        if identity.progress.removing.is_some() && identity.zone_of_removal().is_none() {
            return Err(Unreadable::Content("the broker that it is removing was no zone's last"));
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

    /// Gives a zone at least this many brokers, which takes back a removal from it.
    pub fn raise(&mut self, zone: usize, brokers: i32) {
        if brokers > self.zones[zone].brokers {
            if self.zone_of_removal().is_some_and(|(index, _)| index == zone) {
                self.progress.removing = None;
            }
            self.zones[zone].brokers = brokers;
        }
    }

    /// The index of the zone that a broker is being removed from, and since when.
    pub fn zone_of_removal(&self) -> Option<(usize, Timestamp)> {
        let Removal { id, time } = self.progress.removing.as_ref()?;
        let is_it = |zone: &Zone| zone.brokers < IDS_PER_ZONE && zone.next_broker().id.0 == *id;
        Some((self.zones.iter().position(is_it)?, time.0))
    }

    /// Gives node ids to the spec's zones that have none. Returns whether there were any.
    pub fn admit_zones(&mut self, cluster: &KafkaCluster) -> bool {
        let mut new: BTreeSet<_> = cluster.spec.rack.zones.iter().collect();
        new.retain(|name| !self.zone_names().contains(name.as_str()));
        let taken: BTreeSet<_> = self.zones.iter().map(|zone| zone.first_node_id).collect();
        let free = (0..).map(|index| index * IDS_PER_ZONE).filter(|id| !taken.contains(id));
        self.zones.extend(new.iter().zip(free).map(|(&name, first_node_id)| Zone {
            name: Some(name.clone()),
            stateful_set: Names::of(cluster).stateful_set(Some(name)),
            first_node_id,
            brokers: 0,
            unused: true,
        }));
        !new.is_empty()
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
