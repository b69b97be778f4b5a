//! Klamm's own APIs: a reset of a group's offsets that runs once for each id, and its record.

use crate::{ApiKey, ErrorCode};

pub const MAX_RESET_ID_BYTES: usize = 255;

super::declare! {
    /// With an id that the group has used, it changes nothing and returns that id's record.
    pub struct ResetOffsetsRequest [
        0..=0, flexible 0.., key ApiKey::RESET_OFFSETS => ResetOffsetsResponse
    ] {
        group_id: String,
        reset_id: String,
        topics: Vec<WantedTopic>,
    }

    pub struct WantedTopic {
        name: String,
        partitions: Vec<WantedOffset>,
    }

    pub struct WantedOffset {
        index: i32,
        offset: i64,
    }

    pub struct ResetOffsetsResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        error_message: Option<String>,
        is_repeat: bool,
        reset: DescribedReset,
    }

    pub struct DescribeResetsRequest [
        0..=0, flexible 0.., key ApiKey::DESCRIBE_RESETS => DescribeResetsResponse
    ] {
        group_id: String,
        /// Null asks for the resets whose offsets are still kept.
        reset_id: Option<String>,
    }

    pub struct DescribeResetsResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        error_message: Option<String>,
        resets: Vec<DescribedReset>,
    }

    pub struct DescribedReset {
        reset_id: String,
        timestamp: i64,
        /// Empty once newer resets have displaced its offsets.
        topics: Vec<ChangedTopic>,
    }

    pub struct ChangedTopic {
        name: String,
        partitions: Vec<ChangedOffset>,
    }

    pub struct ChangedOffset {
        index: i32,
        /// -1 if the group had none.
        previous_offset: i64 = -1,
        new_offset: i64,
    }
}
