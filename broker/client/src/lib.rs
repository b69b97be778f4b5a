//! A Kafka connection, and the clients built on it.
//!
//! [`Connection`] is the bare protocol over any stream. [`Admin`], [`Producer`] and [`Consumer`]
//! add TCP, routing, timeouts and retries, and need a tokio runtime.

mod address;
mod admin;
mod cluster;
mod config;
mod connection;
mod consumer;
mod consumer_protocol;
mod error;
mod framing;
mod link;
mod metadata;
mod producer;
pub mod properties;
mod retry;
mod routes;
pub mod security;
pub mod tls;

pub use address::{Address, AddressError};
pub use admin::{
    Admin, BrokerDescription, ClusterDescription, ConfigChange, ConfigEntry, ConfigResource,
    ConfigSource, CreatedTopic, GroupDescription, GroupLag, GroupListing, GroupMember, GroupRoster,
    GroupState, GroupType, Lag, LagVerdict, ListedOffset, LogSpan, MAX_RESET_ID_BYTES, NewTopic,
    OffsetChange, OffsetQuery, OpenTransaction, PartitionLag, QuorumDescription, QuorumMember,
    Reassignment, ResetOutcome, ResetRecord, ResetTarget, RosterMember, SettingScope,
    SettingVerdict, StaticMember, TopicLag, Transaction, Verdict,
};
pub use config::ClientConfig;
pub use connection::{Connection, ConnectionError, DEFAULT_MAX_RESPONSE_BYTES, Stream};
pub use consumer::{Consumer, ConsumerRecord, Delivery, GroupConfig, OffsetReset, ReadConfig};
pub use error::{Error, Result};
pub use framing::{FrameError, read_frame};
pub use metadata::{PartitionDescription, TopicDescription, TopicPartition};
pub use producer::{Acks, PRODUCER_BUFFER_BYTES, Producer, ProducerConfig, ProducerRecord};
pub use security::{Login, Security};
