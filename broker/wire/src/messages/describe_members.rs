//! Klamm's own API: a group's members under either protocol, and when they were last heard.
//!
//! A time that is not known is -1.

use super::consumer_protocol::TopicPartition;
use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct DescribeMembersRequest [
        0..=0, flexible 0.., key ApiKey::DESCRIBE_MEMBERS => DescribeMembersResponse
    ] {
        group_id: String,
    }

    pub struct DescribeMembersResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        group_type: String,
        group_state: String,
        /// A classic group's generation, or a consumer group's epoch.
        generation: i32,
        members: Vec<DescribedMember>,
    }

    pub struct DescribedMember {
        member_id: String,
        instance_id: Option<String>,
        client_id: String,
        client_host: String,
        rack: Option<String>,
        assignment: Vec<TopicPartition>,
        session_timeout_ms: i64,
        /// Whatever the group's type: one that migrates has members of both protocols.
        is_classic: bool,
        /// A static member of the consumer protocol that has closed and keeps its seat.
        is_away: bool,
        /// At most as long as this coordinator has served.
        silent_for_ms: i64,
        /// By this coordinator. If not, the silence may be longer than it says.
        was_heard: bool,
        /// Not known if it joined under an earlier coordinator.
        joined_ago_ms: i64 = -1,
        /// A join with its instance id was refused since it was last heard.
        blocks_successor: bool,
        /// How long the member whose seat it took had been silent by then.
        last_absence_ms: i64 = -1,
    }
}
