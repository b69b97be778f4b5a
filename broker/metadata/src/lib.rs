//! Cluster metadata: its records, the image that they build, and the controller's decisions.
//!
//! Nothing here does I/O or reads a clock. A decision takes an [`Image`] and the time, and returns
//! [`Record`]s; the image changes only by applying committed records.

pub mod access;
pub mod balance;
mod controller;
pub mod features;
pub mod gate;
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

pub use controller::{
    Census, Context, Controller, ControllerRequest, ControllerSettings, Decision, Plan, Preview,
    Sizes, Survey, limits,
};
pub use image::{Broker, Image, Partition, Passwords, Topic};
pub use record::{Endpoint, FormatError, Reassignment, Rebalance, Record};
pub use topic_name::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};

/// Settings by name, at one level: a topic, a broker, the cluster or a file.
pub type Overrides = BTreeMap<String, String>;
