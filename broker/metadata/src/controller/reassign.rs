//! Moves that a client chooses (KIP-455).

use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use klamm_wire::{ErrorCode, NodeId, PartitionId};

use super::draft::Draft;
use super::limits::MAX_PARTITIONS_PER_REQUEST;
use super::new_partitions::check_brokers;
use super::partition_change::PartitionChange;
use super::refusal::{Refusal, code_and_message};
use super::room::Room;
use super::{Context, Controller, ControllerRequest, Decision};
use crate::{Image, Partition};

impl ControllerRequest for AlterPartitionReassignmentsRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<AlterPartitionReassignmentsResponse> {
        let (mut draft, mut room) = (Draft::new(image), Room::of(image));
        let count = self.topics.iter().map(|topic| topic.partitions.len().max(1)).sum();
        let admission = Refusal::unless_within(count, MAX_PARTITIONS_PER_REQUEST, "partitions");
        let mut alter = |name: &str, index, replicas: &Option<Vec<NodeId>>| {
            let (id, partition) = find(image, name, index)?;
            let Some(to) = replicas else { return cancel(&mut draft, id) };
            if !self.allow_replication_factor_change && to.len() != partition.target().len() {
                let message = format!(
                    "This changes the replication factor from {} to {}, which the request forbids.",
                    partition.target().len(),
                    to.len()
                );
                return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
            }
            check_move(image, partition, to, &mut room)?;
            draft.move_partition(id, to, false);
            Ok(())
        };
        let topics = self.topics.iter().filter(|_| admission.is_ok()).map(|topic| {
            let partitions = topic.partitions.iter().map(|wanted| {
                let partition_index = wanted.partition_index;
                let (error_code, error_message) =
                    code_and_message(alter(&topic.name, partition_index, &wanted.replicas));
                ReassignablePartitionResponse { partition_index, error_code, error_message }
            });
            ReassignableTopicResponse { name: topic.name.clone(), partitions: partitions.collect() }
        });
        let responses = topics.collect();
        let (error_code, error_message) = code_and_message(admission);
        draft.decide(AlterPartitionReassignmentsResponse {
            allow_replication_factor_change: self.allow_replication_factor_change,
            error_code,
            error_message,
            responses,
            ..Default::default()
        })
    }
}

pub(super) fn find<'a>(
    image: &'a Image,
    name: &str,
    index: i32,
) -> Result<(PartitionId, &'a Partition), Refusal> {
    // The name is not quoted here: a request can repeat these errors once per few bytes.
    let unknown = |what| Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, what);
    let topic = image.topic_named(name).ok_or_else(|| unknown("No such topic."))?;
    let partition = topic.partition(index).ok_or_else(|| unknown("No such partition."))?;
    Ok((PartitionId { topic: topic.id, index }, partition))
}

/// Takes room for the new replicas.
pub(super) fn check_move(
    image: &Image,
    partition: &Partition,
    to: &[NodeId],
    room: &mut Room,
) -> Result<(), Refusal> {
    check_brokers(image, to, &partition.replicas).map_err(|fault| {
        Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, format!("The assignment {fault}."))
    })?;
    room.take(to.iter().filter(|node| !partition.replicas.contains(node)))
}

/// A move back to where it came from. That ends at once, unless new replicas are all that keep the
/// ISR at its minimum. Kafka refuses then, or lets the ISR fall.
pub(super) fn cancel(draft: &mut Draft, id: PartitionId) -> Result<(), Refusal> {
    let moving = draft.image().partition(id).and_then(|partition| partition.reassignment.clone());
    let moving = moving.ok_or_else(|| {
        Refusal::new(ErrorCode::NO_REASSIGNMENT_IN_PROGRESS, "The partition is not being moved.")
    })?;
    draft.move_partition(id, &moving.from, false);
    Ok(())
}

impl Draft {
    pub(super) fn move_partition(&mut self, id: PartitionId, to: &[NodeId], is_managed: bool) {
        self.change_partition(id, |image, partition| {
            PartitionChange::new(image, id, partition).move_to(to, is_managed).build()
        });
    }
}
