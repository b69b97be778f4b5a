//! The records of `__consumer_offsets`, in Kafka's formats, because monitoring tools read them.
//!
//! A key starts with the record's type, and a value with its version. The last record of each key
//! is all that counts, and a null value deletes the key, so the topic can be compacted.

mod consumer_schema;
mod log;
mod reset_schema;
mod schema;

use bytes::{Buf, Bytes};
use klamm_wire::batch::BatchError;
use klamm_wire::{DecodeError, EncodeError, Encoder, Message};

use self::consumer_schema::MemberKey;
pub use self::consumer_schema::{
    ClassicProfile, ClassicProtocol, ConsumerGroupValue, CurrentAssignmentValue, MemberProfile,
    StoredPartitions, TargetAssignmentValue, TargetEpochValue, member_state,
};
pub(crate) use self::log::{
    BATCH_OVERHEAD, RECORD_OVERHEAD, for_each_batch, for_each_record, pack,
};
pub use self::log::{encode_batches, encode_staged, replay_batches};
use self::reset_schema::ResetKey;
pub use self::reset_schema::{ResetPartition, ResetTopic, ResetValue};
use self::schema::{GroupMetadataKey, OffsetCommitKey};
pub use self::schema::{GroupMetadataValue, MemberMetadata, OffsetCommitValue};
use crate::{GroupId, MemberId};

const LEGACY_OFFSET_TYPE: i16 = 0;
const OFFSET_TYPE: i16 = 1;
const GROUP_TYPE: i16 = 2;
const CONSUMER_GROUP_TYPE: i16 = 3;
const PROFILE_TYPE: i16 = 5;
const TARGET_EPOCH_TYPE: i16 = 6;
const TARGET_TYPE: i16 = 7;
const ASSIGNMENT_TYPE: i16 = 8;
/// Klamm's own types start here, far from Kafka's.
const RESET_TYPE: i16 = 10_000;

