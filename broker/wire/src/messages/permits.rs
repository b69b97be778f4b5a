//! Klamm's own APIs for restarts: the controller's permit to stop a broker, and how far each
//! broker is from having recovered.

use crate::{ApiKey, ErrorCode, NodeId};

/// Values of [`AlterPermitsRequest::action`].
pub mod action {
    /// Takes a permit for all of the brokers, or for none. Asking again judges them again,
    /// and a refusal takes back no permit that is held.
    pub const TAKE: i8 = 0;
    /// Gives their permits back, whoever holds them. Only `brokers` counts.
    pub const RETURN: i8 = 1;
}

/// Values of [`AlterPermitsRequest::purpose`].
pub mod purpose {
    /// The broker comes back on its disk.
    pub const RESTART: i8 = 0;
    /// Its disk is thrown away, so every partition on it must be whole elsewhere.
    pub const REPLACE: i8 = 1;
    /// As `REPLACE`, but what only that disk holds is given up.
    pub const DISCARD: i8 = 2;
}

super::declare! {
    pub struct AlterPermitsRequest [
        0..=0, flexible 0.., key ApiKey::ALTER_PERMITS => AlterPermitsResponse
    ] {
        action: i8,
        purpose: i8,
        /// Who asks. A permit that another holds is not granted again.
        holder: String,
        brokers: Vec<NodeId>,
    }

    /// A permit that is not granted is no error.
    pub struct AlterPermitsResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        error_message: Option<String>,
        /// Why it is not granted, as a clause that names the cause. Null if it is.
        obstacle: Option<String>,
        /// The partitions that stand in the way, as `topic-index`.
        blocking_partitions: Sample,
        /// Topics that have no replica to spare at the best of times, and so were let through.
        exposed_topics: Sample,
        /// The quorum has no voter to spare at the best of times, and so was let through.
        exposes_quorum: bool,
        /// The partitions that a permit to `DISCARD` gives up.
        discarded_partitions: Sample,
    }

    /// The first few names of a list.
    #[derive(Eq)]
    pub struct Sample {
        names: Vec<String>,
        /// The length of the whole list.
        total: i32,
    }

    pub struct DescribePermitsRequest [
        0..=0, flexible 0.., key ApiKey::DESCRIBE_PERMITS => DescribePermitsResponse
    ] {}

    pub struct DescribePermitsResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        error_message: Option<String>,
        controller: NodeId = NodeId::NONE,
        /// The finalized level of `klamm.version`.
        feature_level: i16,
        /// Every registered broker, by id.
        brokers: Vec<BrokerStanding>,
    }

    pub struct BrokerStanding {
        id: NodeId,
        /// Neither fenced nor stopping.
        is_up: bool,
        permit_holder: Option<String>,
        /// Why a permit to restart this broker alone would not be granted now. A permit that it
        /// holds itself is no obstacle.
        obstacle: Option<String>,
        /// Its replicas that should be in sync and are not. Those that a move is making do not count.
        behind: Sample,
        /// The partitions whose leadership the controller will give back to it.
        leaderships_away: i32,
        /// It came back on an empty disk, and has not been in all of its ISRs since.
        is_refilling: bool,
        max_feature_level: i16,
    }
}
