//! The settings that are plain numbers and switches.

use std::time::Duration;

use klamm_metadata::settings::{Layers, Setting, broker};

const DEFAULT_MEMORY_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    pub request_max_bytes: usize,
    /// For all requests and responses together.
    pub memory_bytes: usize,
    pub connection_max_stall: Duration,
    pub fetch_max_bytes: usize,
    pub fetch_session_slots: usize,
    /// `None` for never.
    pub connection_max_idle: Option<Duration>,
    /// The most partitions in one `DescribeTopicPartitions` response.
    pub max_described_partitions: usize,
}

impl Limits {
    pub(super) fn read(layers: &Layers) -> Self {
        let memory = layers.integer(&broker::QUEUED_MAX_REQUEST_BYTES);
        let idle = layers.integer(&broker::CONNECTIONS_MAX_IDLE_MS);
        Self {
            request_max_bytes: number(layers, &broker::SOCKET_REQUEST_MAX_BYTES),
            memory_bytes: memory.and_then(|it| it.try_into().ok()).unwrap_or(DEFAULT_MEMORY_BYTES),
            connection_max_stall: millis(layers, &broker::CONNECTIONS_MAX_STALL_MS),
            fetch_max_bytes: number(layers, &broker::FETCH_MAX_BYTES),
            fetch_session_slots: number(layers, &broker::FETCH_SESSION_SLOTS),
            connection_max_idle: idle.and_then(|ms| ms.try_into().ok()).map(Duration::from_millis),
            max_described_partitions: number(layers, &broker::MAX_REQUEST_PARTITION_SIZE_LIMIT),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replication {
    pub lag_time_max: Duration,
    pub fetch_wait_max: Duration,
    /// Per partition.
    pub fetch_max_bytes: i32,
    pub fetch_response_max_bytes: i32,
    pub fetch_backoff: Duration,
    /// Whether consumers are sent to a replica in their own rack (KIP-392).
    pub rack_aware_reads: bool,
    pub auto_leader_rebalance: bool,
    pub leader_imbalance_check_interval: Duration,
}

impl Replication {
    pub(super) fn read(layers: &Layers) -> Self {
        let check_seconds = number(layers, &broker::LEADER_IMBALANCE_CHECK_INTERVAL_SECONDS);
        Self {
            lag_time_max: millis(layers, &broker::REPLICA_LAG_TIME_MAX_MS),
            fetch_wait_max: millis(layers, &broker::REPLICA_FETCH_WAIT_MAX_MS),
            fetch_max_bytes: number(layers, &broker::REPLICA_FETCH_MAX_BYTES),
            fetch_response_max_bytes: number(layers, &broker::REPLICA_FETCH_RESPONSE_MAX_BYTES),
            fetch_backoff: millis(layers, &broker::REPLICA_FETCH_BACKOFF_MS),
            rack_aware_reads: layers.text(&broker::REPLICA_SELECTOR_CLASS)
                == Some(broker::RACK_AWARE_SELECTOR),
            auto_leader_rebalance: layers.boolean(&broker::AUTO_LEADER_REBALANCE_ENABLE),
            leader_imbalance_check_interval: Duration::from_secs(check_seconds).min(LONGEST_TIME),
        }
    }
}

/// How topics come and go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topics {
    pub default_partitions: i32,
    pub auto_create: bool,
    pub may_delete: bool,
}

impl Topics {
    pub(super) fn read(layers: &Layers) -> Self {
        Self {
            default_partitions: number(layers, &broker::NUM_PARTITIONS),
            auto_create: layers.boolean(&broker::AUTO_CREATE_TOPICS_ENABLE),
            may_delete: layers.boolean(&broker::DELETE_TOPIC_ENABLE),
        }
    }
}

/// The upkeep of all logs. What a topic can override is in `TopicSettings`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Logs {
    pub retention_check_interval: Duration,
    /// How often a log that was written to is synced and gets a recovery point.
    pub checkpoint_interval: Duration,
    pub compaction_rest: Duration,
    pub compaction_memory_bytes: usize,
}

impl Logs {
    pub(super) fn read(layers: &Layers) -> Self {
        Self {
            retention_check_interval: millis(layers, &broker::RETENTION_CHECK_INTERVAL_MS),
            checkpoint_interval: millis(layers, &broker::CHECKPOINT_INTERVAL_MS),
            compaction_rest: millis(layers, &broker::CLEANER_BACKOFF_MS),
            compaction_memory_bytes: number(layers, &broker::CLEANER_DEDUPE_BUFFER_SIZE),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transactions {
    pub max_timeout: Duration,
    pub id_expiration: Duration,
    pub topic_partitions: i32,
    /// `None` for that of the offsets topic.
    pub topic_factor: Option<i16>,
    /// `None` for the cluster's.
    pub topic_min_isr: Option<i64>,
    pub topic_segment_bytes: u64,
}

impl Transactions {
    pub(super) fn read(layers: &Layers) -> Self {
        let factor = layers.integer(&broker::TRANSACTION_TOPIC_FACTOR);
        Self {
            max_timeout: millis(layers, &broker::TRANSACTION_MAX_TIMEOUT_MS),
            id_expiration: millis(layers, &broker::TRANSACTIONAL_ID_EXPIRATION_MS),
            topic_partitions: number(layers, &broker::TRANSACTION_TOPIC_PARTITIONS),
            topic_factor: factor.and_then(|factor| factor.try_into().ok()),
            topic_min_isr: layers.integer(&broker::TRANSACTION_TOPIC_MIN_ISR),
            topic_segment_bytes: number(layers, &broker::TRANSACTION_TOPIC_SEGMENT_BYTES),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups {
    pub offsets_topic_partitions: i32,
    pub offsets_topic_segment_bytes: u64,
    pub commit_timeout: Duration,
    pub offsets_retention: Duration,
    pub offsets_retention_check_interval: Duration,
    pub offset_metadata_max_bytes: usize,
    pub min_session_timeout: Duration,
    pub max_session_timeout: Duration,
    pub initial_rebalance_delay: Duration,
    /// Of a classic group.
    pub max_size: usize,
    pub consumer: ConsumerGroups,
}

impl Groups {
    pub(super) fn read(layers: &Layers) -> Self {
        let check_interval = &broker::OFFSETS_RETENTION_CHECK_INTERVAL_MS;
        let retention_minutes: u64 = number(layers, &broker::OFFSETS_RETENTION_MINUTES);
        Self {
            offsets_topic_partitions: number(layers, &broker::OFFSETS_TOPIC_NUM_PARTITIONS),
            offsets_topic_segment_bytes: number(layers, &broker::OFFSETS_TOPIC_SEGMENT_BYTES),
            commit_timeout: millis(layers, &broker::OFFSETS_COMMIT_TIMEOUT_MS),
            offsets_retention: Duration::from_secs(retention_minutes * 60),
            offsets_retention_check_interval: millis(layers, check_interval),
            offset_metadata_max_bytes: number(layers, &broker::OFFSET_METADATA_MAX_BYTES),
            min_session_timeout: millis(layers, &broker::GROUP_MIN_SESSION_TIMEOUT_MS),
            max_session_timeout: millis(layers, &broker::GROUP_MAX_SESSION_TIMEOUT_MS),
            initial_rebalance_delay: millis(layers, &broker::GROUP_INITIAL_REBALANCE_DELAY_MS),
            max_size: number(layers, &broker::GROUP_MAX_SIZE),
            consumer: ConsumerGroups::read(layers),
        }
    }
}

/// Groups under the consumer protocol. What one group can override is in `GroupSettings`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerGroups {
    pub max_size: usize,
    /// `uniform`, `range` or both. The first is the default.
    pub assignors: Vec<String>,
    /// Whether a classic group with members may take up the consumer protocol.
    pub may_upgrade: bool,
    pub may_downgrade: bool,
}

impl ConsumerGroups {
    fn read(layers: &Layers) -> Self {
        let given = layers.list(&broker::CONSUMER_ASSIGNORS);
        let mut assignors: Vec<String> = Vec::new();
        for name in given.into_iter().filter_map(broker::assignor_named) {
            if !assignors.iter().any(|known| known == name) {
                assignors.push(name.to_owned());
            }
        }
        let policy = layers.text(&broker::CONSUMER_MIGRATION_POLICY).unwrap_or_default();
        let allows = |way| ["bidirectional", way].iter().any(|it| policy.eq_ignore_ascii_case(it));
        Self {
            max_size: number(layers, &broker::CONSUMER_MAX_SIZE),
            assignors,
            may_upgrade: allows("upgrade"),
            may_downgrade: allows("downgrade"),
        }
    }
}

/// A century: as good as the 2^63 ms that people write for "never", and safe to add to an instant.
const LONGEST_TIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Each setting that is read this way has a default, and bounds that fit `T`.
pub(super) fn number<T: TryFrom<i64> + Default>(layers: &Layers, setting: &Setting) -> T {
    layers.integer(setting).and_then(|value| value.try_into().ok()).unwrap_or_default()
}

pub(super) fn millis(layers: &Layers, setting: &Setting) -> Duration {
    Duration::from_millis(number(layers, setting)).min(LONGEST_TIME)
}
