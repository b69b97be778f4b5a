//! Klamm's own API: a group coordinator asks a leader what lies between commits and the logs' ends.

use crate::{ApiKey, ErrorCode, TopicId};

super::declare! {
    pub struct MeasurePartitionsRequest [
        0..=0, flexible 0.., key ApiKey::MEASURE_PARTITIONS => MeasurePartitionsResponse
    ] {
        probes: Vec<Probe>,
    }

    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub struct Probe {
        topic_id: TopicId,
        index: i32,
        /// The commit, or -1. The first unread record is here, or at the log's start if later.
        offset: i64,
        /// The offset of a record whose timestamp the sender has already, or -1.
        known_offset: i64,
    }

    pub struct MeasurePartitionsResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        /// One for each probe, in their order.
        measurements: Vec<Measurement>,
    }

    #[derive(Copy)]
    pub struct Measurement {
        error_code: ErrorCode,
        start_offset: i64,
        high_watermark: i64,
        size_bytes: i64,
        /// Whether the first unread record was read for its `timestamp`.
        was_read: bool,
        timestamp: i64 = -1,
        /// If it was read: its offset, past any markers and compacted gaps, or the high watermark.
        record_offset: i64 = -1,
        /// Until retention by time may delete that record, or -1.
        expires_in_ms: i64 = -1,
        /// How much more can be written before retention by size may delete it, or -1.
        headroom_bytes: i64 = -1,
    }
}
