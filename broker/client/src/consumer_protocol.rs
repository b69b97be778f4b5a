//! The subscriptions and assignments that the members of a group exchange.

use bytes::Bytes;
use klamm_wire::DecodeError;
use klamm_wire::codec::DecodeProblem;
pub(crate) use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartition as TopicEntry,
    decode_versioned, encode_versioned,
};

use crate::metadata::by_topic;
use crate::{Error, Result, TopicPartition};

/// The first version whose subscription has a rack (KIP-881).
const VERSION: i16 = 3;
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

pub(crate) fn encode_subscription(topics: &[String], rack: Option<&str>) -> Result<Bytes> {
    let subscription = ConsumerProtocolSubscription {
        topics: topics.to_vec(),
        rack_id: rack.map(str::to_owned),
        ..Default::default()
    };
    encode_versioned(&subscription, VERSION)
        .map_err(|error| Error::Invalid(format!("cannot encode the subscription: {error}")))
}

pub(crate) fn encode_assignment(partitions: &[TopicPartition]) -> Result<Bytes> {
    let topics = by_topic(partitions.iter().map(|partition| (partition, partition.partition)));
    let entries = topics.into_iter().map(|(topic, partitions)| TopicEntry { topic, partitions });
    let assignment =
        ConsumerProtocolAssignment { assigned_partitions: entries.collect(), user_data: None };
    // The assignment's layout has never changed, and every client reads its first version.
    encode_versioned(&assignment, 0)
        .map_err(|error| Error::Invalid(format!("cannot encode an assignment: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assignment_has_the_standard_layout() {
        let partitions = [TopicPartition::new("t", 0), TopicPartition::new("t", 2)];
        let bytes = encode_assignment(&partitions).unwrap();
        assert_eq!(
            bytes,
            &b"\0\0\0\0\0\x01\0\x01t\0\0\0\x02\0\0\0\0\0\0\0\x02\xff\xff\xff\xff"[..]
        );
        assert_eq!(decode_assignment(&bytes).unwrap(), partitions);
    }

    #[test]
    fn no_bytes_are_no_partitions_and_bad_bytes_are_an_error() {
        assert_eq!(decode_assignment(&Bytes::new()).unwrap(), []);
        assert!(decode_assignment(&Bytes::from_static(b"\0\0\x7f\xff\xff\xff")).is_err());
        let long_name = encode_assignment(&[TopicPartition::new("t".repeat(250), 0)]).unwrap();
        assert!(decode_assignment(&long_name).is_err());
    }
}
