//! The codec's rules, one at a time.

use std::collections::BTreeMap;

use bytes::Bytes;
use proptest::prelude::*;

use super::{check, peak_memory};
use crate::codec::{DecodeProblem, EncodeProblem, varint};
use crate::messages::consumer_protocol::{self, ConsumerProtocolSubscription};
use crate::messages::describe_topic_partitions::*;
use crate::messages::find_coordinator::FindCoordinatorRequest;
use crate::messages::metadata::MetadataRequest;
use crate::messages::produce::*;
use crate::{Decoder, Message, NodeId, PartitionId, VersionRange};

crate::messages! {
    struct Named [0..=2, flexible 2..] {
        name: Option<String> [0.., null 1..],
    }

    struct Tagged [0..=1, flexible 0..] {
        later: i8 [1.., tag 300] = -1,
        first: Vec<i8> [0.., tag 2],
    }

    struct Stored [0..=0, flexible 0..] {
        port: u16,
        count: u32,
        size: u64,
        ratio: f64,
        leader: Option<NodeId>,
        partition: Option<PartitionId>,
        settings: BTreeMap<String, String>,
    }
}

fn decode<M: Message>(bytes: &[u8], version: i16) -> Result<M, DecodeProblem> {
    M::decode(&mut Bytes::copy_from_slice(bytes), version).map_err(|error| error.problem)
}

#[test]
fn none_is_written_as_empty_where_null_is_not_allowed() {
    let absent = Named { name: None };
    assert_eq!(absent.to_bytes(0).unwrap(), [0, 0][..]);
    assert_eq!(absent.to_bytes(1).unwrap(), [0xff, 0xff][..]);
    assert_eq!(absent.to_bytes(2).unwrap(), [0, 0][..]);
    assert_eq!(decode::<Named>(&[0xff, 0xff], 0), Err(DecodeProblem::UnexpectedNull));
    assert_eq!(decode(&[0xff, 0xff], 1), Ok(absent));
}

#[test]
fn metadata_tells_null_topics_from_none_from_version_1() {
    assert_eq!(decode::<MetadataRequest>(&[0xff; 4], 1).unwrap().topics, None);
    assert_eq!(decode::<MetadataRequest>(&[0; 4], 1).unwrap().topics, Some(vec![]));
    assert_eq!(decode::<MetadataRequest>(&[0xff; 4], 0), Err(DecodeProblem::UnexpectedNull));
}

#[test]
fn bad_lengths_are_refused() {
    assert_eq!(decode::<Named>(&[0xff, 0xfe], 1), Err(DecodeProblem::NegativeLength(-2)));
    let truncated = DecodeProblem::Truncated { needed: 5, remaining: 1 };
    assert_eq!(decode::<Named>(&[0, 5, b'a'], 1), Err(truncated));
    assert_eq!(decode::<Named>(&[0xff; 6], 2), Err(DecodeProblem::InvalidVarint));
    let too_many = DecodeProblem::TooManyElements { count: i32::MAX as usize, remaining: 0 };
    assert_eq!(decode::<MetadataRequest>(&i32::MAX.to_be_bytes(), 1), Err(too_many));
}

#[test]
fn invalid_utf8_names_the_innermost_field() {
    let mut bytes = Bytes::from_static(&[0, 0, 0, 1, 0, 1, 0xff]);
    let error = MetadataRequest::decode(&mut bytes, 1).unwrap_err();
    assert_eq!(error.to_string(), "MetadataRequestTopic.name: the string is not valid UTF-8");
}

#[test]
fn a_string_that_is_too_long_is_an_error() {
    for version in Named::VERSIONS.iter() {
        let longest = Named { name: Some("x".repeat(32_767)) };
        assert_eq!(decode(&longest.to_bytes(version).unwrap(), version), Ok(longest));
        let error = Named { name: Some("x".repeat(32_768)) }.to_bytes(version).unwrap_err();
        assert_eq!(error.to_string(), "Named.name: the length is 32768, and the limit is 32767");
    }
    assert_eq!(decode::<Named>(&[0x81, 0x80, 0x02], 2), Err(DecodeProblem::StringTooLong(32_768)));
}

#[test]
fn an_unknown_version_is_refused_in_both_directions() {
    let supported = Named::VERSIONS;
    for version in [-1, 3] {
        let problem = DecodeProblem::UnsupportedVersion { version, supported };
        assert_eq!(decode::<Named>(&[0, 0], version), Err(problem));
        let problem = EncodeProblem::UnsupportedVersion { version, supported };
        assert_eq!(Named::default().to_bytes(version).unwrap_err().problem, problem);
    }
}

#[test]
fn tags_are_written_in_order_and_only_when_set() {
    assert_eq!(Tagged::default().to_bytes(1).unwrap(), [0][..]);
    let both = Tagged { later: 0, first: vec![9] };
    assert_eq!(both.to_bytes(1).unwrap(), [2, 2, 2, 2, 9, 0xac, 0x02, 1, 0][..]);
    assert_eq!(both.to_bytes(0).unwrap(), [1, 2, 2, 2, 9][..]);
}

#[test]
fn unknown_tags_are_skipped() {
    let bytes = [3, 1, 3, 7, 7, 7, 2, 2, 2, 9, 0xac, 0x02, 1, 5];
    assert_eq!(decode(&bytes, 1), Ok(Tagged { later: 5, first: vec![9] }));
    assert_eq!(decode(&bytes, 0), Ok(Tagged { later: -1, first: vec![9] }));
}

#[test]
fn a_tagged_value_cannot_read_past_its_size() {
    let too_many = DecodeProblem::TooManyElements { count: 1, remaining: 0 };
    assert_eq!(decode::<Tagged>(&[1, 2, 1, 2, 9], 1), Err(too_many));
}

