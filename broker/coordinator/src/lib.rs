//! The group coordinator and that of [`transactions`], with no I/O.
//!
//! A [`Shard`] coordinates the groups that [`partition_for`] maps to one partition of
//! `__consumer_offsets`. Its owner:
//!
//! 1. replays the partition's log into a [`Stored`] and passes that to [`Shard::new`];
//! 2. feeds it requests, and calls [`Shard::handle_timers`] at [`Shard::next_deadline`];
//! 3. after each call, appends the records of [`Shard::take_output`], or drops the shard if it
//!    cannot;
//! 4. holds each reply until every record that was output before or with it has committed.

mod admin;
mod assignors;
mod attendance;
mod classic;
mod consumer;
mod context;
mod group;
pub mod lag;
mod migration;
mod offsets;
mod operation;
mod output;
mod pattern;
mod placement;
mod position;
pub mod record;
mod settings;
mod shard;
mod staged;
mod stored;
#[cfg(test)]
mod tests;
mod timers;
pub mod transactions;

pub use admin::{DeleteGroup, DescribeConsumerGroup, DescribeGroup};
pub use assignors::Assignor;
pub use consumer::ConsumerHeartbeat;
pub use context::{Caller, Context, GroupConfigs, Timing, TopicInfo, Topics};
pub use offsets::{FetchOffsets, join_offset_fetch, split_offset_fetch};
pub use operation::{GroupRequest, Operation};
pub use output::{Cause, Event, Output, Ticket};
pub use placement::partition_for;
pub use position::{Commit, GroupPosition, PartitionPosition, fair_limit};
pub use settings::{ConsumerSettings, Limits, Settings};
pub use shard::Shard;
pub use stored::Stored;

/// Shared, because each timer and record carries one.
pub type GroupId = std::sync::Arc<str>;
pub type MemberId = std::sync::Arc<str>;

type Partitions = std::collections::BTreeSet<klamm_wire::PartitionId>;
