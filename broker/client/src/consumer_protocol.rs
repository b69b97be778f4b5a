//! The subscriptions and assignments that the members of a group exchange.

use bytes::Bytes;
use klamm_wire::DecodeError;
use klamm_wire::codec::DecodeProblem;
pub(crate) use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, decode_versioned,
};

use crate::TopicPartition;

const MAX_TOPIC_NAME_BYTES: usize = 249;

pub(crate) fn decode_subscription(bytes: &Bytes) -> Result<Vec<String>, DecodeError> {
    let (_, subscription) = decode_versioned::<ConsumerProtocolSubscription>(bytes.clone())?;
    Ok(subscription.topics)
}

/// A member that the leader left out gets no bytes at all.
pub(crate) fn decode_assignment(bytes: &Bytes) -> Result<Vec<TopicPartition>, DecodeError> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let (_, assignment) = decode_versioned::<ConsumerProtocolAssignment>(bytes.clone())?;
    let mut partitions = Vec::new();
    for entry in assignment.assigned_partitions {
        // Each partition gets its own copy of the name, so the name must be of a sane length.
        if entry.topic.len() > MAX_TOPIC_NAME_BYTES {
            return Err(DecodeProblem::Invalid("a topic's name is too long".into()).into());
        }
        partitions
            .extend(entry.partitions.iter().map(|index| TopicPartition::new(&entry.topic, *index)));
    }
    partitions.sort();
    partitions.dedup();
    Ok(partitions)
}
