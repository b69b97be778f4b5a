//! Kafka's wire protocol: messages, framing, error codes and record batches. No I/O.
//!
//! - [`messages`](mod@messages) holds the requests and responses, declared with [`messages!`].
//! - [`frame`] adds and removes the size prefix and the headers around them.
//! - [`batch`] reads, checks and builds the record batches that Produce and Fetch carry.
//! - [`sasl`], [`acl`] and [`quota`] give meaning to what the messages about access carry.
//!
//! Whatever is decoded here may be hostile: bad bytes give an error, never a panic, and the
//! memory that decoding takes is bounded.

pub mod acl;
mod api_key;
pub mod batch;
pub mod codec;
mod error_code;
pub mod frame;
mod ids;
mod message;
pub mod messages;
pub mod quota;
pub mod sasl;
#[cfg(test)]
mod tests;
mod uuid;

pub use api_key::ApiKey;
pub use codec::{DecodeError, Decoder, EncodeError, Encoder, Field, Format};
pub use error_code::ErrorCode;
pub use frame::Frame;
pub use ids::{
    BrokerEpoch, DirectoryId, LeaderEpoch, NodeId, PartitionId, ProducerId, Serial, TopicId,
};
pub use message::{Message, Request, VersionRange};
pub use uuid::{ParseUuidError, Uuid};