#[test]
fn a_stored_record_round_trips() {
    let stored = Stored {
        port: u16::MAX,
        count: u32::MAX,
        size: u64::MAX,
        ratio: -0.25,
        leader: Some(NodeId::NONE),
        partition: Some(PartitionId { index: 4, ..PartitionId::default() }),
        settings: [("b".into(), "2".into()), ("a".into(), "1".into())].into(),
    };
    let mut bytes = stored.to_bytes(0).unwrap().to_vec();
    assert!(bytes.ends_with(b"\x03\x02a\x021\x02b\x022\0"));
    assert_eq!(decode(&bytes, 0), Ok(stored));
    assert_eq!(decode(&Stored::default().to_bytes(0).unwrap(), 0), Ok(Stored::default()));

    *bytes.iter_mut().rfind(|byte| **byte == b'b').unwrap() = b'a';
    let repeated = DecodeProblem::Invalid("the map repeats a key".into());
    assert_eq!(decode::<Stored>(&bytes, 0), Err(repeated));
}

#[test]
fn a_frame_of_tiny_elements_is_refused_before_it_expands() {
    let count = 4 << 20;
    let mut bytes = vec![0];
    varint::write_unsigned(&mut bytes, count as u64 + 1);
    bytes.resize(bytes.len() + count, 1);
    bytes.push(0);
    let mut bytes = Bytes::from(bytes);
    let memory = peak_memory(|| {
        let error = FindCoordinatorRequest::decode(&mut bytes, 4).unwrap_err();
        assert_eq!(error.problem, DecodeProblem::OverBudget);
    });
    assert!(memory < 1024, "{memory}");
}

#[test]
fn the_budget_is_shared_by_nested_arrays() {
    crate::messages! {
        struct Nested [0..=0, flexible 0..] {
            lists: Vec<Vec<String>>,
        }
    }
    let nested = Nested { lists: vec![vec![String::new(); 1000]; 1000] };
    let mut bytes = nested.to_bytes(0).unwrap();
    let budget = Decoder::budget_for(bytes.len());
    let memory = peak_memory(|| {
        assert_eq!(Nested::decode(&mut bytes, 0).unwrap_err().problem, DecodeProblem::OverBudget);
    });
    assert!(memory <= budget, "{memory}");
}

#[test]
fn a_dense_honest_message_grows_less_than_the_budget() {
    let partition = DescribeTopicPartitionsResponsePartition {
        replica_nodes: vec![NodeId(1)],
        isr_nodes: vec![NodeId(1)],
        ..Default::default()
    };
    let partitions = vec![partition; 200_000];
    let topics = vec![DescribeTopicPartitionsResponseTopic { partitions, ..Default::default() }];
    let response = DescribeTopicPartitionsResponse { topics, ..Default::default() };
    assert!(decode(&response.to_bytes(0).unwrap(), 0) == Ok(response));
}

#[test]
fn produce_before_version_3_can_be_read_and_answered() {
    let request =
        decode::<ProduceRequest>(b"\0\x01\0\0\0\x64\0\0\0\x01\0\x01t\0\0\0\0", 0).unwrap();
    assert_eq!((request.acks, request.timeout_ms, &*request.topic_data[0].name), (1, 100, "t"));

    let partition_responses = vec![PartitionProduceResponse::default()];
    let responses = vec![TopicProduceResponse { partition_responses, ..Default::default() }];
    let response = ProduceResponse { responses, ..Default::default() };
    // Version 1 adds the throttle time, and version 2 the log append time.
    assert_eq!([0, 1, 2].map(|version| response.to_bytes(version).unwrap().len()), [24, 28, 36]);
}

#[test]
fn a_newer_subscription_is_read_as_the_newest_known() {
    let subscription = ConsumerProtocolSubscription {
        topics: vec!["orders".into()],
        rack_id: Some("a".into()),
        ..Default::default()
    };
    let known = consumer_protocol::encode_versioned(&subscription, 3).unwrap();
    assert_eq!(consumer_protocol::decode_versioned(known.clone()), Ok((3, subscription.clone())));

    let read = |version: i16| {
        let bytes = [&version.to_be_bytes(), &known[2..], b"a new field"].concat();
        consumer_protocol::decode_versioned(bytes.into())
    };
    assert_eq!(read(9), Ok((9, subscription)));
    assert!(read(-1).is_err());
}

#[test]
fn the_highest_shared_version_is_chosen() {
    let range = |min, max| VersionRange { min, max };
    assert_eq!(range(0, 9).highest_shared(range(3, 5)), Some(5));
    assert_eq!(range(0, 3).highest_shared(range(3, 5)), Some(3));
    assert_eq!(range(0, 2).highest_shared(range(3, 5)), None);
}

#[test]
fn varints_round_trip_at_every_width() {
    check(512, (any::<i64>(), 0..64), |(bits, shift)| {
        let value = bits >> shift;
        let mut bytes = Vec::new();
        varint::write_signed(&mut bytes, value);
        assert_eq!(varint::read_i64(&mut &bytes[..]), Some(value));
        assert_eq!(varint::read_i32(&mut &bytes[..]), i32::try_from(value).ok());
        assert_eq!(varint::read_i64(&mut &bytes[..bytes.len() - 1]), None);
    });
    assert_eq!(varint::read_u32(&mut &[0xff, 0xff, 0xff, 0xff, 0x0f][..]), Some(u32::MAX));
    assert_eq!(varint::read_u32(&mut &[0xff, 0xff, 0xff, 0xff, 0x1f][..]), None);
    assert_eq!(varint::read_i64(&mut &[[0xff; 9].as_slice(), &[0x02]].concat()[..]), None);
}
