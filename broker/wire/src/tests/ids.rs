//! Ids and codes as text.

use proptest::prelude::*;

use super::check;
use crate::{ApiKey, ErrorCode, NodeId, ParseUuidError, PartitionId, TopicId, Uuid};

#[test]
fn a_uuid_is_written_as_kafka_writes_it() {
    let one = Uuid(1_u128.to_be_bytes());
    assert_eq!(one.to_string(), "AAAAAAAAAAAAAAAAAAAAAQ");
    assert_eq!(Uuid([0xff; 16]).to_string(), "_____________________w");
    assert_eq!("AAAAAAAAAAAAAAAAAAAAAQ==".parse(), Ok(one));
    for text in ["", "AAAA", "AAAAAAAAAAAAAAAAAAAAAAAA", "/////////////////////w", "ééééééééééé"]
    {
        assert_eq!(text.parse::<Uuid>(), Err(ParseUuidError), "{text}");
    }
}

#[test]
fn a_random_uuid_is_never_reserved_and_never_looks_like_an_option() {
    for first in 0..=u8::MAX {
        let mut bytes = [0; 16];
        bytes[0] = first;
        let uuid = Uuid::from_random(bytes);
        assert!(u128::from_be_bytes(uuid.0) > 100);
        assert!(!uuid.to_string().starts_with('-'), "{uuid}");
    }
}

#[test]
fn a_uuid_survives_being_text() {
    check(256, any::<[u8; 16]>().prop_map(Uuid), |uuid| {
        assert_eq!(uuid.to_string().parse(), Ok(TopicId(uuid)));
    });
}

#[test]
fn known_and_unknown_codes_read_well() {
    assert_eq!(ErrorCode(6).to_string(), "NOT_LEADER_OR_FOLLOWER");
    assert_eq!(ErrorCode(999).to_string(), "error code 999");
    assert!(!ErrorCode(999).is_ok() && !ErrorCode(999).is_retriable());
    assert_eq!(ApiKey(1).to_string(), "Fetch");
    assert_eq!(ApiKey(999).to_string(), "API key 999");
    assert_eq!(NodeId::NONE.to_string(), "-1");
    let partition = PartitionId { topic: TopicId::ZERO, index: 3 };
    assert_eq!(partition.to_string(), "AAAAAAAAAAAAAAAAAAAAAA-3");
}
