//! What has been handed out, and what may be committed. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::TopicPartition;

/// The time for which one assignment is held. Records that were fetched in an earlier one may
/// belong to another member by now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tenure(u64);

pub(super) type Offsets = BTreeMap<TopicPartition, i64>;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    tenure: Tenure,
    is_open: bool,
    is_delivering: bool,
    uncommitted: Offsets,
    /// Partitions in which the caller passed over a record. Committing further would lose it.
    held_back: BTreeSet<TopicPartition>,
}

impl Ledger {
    /// Starts a tenure, and forgets the last. No delivery may be out.
    pub fn open(&mut self) -> Tenure {
        *self = Self { tenure: Tenure(self.tenure.0 + 1), is_open: true, ..Self::default() };
        self.tenure
    }

    /// Stops handing out records. The delivery that is out can still be marked.
    pub fn close(&mut self) {
        self.is_open = false;
    }

    pub fn is_delivering(&self) -> bool {
        self.is_delivering
    }

    /// Whether records fetched in `tenure` may go to the caller. If so, `take_back` must follow.
    pub fn hand_out(&mut self, tenure: Tenure) -> bool {
        self.is_delivering = self.is_open && tenure == self.tenure;
        self.is_delivering
    }

    pub fn advance(&mut self, partition: &TopicPartition, position: i64) {
        if !self.held_back.contains(partition) {
            self.uncommitted.insert(partition.clone(), position);
        }
    }

    pub fn take_back(&mut self, partition: &TopicPartition, is_whole: bool) {
        self.is_delivering = false;
        if !is_whole {
            self.held_back.insert(partition.clone());
        }
    }

    pub fn uncommitted(&self) -> &Offsets {
        &self.uncommitted
    }

    pub fn committed(&mut self, offsets: &Offsets) {
        self.uncommitted.retain(|partition, position| offsets.get(partition) != Some(position));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn partition(index: i32) -> TopicPartition {
        TopicPartition::new("t", index)
    }

    #[test]
    fn records_fetched_before_a_rebalance_are_not_handed_out() {
        let mut ledger = Ledger::default();
        let first = ledger.open();
        ledger.close();
        assert!(!ledger.hand_out(first));
        let second = ledger.open();
        assert!(!ledger.hand_out(first));
        assert!(ledger.hand_out(second));
    }

    #[test]
    fn a_delivery_that_is_out_when_a_rebalance_starts_still_counts() {
        let mut ledger = Ledger::default();
        let tenure = ledger.open();
        assert!(ledger.hand_out(tenure));
        ledger.close();
        assert!(ledger.is_delivering() && ledger.uncommitted().is_empty());
        ledger.advance(&partition(0), 5);
        ledger.take_back(&partition(0), true);
        assert!(!ledger.is_delivering());
        assert_eq!(ledger.uncommitted(), &Offsets::from([(partition(0), 5)]));
    }

    #[test]
    fn nothing_is_committed_past_a_record_that_was_passed_over() {
        let mut ledger = Ledger::default();
        ledger.open();
        ledger.advance(&partition(0), 3);
        ledger.take_back(&partition(0), false);
        ledger.advance(&partition(0), 20);
        ledger.advance(&partition(1), 20);
        assert_eq!(ledger.uncommitted(), &Offsets::from([(partition(0), 3), (partition(1), 20)]));
    }

    #[test]
    fn progress_made_during_a_commit_stays_uncommitted() {
        let mut ledger = Ledger::default();
        ledger.advance(&partition(0), 1);
        ledger.advance(&partition(1), 1);
        let sent = ledger.uncommitted().clone();
        ledger.advance(&partition(1), 2);
        ledger.committed(&sent);
        assert_eq!(ledger.uncommitted(), &Offsets::from([(partition(1), 2)]));
    }
}
