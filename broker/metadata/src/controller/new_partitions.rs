//! Assigns replicas to new partitions, for new topics and for growing ones.

use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId, TopicId};

use super::draft::Draft;
use super::refusal::{Refusal, repeated};
use super::room::Room;
use crate::placement::Placer;
use crate::{Image, Partition};

/// The replicas of each partition, by index.
pub(super) type Assignment = Vec<Vec<NodeId>>;

/// Serves one request, and counts what it assigns as load for the rest of that request.
pub(super) struct Assigner<'a> {
    image: &'a Image,
    placer: Placer,
    room: Room,
}

impl<'a> Assigner<'a> {
    pub fn new(image: &'a Image) -> Self {
        Self { image, placer: Placer::for_image(image), room: Room::of(image) }
    }

    pub fn place(
        &mut self,
        count: usize,
        factor: usize,
        existing: &[Partition],
    ) -> Result<Assignment, Refusal> {
        // A factor above the broker count has a better error of its own.
        let replicas = count.saturating_mul(factor.min(self.image.brokers().len()));
        self.room.check(replicas)?;
        let leaders: Vec<_> = existing.iter().filter_map(Partition::preferred_leader).collect();
        let assignment = self.placer.place(count, factor, &leaders).map_err(|error| {
            let message = format!("Cannot keep {factor} replica(s) of each partition: {error}.");
            Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, message)
        })?;
        self.room.take(assignment.iter().flatten())?;
        Ok(assignment)
    }

    /// Checks a client's own assignment, whose first partition has the index `first`.
    pub fn accept(
        &mut self,
        assignment: Assignment,
        first: usize,
        factor: usize,
    ) -> Result<Assignment, Refusal> {
        for (index, replicas) in (first..).zip(&assignment) {
            self.check_replicas(replicas, factor).map_err(|fault| {
                let message = format!("The assignment of partition {index} {fault}.");
                Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message)
            })?;
        }
        self.room.take(assignment.iter().flatten())?;
        for replicas in &assignment {
            self.placer.count(replicas);
        }
        Ok(assignment)
    }

    fn check_replicas(&self, replicas: &[NodeId], factor: usize) -> Result<(), String> {
        check_brokers(self.image, replicas, &[])?;
        if replicas.len() != factor {
            Err(format!(
                "has {} replica(s), but the other partitions have {factor}",
                replicas.len()
            ))
        } else if active(self.image, replicas).is_empty() {
            Err("names only brokers that are fenced or stopping".to_owned())
        } else {
            Ok(())
        }
    }
}

/// Checks a list of replicas that a client gives. Only those that are `kept` may be draining.
pub(super) fn check_brokers(
    image: &Image,
    replicas: &[NodeId],
    kept: &[NodeId],
) -> Result<(), String> {
    // A longer list has a fault within this part, however long it is.
    let replicas = &replicas[..replicas.len().min(image.brokers().len() + 1)];
    let is_barred = |node: &&NodeId| image.draining().contains(node) && !kept.contains(node);
    if replicas.is_empty() {
        Err("names no broker".to_owned())
    } else if let Some(node) = replicas.iter().find(|node| image.broker(**node).is_none()) {
        Err(format!("names broker {node}, which is not registered"))
    } else if let Some(node) = repeated(replicas).first() {
        Err(format!("names broker {node} more than once"))
    } else if let Some(node) = replicas.iter().find(is_barred) {
        Err(format!("names broker {node}, which is draining"))
    } else {
        Ok(())
    }
}

/// Appends partitions to a topic. Each starts with its active replicas in sync.
pub(super) fn add_partitions(draft: &mut Draft, topic: TopicId, assignment: Assignment) {
    let existing = draft.image().topic(topic).map_or(0, |topic| topic.partitions.len());
    for (index, replicas) in (0..).skip(existing).zip(assignment) {
        let isr = active(draft.image(), &replicas);
        let partition = Partition {
            leader: isr.iter().copied().min_by_key(|node| draft.image().has_permit(*node)),
            leader_epoch: LeaderEpoch(0),
            isr,
            replicas,
            ..Partition::default()
        };
        draft.push(partition.into_record(PartitionId { topic, index }));
    }
}

fn active(image: &Image, replicas: &[NodeId]) -> Vec<NodeId> {
    let is_active = |node: &NodeId| image.broker(*node).is_some_and(|broker| broker.is_active());
    replicas.iter().copied().filter(is_active).collect()
}
