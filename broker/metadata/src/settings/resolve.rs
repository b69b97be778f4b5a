//! The settings that can change while a broker runs, as typed values.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use klamm_wire::batch::{Compression, TimestampType};

use super::definition::Setting;
use super::layers::Layers;
use super::throttled::ThrottledReplicas;
use super::value::Value;
use super::{broker, topic};
use crate::Overrides;

/// The honoured settings of one topic.
#[derive(Clone, Debug, PartialEq)]
pub struct TopicSettings {
    /// As configured: not yet capped at a partition's replica count.
    pub min_insync_replicas: usize,
    pub unclean_leader_election: bool,
    pub max_message_bytes: usize,
    pub segment_bytes: u64,
    pub segment_age: Duration,
    pub index_interval_bytes: u64,
    /// `None` for no limit, which is also what a `cleanup.policy` without `delete` means.
    pub retention_age: Option<Duration>,
    /// `None` for no limit, which is also what a `cleanup.policy` without `delete` means.
    pub retention_bytes: Option<u64>,
    /// Whether `cleanup.policy` includes `compact`, so that every record needs a key.
    pub compact: bool,
    pub min_compaction_lag_ms: i64,
    pub max_compaction_lag_ms: i64,
    pub min_dirty_ratio: f64,
    pub delete_retention_ms: i64,
    /// False if `cleanup.policy` is `compact` alone.
    pub may_delete_records: bool,
    pub timestamp_type: TimestampType,
    pub timestamp_before_max_ms: i64,
    pub timestamp_after_max_ms: i64,
    /// The codec to store batches in; `None` keeps the producer's.
    pub compression: Option<Compression>,
    /// `None` for never.
    pub flush_messages: Option<u64>,
    /// `None` for never.
    pub flush_interval: Option<Duration>,
    pub throttled_leaders: ThrottledReplicas,
    pub throttled_followers: ThrottledReplicas,
    /// The broker's, since no topic can set its own.
    pub producer_id_expiration: Duration,
}

impl TopicSettings {
    pub fn resolve(layers: &Layers) -> Self {
        let value = |setting: &Setting| layers.topic_value(setting).map(|(value, _)| value);
        // Every topic setting has a default of its type, so the zero is never reached.
        let integer = |setting: &Setting| match value(setting) {
            Some(Value::Integer(number)) => number,
            _ => 0,
        };
        let amount = |setting: &Setting| integer(setting).unsigned_abs();
        let size = |setting: &Setting| usize::try_from(integer(setting)).unwrap_or(usize::MAX);
        let limit = |setting: &Setting| match integer(setting) {
            i64::MAX => None,
            number => u64::try_from(number).ok(),
        };
        let policy = value(&topic::CLEANUP_POLICY);
        let policy_has = |word| matches!(&policy, Some(Value::List(list)) if list.contains(&word));
        let retention = |setting: &Setting| limit(setting).filter(|_| policy_has("delete"));
        let replicas = |setting: &Setting| {
            value(setting).and_then(|it| ThrottledReplicas::parse(&it)).unwrap_or_default()
        };

        Self {
            min_insync_replicas: size(&topic::MIN_INSYNC_REPLICAS),
            unclean_leader_election: value(&topic::UNCLEAN_LEADER_ELECTION_ENABLE)
                == Some(Value::Boolean(true)),
            max_message_bytes: size(&topic::MAX_MESSAGE_BYTES),
            segment_bytes: amount(&topic::SEGMENT_BYTES),
            segment_age: Duration::from_millis(amount(&topic::SEGMENT_MS)),
            index_interval_bytes: amount(&topic::INDEX_INTERVAL_BYTES),
            retention_age: retention(&topic::RETENTION_MS).map(Duration::from_millis),
            retention_bytes: retention(&topic::RETENTION_BYTES),
            compact: policy_has("compact"),
            min_compaction_lag_ms: integer(&topic::MIN_COMPACTION_LAG_MS),
            max_compaction_lag_ms: integer(&topic::MAX_COMPACTION_LAG_MS),
            min_dirty_ratio: match value(&topic::MIN_CLEANABLE_DIRTY_RATIO) {
                Some(Value::Ratio(ratio)) => ratio,
                _ => 0.0,
            },
            delete_retention_ms: integer(&topic::DELETE_RETENTION_MS),
            may_delete_records: policy_has("delete") || !policy_has("compact"),
            timestamp_type: match value(&topic::TIMESTAMP_TYPE) {
                Some(Value::Text("LogAppendTime")) => TimestampType::LogAppendTime,
                _ => TimestampType::CreateTime,
            },
            timestamp_before_max_ms: integer(&topic::TIMESTAMP_BEFORE_MAX_MS),
            timestamp_after_max_ms: integer(&topic::TIMESTAMP_AFTER_MAX_MS),
            compression: match value(&topic::COMPRESSION_TYPE) {
                Some(Value::Text("uncompressed")) => Some(Compression::None),
                Some(Value::Text("gzip")) => Some(Compression::Gzip),
                Some(Value::Text("snappy")) => Some(Compression::Snappy),
                Some(Value::Text("lz4")) => Some(Compression::Lz4),
                Some(Value::Text("zstd")) => Some(Compression::Zstd),
                _ => None,
            },
            flush_messages: limit(&topic::FLUSH_MESSAGES),
            flush_interval: limit(&topic::FLUSH_MS).map(Duration::from_millis),
            throttled_leaders: replicas(&topic::LEADER_THROTTLED_REPLICAS),
            throttled_followers: replicas(&topic::FOLLOWER_THROTTLED_REPLICAS),
            producer_id_expiration: Duration::from_millis(
                layers.integer(&broker::PRODUCER_ID_EXPIRATION_MS).map_or(0, i64::unsigned_abs),
            ),
        }
    }
}

