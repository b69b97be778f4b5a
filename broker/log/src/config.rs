//! The settings of one log.

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// The defaults are Kafka's, where it has the setting.
#[derive(Clone, Debug, PartialEq)]
pub struct LogConfig {
    /// A segment takes no batch that would bring its batches above this size, except its first.
    pub segment_bytes: u64,
    /// A segment takes no batch once it is older than this, by the broker's clock.
    pub segment_ms: i64,
    /// How many bytes of batches lie between two index entries.
    pub index_interval_bytes: u64,
    /// `None` deletes nothing for its age.
    pub retention_ms: Option<i64>,
    /// `None` deletes nothing for the log's size.
    pub retention_bytes: Option<u64>,
    /// `None` keeps every record of a key.
    pub compaction: Option<CompactionConfig>,
    /// How long a silent producer is remembered, by the broker's clock.
    pub producer_expiration_ms: i64,
    /// Beyond this many producers, the one that has been silent longest is forgotten.
    pub max_producers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompactionConfig {
    /// A segment with a younger record is left alone.
    pub min_lag_ms: i64,
    /// A segment of this age is closed and compacted, however small its share of the log.
    pub max_lag_ms: i64,
    /// The share of the log that must be new since the last compaction.
    pub min_dirty_ratio: f64,
    /// How long a tombstone or a marker stays after the compaction that first meets it.
    pub delete_retention_ms: i64,
}

impl Default for CompactionConfig {
    fn default() -> Self {
        Self {
            min_lag_ms: 0,
            max_lag_ms: i64::MAX,
            min_dirty_ratio: 0.5,
            delete_retention_ms: DAY_MS,
        }
    }
}

impl LogConfig {
    pub(crate) fn max_segment_age_ms(&self) -> i64 {
        self.compaction.map_or(self.segment_ms, |it| it.max_lag_ms.min(self.segment_ms))
    }
}

impl Default for LogConfig {
    fn default() -> Self {
        Self {
            segment_bytes: 1 << 30,
            segment_ms: 7 * DAY_MS,
            index_interval_bytes: 4096,
            retention_ms: Some(7 * DAY_MS),
            retention_bytes: None,
            compaction: None,
            producer_expiration_ms: DAY_MS,
            max_producers: 20_000,
        }
    }
}
