//! The partitions of one fetcher: which of them have changed, and whose turn it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_wire::PartitionId;
use slab::Slab;

use super::orders::Orders;
use super::{Partition, Sight, Watch, Watching};

#[derive(Default)]
pub(super) struct Followed {
    entries: BTreeMap<PartitionId, Entry>,
    watch: Watch,
    /// By their tokens in `watch`.
    ids: Slab<PartitionId>,
    /// Those that have left are among them.
    changed: BTreeSet<PartitionId>,
    last_turn: u64,
}

struct Entry {
    partition: Arc<Partition>,
    token: usize,
    turn: u64,
    _watching: Watching,
}

impl Followed {
    /// Partitions that stay keep their turns, and new ones go first.
    pub fn match_orders(&mut self, orders: &Orders) {
        let has_left = |id: &PartitionId, entry: &mut Entry| {
            orders.partitions.get(id).is_none_or(|(_, it)| !Arc::ptr_eq(it, &entry.partition))
        };
        for (id, entry) in self.entries.extract_if(.., has_left) {
            self.ids.remove(entry.token);
            self.changed.insert(id);
        }
        for (&id, (_, partition)) in &orders.partitions {
            self.entries.entry(id).or_insert_with(|| {
                let token = self.ids.insert(id);
                self.changed.insert(id);
                let _watching = self.watch.add(partition, token, Sight::Everything);
                Entry { partition: partition.clone(), token, turn: 0, _watching }
            });
        }
    }

    pub fn get(&self, id: PartitionId) -> Option<&Arc<Partition>> {
        self.entries.get(&id).map(|entry| &entry.partition)
    }

    pub fn in_turn(&self) -> Vec<PartitionId> {
        let mut ids = Vec::from_iter(self.entries.iter().map(|(&id, entry)| (entry.turn, id)));
        ids.sort_unstable();
        ids.into_iter().map(|(_, id)| id).collect()
    }

    /// For one that got data, so that a busy partition cannot starve the others.
    pub fn send_to_back(&mut self, id: PartitionId) {
        self.last_turn += 1;
        self.entries.entry(id).and_modify(|entry| entry.turn = self.last_turn);
    }

    /// Those that may have something else to ask for, since the caller last emptied this.
    pub fn changed(&mut self) -> &mut BTreeSet<PartitionId> {
        self.changed.extend(self.watch.take().into_iter().filter_map(|token| self.ids.get(token)));
        &mut self.changed
    }
}
