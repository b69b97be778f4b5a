//! What the controller does unasked: it fences silent brokers, ends refills, moves leaders back,
//! and carries the rebalance on.

use std::time::Duration;

use super::Controller;
use super::draft::Draft;
use super::limits::MAX_ELECTIONS_PER_TICK;
use super::partition_change::Election;
use crate::record::BrokerStatusRecord;
use crate::{Image, Record};

/// The last look at every partition's leader that found nothing to do.
#[derive(Debug)]
pub(super) struct LeaderCheck {
    at: Duration,
    image_version: Option<u64>,
}

impl LeaderCheck {
    pub fn new(now: Duration) -> Self {
        Self { at: now, image_version: None }
    }
}

impl Controller {
    /// Returns a batch to commit, which is mostly empty. Call it about every 50 ms: a much longer
    /// gap is taken for a pause of the controller, and is not held against the brokers.
    #[must_use]
    pub fn tick(&mut self, image: &Image, now: Duration) -> Vec<Record> {
        self.sessions.tick(now);
        let mut draft = Draft::new(image);
        draft.ensure_feature_level();
        self.fence_silent_brokers(&mut draft, image, now);
        // One job per batch, since each may touch every partition.
        if draft.is_empty() {
            draft.publish_min_isr(&self.policy);
        }
        if draft.is_empty() {
            self.end_refills(&mut draft, image);
        }
        if draft.is_empty() {
            self.check_leaders(&mut draft, image, now);
        }
        if draft.is_empty() {
            self.advance_rebalance(&mut draft, image);
        }
        draft.into_records()
    }

    /// All at once, so that leadership never passes from one silent broker to another.
    fn fence_silent_brokers(&mut self, draft: &mut Draft, image: &Image, now: Duration) {
        let mut silent = Vec::new();
        for broker in image.brokers().filter(|broker| !broker.fenced) {
            self.sessions.adopt(broker, now);
            if self.sessions.is_over(broker, now) {
                draft.push(BrokerStatusRecord {
                    node: broker.id,
                    fenced: true,
                    fenced_at: draft.next_version(),
                    stopping: broker.stopping,
                });
                silent.push(broker.id);
            }
        }
        if !silent.is_empty() {
            draft.review_partitions_on(&self.policy, &silent, |change| change);
        }
    }

    fn check_leaders(&mut self, draft: &mut Draft, image: &Image, now: Duration) {
        if self.leader_check.image_version == Some(image.version())
            || now.saturating_sub(self.leader_check.at) < self.policy.leader_check_interval
        {
            return;
        }
        let mut elected = 0;
        for (id, partition) in image.partitions() {
            let election = match partition.leader {
                // This controller's file may allow an unclean election that the last one's did not.
                None => self.policy.election(image, id),
                // Below min ISR a new leader could not even tell clients the latest offset.
                leader
                    if self.policy.rebalance_leaders
                        && leader != partition.preferred_leader()
                        && partition.isr.len() >= image.min_isr(id) =>
                {
                    Election::Preferred
                }
                Some(_) => continue,
            };
            elected += usize::from(draft.elect(id, election));
            if elected == MAX_ELECTIONS_PER_TICK {
                break;
            }
        }
        // Otherwise the next tick looks again: there may be more, or this batch may be dropped.
        if elected == 0 {
            self.leader_check = LeaderCheck { at: now, image_version: Some(image.version()) };
        }
    }
}
