//! Klamm's own API: how far groups are behind, as their coordinator measures it on request.
//!
//! An offset, a time or a skew that is not known is -1.

use std::fmt;
use std::time::Duration;

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct DescribeLagRequest [
        0..=0, flexible 0.., key ApiKey::DESCRIBE_LAG => DescribeLagResponse
    ] {
        /// Null asks for every group that the broker coordinates, without their topics.
        group_id: Option<String>,
        /// Topics that count for the named group even if it has never touched them.
        also_topics: Vec<String>,
    }

    pub struct DescribeLagResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        groups: Vec<DescribedGroup>,
        /// Those of `also_topics` that do not exist.
        missing_topics: Vec<String>,
    }

    pub struct DescribedGroup {
        group_id: String,
        /// Null if there is no such group.
        group_state: Option<String>,
        member_count: i32,
        figures: Figures,
        skew_percent: i8 = -1,
        topics: Vec<DescribedTopic>,
    }

    pub struct DescribedTopic {
        name: String,
        figures: Figures,
        skew_percent: i8 = -1,
        partitions: Vec<DescribedPartition>,
    }

    pub struct DescribedPartition {
        index: i32,
        /// Why it could not be measured.
        error_code: ErrorCode,
        committed_offset: i64 = -1,
        start_offset: i64 = -1,
        end_offset: i64 = -1,
        owner: Option<String>,
        is_hot: bool,
        figures: Figures,
    }

    /// A [`Lag`] as it travels.
    pub struct Figures {
        records: i64,
        age_ms: i64 = -1,
        lost_records: i64,
        time_to_loss_ms: i64 = -1,
        verdict: i8,
        unknown_partitions: i32,
    }
}

/// How far a group is behind in one partition, or in several together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lag {
    /// The unread offsets in the partitions that could be measured.
    pub records: u64,
    /// The age of the oldest of them.
    pub age: Option<Duration>,
    /// The offsets between the commit and the start of the log, which were deleted unread.
    pub lost_records: u64,
    /// Until retention may delete an unread record. `None` if that is not in sight.
    pub time_to_loss: Option<Duration>,
    pub verdict: Verdict,
    pub unknown_partitions: u32,
}

impl Lag {
    pub const CAUGHT_UP: Self = Self {
        records: 0,
        age: Some(Duration::ZERO),
        lost_records: 0,
        time_to_loss: None,
        verdict: Verdict::Ok,
        unknown_partitions: 0,
    };

    /// Of one partition that could not be measured.
    pub const UNKNOWN: Self =
        Self { age: None, verdict: Verdict::Unknown, unknown_partitions: 1, ..Self::CAUGHT_UP };

    /// `None` if a partition is missing from the sum, which would then look better than it is.
    pub fn total(&self) -> Option<u64> {
        (self.unknown_partitions == 0).then_some(self.records)
    }
}

/// From the best to the worst. Several partitions have the worst of their verdicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(i8)]
pub enum Verdict {
    Ok = 0,
    /// It cannot be measured, or has not been watched for long enough.
    Unknown = 1,
    /// The commit went back, and has not yet regained its place.
    Rewound = 2,
    /// The commit moves, and the lag keeps growing.
    FallingBehind = 3,
    /// Records wait and there is a consumer, but the commit does not move.
    Stalled = 4,
    /// Records wait and there is no consumer.
    Stopped = 5,
}

impl Verdict {
    pub const ALL: [Self; 6] =
        [Self::Ok, Self::Unknown, Self::Rewound, Self::FallingBehind, Self::Stalled, Self::Stopped];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unknown => "unknown",
            Self::Rewound => "rewound",
            Self::FallingBehind => "falling-behind",
            Self::Stalled => "stalled",
            Self::Stopped => "stopped",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl From<Lag> for Figures {
    fn from(lag: Lag) -> Self {
        let count = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let millis = |time: Option<Duration>| {
            time.map_or(-1, |time| i64::try_from(time.as_millis()).unwrap_or(i64::MAX))
        };
        Self {
            records: count(lag.records),
            age_ms: millis(lag.age),
            lost_records: count(lag.lost_records),
            time_to_loss_ms: millis(lag.time_to_loss),
            verdict: lag.verdict as i8,
            unknown_partitions: i32::try_from(lag.unknown_partitions).unwrap_or(i32::MAX),
        }
    }
}

impl From<&Figures> for Lag {
    fn from(figures: &Figures) -> Self {
        let time = |millis: i64| u64::try_from(millis).ok().map(Duration::from_millis);
        let verdict = Verdict::ALL.into_iter().find(|it| *it as i8 == figures.verdict);
        Self {
            records: figures.records.try_into().unwrap_or(0),
            age: time(figures.age_ms),
            lost_records: figures.lost_records.try_into().unwrap_or(0),
            time_to_loss: time(figures.time_to_loss_ms),
            verdict: verdict.unwrap_or(Verdict::Unknown),
            unknown_partitions: figures.unknown_partitions.try_into().unwrap_or(0),
        }
    }
}