impl Default for TopicSettings {
    fn default() -> Self {
        Self::resolve(&Layers::of_file(&Overrides::new()))
    }
}

/// The dynamic settings of the broker itself, as opposed to those of its topics and groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrokerSettings {
    /// Bytes a second; `None` for no limit.
    pub leader_throttle: Option<u64>,
    /// Bytes a second; `None` for no limit.
    pub follower_throttle: Option<u64>,
    /// Bytes a second; `None` for no limit.
    pub refill_throttle: Option<u64>,
    pub default_factor: i16,
    pub offsets_topic_factor: i16,
}

impl BrokerSettings {
    pub fn resolve(layers: &Layers) -> Self {
        let rate = |setting: &Setting| {
            layers.integer(setting).filter(|&rate| rate < i64::MAX).map(i64::unsigned_abs)
        };
        let factor =
            |setting| layers.integer(setting).and_then(|it| it.try_into().ok()).unwrap_or(1);
        Self {
            leader_throttle: rate(&broker::LEADER_THROTTLED_RATE),
            follower_throttle: rate(&broker::FOLLOWER_THROTTLED_RATE),
            refill_throttle: rate(&broker::REFILL_THROTTLED_RATE),
            default_factor: factor(&broker::DEFAULT_REPLICATION_FACTOR),
            offsets_topic_factor: factor(&broker::OFFSETS_TOPIC_REPLICATION_FACTOR),
        }
    }
}

/// How many connections may be open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectionLimits {
    pub total: usize,
    pub per_address: usize,
    pub overrides: BTreeMap<IpAddr, usize>,
}

impl ConnectionLimits {
    pub fn resolve(layers: &Layers) -> Self {
        let limit = |it| layers.integer(it).and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX);
        let overrides = layers.list(&broker::MAX_CONNECTIONS_PER_IP_OVERRIDES).into_iter();
        Self {
            total: limit(&broker::MAX_CONNECTIONS),
            per_address: limit(&broker::MAX_CONNECTIONS_PER_IP),
            overrides: overrides.filter_map(broker::limit_of_address).collect(),
        }
    }
}
