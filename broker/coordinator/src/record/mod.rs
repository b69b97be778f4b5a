//! The records of `__consumer_offsets`, in Kafka's formats, because monitoring tools read them.
//!
//! A key starts with the record's type, and a value with its version. The last record of each key
//! is all that counts, and a null value deletes the key, so the topic can be compacted.

mod log;
mod schema;

use bytes::{Buf, Bytes};
use klamm_wire::batch::BatchError;
use klamm_wire::{DecodeError, EncodeError, Encoder, Message};

pub(crate) use self::log::{BATCH_OVERHEAD, RECORD_OVERHEAD};
pub use self::log::{encode_batches, replay_batches};
use self::schema::{GroupMetadataKey, OffsetCommitKey};
pub use self::schema::{GroupMetadataValue, MemberMetadata, OffsetCommitValue};
use crate::GroupId;

const LEGACY_OFFSET_TYPE: i16 = 0;
const OFFSET_TYPE: i16 = 1;
const GROUP_TYPE: i16 = 2;

/// The versions that Kafka 4.3 writes.
const OFFSET_VALUE_VERSION: i16 = 4;
const GROUP_VALUE_VERSION: i16 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Offset { group: GroupId, topic: String, partition: i32, value: Option<OffsetCommitValue> },
    Group { group: GroupId, value: Option<GroupMetadataValue> },
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("a record of type {0} was written by a newer release")]
    NewerType(i16),
    #[error("a record of version {0} was written by a newer release")]
    NewerVersion(i16),
    #[error("a transactional batch was written by a newer release")]
    Transactional,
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
                let value = value.as_ref().map(|value| encode_value(value, OFFSET_VALUE_VERSION));
                (encode_prefixed(OFFSET_TYPE, &key, 0), value)
            }
            Self::Group { group, value } => {
                let key = GroupMetadataKey { group: group.to_string() };
                let value = value.as_ref().map(|value| encode_value(value, GROUP_VALUE_VERSION));
                (encode_prefixed(GROUP_TYPE, &key, 0), value)
            }
        };
        Ok((key?, value.transpose()?))
    }

    pub fn decode(mut key: Bytes, value: Option<Bytes>) -> Result<Self, RecordError> {
        match take_prefix(&mut key)? {
            LEGACY_OFFSET_TYPE | OFFSET_TYPE => {
                let OffsetCommitKey { group, topic, partition } = Message::decode(&mut key, 0)?;
                let value = value.map(decode_value).transpose()?;
                Ok(Self::Offset { group: group.into(), topic, partition, value })
            }
            GROUP_TYPE => {
                let GroupMetadataKey { group } = Message::decode(&mut key, 0)?;
                Ok(Self::Group { group: group.into(), value: value.map(decode_value).transpose()? })
            }
            other => Err(RecordError::NewerType(other)),
        }
    }
}

fn encode_value(value: &impl Message, version: i16) -> Result<Bytes, EncodeError> {
    encode_prefixed(version, value, version)
}

fn encode_prefixed(prefix: i16, body: &impl Message, version: i16) -> Result<Bytes, EncodeError> {
    let mut out = Encoder::new();
    out.put_slice(&prefix.to_be_bytes());
    body.encode(&mut out, version)?;
    Ok(out.into_bytes())
}

fn decode_value<M: Message>(mut bytes: Bytes) -> Result<M, RecordError> {
    let version = take_prefix(&mut bytes)?;
    if version > M::VERSIONS.max {
        return Err(RecordError::NewerVersion(version));
    }
    Ok(M::decode(&mut bytes, version)?)
}

fn take_prefix(bytes: &mut Bytes) -> Result<i16, RecordError> {
    bytes.try_get_i16().map_err(|_| RecordError::NoPrefix)
}
