//! What consumers put in the opaque bytes of `JoinGroup` and `SyncGroup`.

use bytes::Bytes;

use crate::{DecodeError, Decoder, EncodeError, Encoder, Field, Format, Message};

/// The protocol type of a group whose members are consumers.
pub const PROTOCOL_TYPE: &str = "consumer";

super::declare! {
    pub struct ConsumerProtocolSubscription [0..=3] {
        topics: Vec<String>,
        user_data: Option<Bytes>,
        owned_partitions: Vec<TopicPartition> [1..],
        generation_id: i32 [2..] = -1,
        rack_id: Option<String> [3..],
    }

    pub struct TopicPartition {
        topic: String,
        partitions: Vec<i32>,
    }

    pub struct ConsumerProtocolAssignment [0..=3] {
        assigned_partitions: Vec<TopicPartition>,
        user_data: Option<Bytes>,
    }
}

/// Decodes a subscription or an assignment that starts with its version, and returns that too.
///
/// Versions only ever append fields, so a newer one is read as the newest that is known here.
pub fn decode_versioned<M: Message>(mut bytes: Bytes) -> Result<(i16, M), DecodeError> {
    let format = Format { version: 0, flexible: false };
    let version = i16::read_from(&mut Decoder::new(&mut bytes), format)?;
    Ok((version, M::decode(&mut bytes, version.min(M::VERSIONS.max))?))
}

/// Encodes a subscription or an assignment, with its version before it.
pub fn encode_versioned<M: Message>(message: &M, version: i16) -> Result<Bytes, EncodeError> {
    let mut out = Encoder::new();
    out.put_slice(&version.to_be_bytes());
    message.encode(&mut out, version)?;
    Ok(out.into_bytes())
}
