//! Cluster metadata: its records, the image that they build, and the controller's decisions.
//!
//! Nothing here does I/O or reads a clock. A decision takes an [`Image`] and the time, and returns
//! [`Record`]s; the image changes only by applying committed records.

pub mod balance;
mod controller;
mod image;
pub mod messages;
pub mod placement;
pub mod quorum;
pub mod record;
pub mod recovery;
pub mod settings;
pub mod topic_name;
pub mod view;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub use controller::{
    Context, Controller, ControllerRequest, ControllerSettings, Decision, Plan, Preview, Sizes,
    Survey, limits,
};
pub use image::{Broker, Image, Partition, Topic};
pub use record::{Endpoint, FormatError, Reassignment, Rebalance, Record};
pub use topic_name::OFFSETS_TOPIC;

/// Settings by name, at one level: a topic, a broker, the cluster or a file.
pub type Overrides = BTreeMap<String, String>;

/// The feature levels that this release can run. A new cluster starts at the highest.
pub const FEATURE_LEVELS: RangeInclusive<i16> = 1..=1;
