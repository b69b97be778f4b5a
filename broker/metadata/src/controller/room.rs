//! How many more replicas the cluster and each broker may get.

use std::collections::BTreeMap;

use klamm_wire::{ErrorCode, NodeId};

use super::limits::{MAX_REPLICAS_IN_CLUSTER, MAX_REPLICAS_PER_BROKER};
use super::refusal::Refusal;
use crate::Image;

#[derive(Clone, Default)]
pub(super) struct Room {
    held: BTreeMap<NodeId, usize>,
}

impl Room {
    pub fn of(image: &Image) -> Self {
        let mut room = Self::default();
        room.count(image.partitions().flat_map(|(_, partition)| &partition.replicas));
        room
    }

    fn count<'a>(&mut self, replicas: impl IntoIterator<Item = &'a NodeId>) {
        for &node in replicas {
            *self.held.entry(node).or_default() += 1;
        }
    }

    /// For replicas that have no brokers yet.
    pub fn check(&self, more: usize) -> Result<(), Refusal> {
        let in_cluster: usize = self.held.values().sum();
        if more == 0 || in_cluster.saturating_add(more) <= MAX_REPLICAS_IN_CLUSTER {
            return Ok(());
        }
        let message = format!(
            "A cluster holds at most {MAX_REPLICAS_IN_CLUSTER} replicas. This one has {in_cluster}, \
             and has no room for {more} more. Delete topics, or ask for fewer partitions."
        );
        Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message))
    }

    /// Takes room for all of the replicas, or for none.
    pub fn take<'a>(
        &mut self,
        replicas: impl IntoIterator<Item = &'a NodeId>,
    ) -> Result<(), Refusal> {
        let mut more = Self::default();
        more.count(replicas);
        self.check(more.held.values().sum())?;
        for (node, more) in &more.held {
            let held = self.held.get(node).copied().unwrap_or(0);
            if held + more > MAX_REPLICAS_PER_BROKER {
                let message = format!(
                    "A broker holds at most {MAX_REPLICAS_PER_BROKER} replicas. Broker {node} has \
                     {held}, and has no room for {more} more. Add brokers, or delete topics."
                );
                return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message));
            }
        }
        for (node, more) in more.held {
            *self.held.entry(node).or_default() += more;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_broker_is_named_and_a_refusal_takes_no_room() {
        let (full, other) = (NodeId(1), NodeId(2));
        let mut room = Room { held: [(full, MAX_REPLICAS_PER_BROKER - 1)].into() };
        let refusal = room.take(&[other, full, full]).unwrap_err();
        assert!(refusal.message.contains("Broker 1 has 99999"), "{}", refusal.message);
        room.take(&[other, full]).unwrap();
        assert_eq!(room.held, [(full, MAX_REPLICAS_PER_BROKER), (other, 1)].into());
        assert!(room.check(MAX_REPLICAS_IN_CLUSTER).is_err());
    }
}