/// The versions that Kafka 4.3 writes.
const OFFSET_VALUE_VERSION: i16 = 4;
const GROUP_VALUE_VERSION: i16 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Offset { group: GroupId, topic: String, partition: i32, value: Option<OffsetCommitValue> },
    Group { group: GroupId, value: Option<GroupMetadataValue> },
    ConsumerGroup { group: GroupId, value: Option<ConsumerGroupValue> },
    TargetEpoch { group: GroupId, value: Option<TargetEpochValue> },
    Profile { group: GroupId, member: MemberId, value: Option<MemberProfile> },
    Target { group: GroupId, member: MemberId, value: Option<TargetAssignmentValue> },
    Assignment { group: GroupId, member: MemberId, value: Option<CurrentAssignmentValue> },
    Reset { group: GroupId, id: String, value: Option<ResetValue> },
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("a record of type {0} was written by a newer release")]
    NewerType(i16),
    #[error("a record of version {0} was written by a newer release")]
    NewerVersion(i16),
    #[error("a transaction in state {0} was written by a newer release")]
    NewerState(i8),
    #[error("a record's key or value is too short to hold its type or version")]
    NoPrefix,
    #[error("a record is malformed: {0}")]
    Decode(#[from] DecodeError),
    #[error("a record cannot be encoded: {0}")]
    Encode(#[from] EncodeError),
    #[error(transparent)]
    Batch(#[from] BatchError),
}

impl Record {
    /// The key and the value.
    pub fn encode(&self) -> Result<(Bytes, Option<Bytes>), RecordError> {
        let (key, value) = match self {
            Self::Offset { group, topic, partition, value } => {
                let (group, topic) = (group.to_string(), topic.clone());
                let key = OffsetCommitKey { group, topic, partition: *partition };
                (encode_prefixed(OFFSET_TYPE, &key, 0), encode_value(value, OFFSET_VALUE_VERSION))
            }
            Self::Group { group, value } => {
                (group_key(GROUP_TYPE, group), encode_value(value, GROUP_VALUE_VERSION))
            }
            Self::ConsumerGroup { group, value } => {
                (group_key(CONSUMER_GROUP_TYPE, group), encode_value(value, 0))
            }
            Self::TargetEpoch { group, value } => {
                (group_key(TARGET_EPOCH_TYPE, group), encode_value(value, 0))
            }
            Self::Profile { group, member, value } => {
                (member_key(PROFILE_TYPE, group, member), encode_value(value, 0))
            }
            Self::Target { group, member, value } => {
                (member_key(TARGET_TYPE, group, member), encode_value(value, 0))
            }
            Self::Assignment { group, member, value } => {
                (member_key(ASSIGNMENT_TYPE, group, member), encode_value(value, 0))
            }
            Self::Reset { group, id, value } => {
                let key = ResetKey { group: group.to_string(), id: id.clone() };
                (encode_prefixed(RESET_TYPE, &key, 0), encode_value(value, 0))
            }
        };
        Ok((key?, value?))
    }

    pub fn decode(mut key: Bytes, value: Option<Bytes>) -> Result<Self, RecordError> {
        let kind = take_prefix(&mut key)?;
        let group = || GroupMetadataKey::decode(&mut key.clone(), 0).map(|key| key.group.into());
        let member = || MemberKey::decode(&mut key.clone(), 0).map(|key| key.member.into());
        Ok(match kind {
            LEGACY_OFFSET_TYPE | OFFSET_TYPE => {
                let OffsetCommitKey { group, topic, partition } = Message::decode(&mut key, 0)?;
                Self::Offset { group: group.into(), topic, partition, value: decode_value(value)? }
            }
            GROUP_TYPE => Self::Group { group: group()?, value: decode_value(value)? },
            CONSUMER_GROUP_TYPE => {
                Self::ConsumerGroup { group: group()?, value: decode_value(value)? }
            }
            TARGET_EPOCH_TYPE => Self::TargetEpoch { group: group()?, value: decode_value(value)? },
            PROFILE_TYPE => {
                Self::Profile { group: group()?, member: member()?, value: decode_value(value)? }
            }
            TARGET_TYPE => {
                Self::Target { group: group()?, member: member()?, value: decode_value(value)? }
            }
            ASSIGNMENT_TYPE => {
                Self::Assignment { group: group()?, member: member()?, value: decode_value(value)? }
            }
            RESET_TYPE => {
                let ResetKey { group, id } = Message::decode(&mut key, 0)?;
                Self::Reset { group: group.into(), id, value: decode_value(value)? }
            }
            other => return Err(RecordError::NewerType(other)),
        })
    }

    /// Whether a batch of `max_batch_bytes` can hold it.
    pub(crate) fn fits(&self, max_batch_bytes: usize) -> bool {
        fit_in_one_batch(std::slice::from_ref(self), max_batch_bytes)
    }
}

/// If so, [`encode_batches`] does not split them.
pub(crate) fn fit_in_one_batch(records: &[Record], max_batch_bytes: usize) -> bool {
    let room = records.iter().try_fold(max_batch_bytes, |room, record| {
        let (key, value) = record.encode().ok()?;
        room.checked_sub(RECORD_OVERHEAD + key.len() + value.map_or(0, |value| value.len()))
    });
    room.is_some_and(|room| room >= BATCH_OVERHEAD)
}

fn group_key(kind: i16, group: &str) -> Result<Bytes, EncodeError> {
    encode_prefixed(kind, &GroupMetadataKey { group: group.to_owned() }, 0)
}

fn member_key(kind: i16, group: &str, member: &str) -> Result<Bytes, EncodeError> {
    encode_prefixed(kind, &MemberKey { group: group.to_owned(), member: member.to_owned() }, 0)
}

pub(crate) fn encode_value<M: Message>(
    value: &Option<M>,
    version: i16,
) -> Result<Option<Bytes>, EncodeError> {
    value.as_ref().map(|value| encode_prefixed(version, value, version)).transpose()
}

pub(crate) fn encode_prefixed(
    prefix: i16,
    body: &impl Message,
    version: i16,
) -> Result<Bytes, EncodeError> {
    let mut out = Encoder::new();
    out.put_slice(&prefix.to_be_bytes());
    body.encode(&mut out, version)?;
    Ok(out.into_bytes())
}

pub(crate) fn decode_value<M: Message>(value: Option<Bytes>) -> Result<Option<M>, RecordError> {
    let Some(mut bytes) = value else { return Ok(None) };
    let version = take_prefix(&mut bytes)?;
    if version > M::VERSIONS.max {
        return Err(RecordError::NewerVersion(version));
    }
    Ok(Some(M::decode(&mut bytes, version)?))
}

pub(crate) fn take_prefix(bytes: &mut Bytes) -> Result<i16, RecordError> {
    bytes.try_get_i16().map_err(|_| RecordError::NoPrefix)
}
