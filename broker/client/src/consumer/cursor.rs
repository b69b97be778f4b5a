//! Where one partition is read, and from which broker. No I/O.

use std::time::Duration;

use klamm_wire::{NodeId, TopicId};
use tokio::time::Instant;

use crate::retry::Backoff;

/// After this long the leader is asked again, in case the replica has dropped out of sync.
const REPLICA_LEASE: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Cursor {
    /// The next offset to fetch. `None` until the leader has said where a reset leads.
    pub position: Option<i64>,
    /// When it last brought records, on a counter that all cursors share.
    pub served: u64,
    topic: Option<TopicId>,
    replica: Option<(NodeId, Instant)>,
    in_flight: bool,
    backoff: Backoff,
    retry_at: Option<Instant>,
}

impl Cursor {
    pub fn at(position: Option<i64>) -> Self {
        Self { position, ..Self::default() }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    pub fn is_ready(&self, now: Instant) -> bool {
        !self.in_flight && self.retry_at.is_none_or(|at| at <= now)
    }

    /// Offsets mean nothing in a new topic of the same name.
    pub fn follow_topic(&mut self, id: TopicId) {
        if self.topic.replace(id).is_some_and(|known| known != id) {
            self.position = None;
            self.replica = None;
        }
    }

    /// The follower to fetch from, if it is not to be the leader.
    pub fn replica(&self, now: Instant) -> Option<NodeId> {
        let (replica, until) = self.replica?;
        (now < until && self.position.is_some()).then_some(replica)
    }

    pub fn sent(&mut self) {
        self.in_flight = true;
        self.retry_at = None;
    }

    pub fn succeeded(&mut self) {
        self.in_flight = false;
        self.backoff.reset();
    }

    /// The backoff stays as it is: a leader may keep naming a replica that we cannot reach.
    pub fn redirected(&mut self, replica: NodeId, now: Instant) {
        self.in_flight = false;
        self.replica = Some((replica, now + REPLICA_LEASE));
    }

    pub fn failed(&mut self, now: Instant) {
        self.in_flight = false;
        self.replica = None;
        self.retry_at = Some(now + self.backoff.next_pause());
    }

    /// Only the leader's word resets the position: a follower may just be behind.
    pub fn out_of_range(&mut self, from_leader: bool, now: Instant) {
        if from_leader {
            self.position = None;
        }
        self.failed(now);
    }
}

#[cfg(test)]
mod tests {
    use klamm_wire::Uuid;

    use super::*;

    #[test]
    fn a_preferred_replica_lasts_until_its_lease_ends_or_it_fails() {
        let (mut cursor, now) = (Cursor::at(Some(5)), Instant::now());
        cursor.redirected(NodeId(2), now);
        assert_eq!(cursor.replica(now), Some(NodeId(2)));
        assert_eq!(cursor.replica(now + REPLICA_LEASE), None);
        cursor.failed(now);
        assert_eq!(cursor.replica(now), None);
        assert!(!cursor.is_ready(now) && cursor.is_ready(cursor.retry_at().unwrap()));
    }

    #[test]
    fn only_the_leader_can_put_a_position_out_of_range() {
        let (mut cursor, now) = (Cursor::at(Some(5)), Instant::now());
        cursor.redirected(NodeId(2), now);
        cursor.out_of_range(false, now);
        assert_eq!((cursor.position, cursor.replica(now)), (Some(5), None));
        cursor.out_of_range(true, now);
        assert_eq!(cursor.position, None);
    }

    #[test]
    fn a_topic_that_was_created_again_is_not_read_from_the_old_position() {
        let mut cursor = Cursor::at(Some(5));
        cursor.follow_topic(TopicId(Uuid([1; 16])));
        cursor.follow_topic(TopicId(Uuid([1; 16])));
        assert_eq!(cursor.position, Some(5));
        cursor.follow_topic(TopicId(Uuid([2; 16])));
        assert_eq!(cursor.position, None);
    }
}
