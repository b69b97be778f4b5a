//! The brokers that may hold replicas, and the rack rule.

use std::collections::BTreeMap;

use klamm_wire::NodeId;

use super::Host;
use super::broker_set::BrokerSet;

/// Brokers that are not draining, named by their position in the order of ids.
pub struct Topology {
    nodes: Vec<NodeId>,
    rack_of: Vec<usize>,
    /// Brokers without a rack count as one rack, as they do for new partitions.
    racks: Vec<BrokerSet>,
    everyone: BrokerSet,
}

impl Topology {
    pub fn new(hosts: &[Host]) -> Self {
        let staying = hosts.iter().filter(|host| !host.is_draining);
        let by_node: BTreeMap<_, _> = staying.map(|host| (host.id, &host.rack)).collect();
        let size = by_node.len();
        let mut by_name = BTreeMap::new();
        let mut rack_of = Vec::new();
        for name in by_node.values() {
            let unused = by_name.len();
            rack_of.push(*by_name.entry(name).or_insert(unused));
        }
        let mut racks = vec![BrokerSet::empty(size); by_name.len()];
        for (broker, rack) in rack_of.iter().enumerate() {
            racks[*rack].insert(broker);
        }
        let nodes = by_node.into_keys().collect();
        Self { nodes, rack_of, racks, everyone: BrokerSet::of(size, 0..size) }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, broker: usize) -> NodeId {
        self.nodes[broker]
    }

    pub fn position(&self, node: NodeId) -> Option<usize> {
        self.nodes.binary_search(&node).ok()
    }

    pub fn share_rack(&self, one: usize, other: usize) -> bool {
        self.rack_of[one] == self.rack_of[other]
    }

    /// How many of `replicas` are in the rack of `broker`.
    pub fn in_rack(&self, replicas: &[usize], broker: usize) -> usize {
        replicas.iter().filter(|replica| self.share_rack(**replica, broker)).count()
    }

    /// Finds the brokers that hold none of `replicas`, in racks that hold fewer than `limit`.
    pub fn vacancies(&self, replicas: &[usize], limit: usize, found: &mut BrokerSet) {
        self.vacancies_without(replicas, None, limit, found);
    }

    /// Finds where the replica on `from` can go and leave the spread over racks no worse.
    pub fn targets(&self, replicas: &[usize], from: usize, found: &mut BrokerSet) {
        self.vacancies_without(replicas, Some(from), self.in_rack(replicas, from), found);
    }

    /// Whether `to` is among the [`Self::targets`].
    pub fn allows(&self, replicas: &[usize], from: usize, to: usize) -> bool {
        !replicas.contains(&to)
            && (self.share_rack(from, to)
                || self.in_rack(replicas, to) < self.in_rack(replicas, from))
    }

    fn vacancies_without(
        &self,
        replicas: &[usize],
        leaving: Option<usize>,
        limit: usize,
        found: &mut BrokerSet,
    ) {
        found.assign(&self.everyone);
        for &replica in replicas {
            let makes_room = leaving.is_some_and(|leaving| self.share_rack(leaving, replica));
            if !makes_room && self.in_rack(replicas, replica) >= limit {
                found.remove_all(&self.racks[self.rack_of[replica]]);
            }
            found.remove(replica);
        }
    }
}
