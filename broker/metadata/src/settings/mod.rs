//! Kafka's broker, topic and group settings: which exist, what Klamm does with each, and which value wins.

pub mod broker;
mod catalogue;
mod conflict;
mod definition;
mod describe;
mod error;
mod group;
mod inert;
pub mod lag;
mod layers;
mod operation;
mod requests;
mod resolve;
pub mod security;
mod throttled;
mod topic;
mod validate;
mod value;

#[cfg(test)]
mod tests;

pub use catalogue::listener_of;
pub use conflict::{Conflict, conflicts};
pub use definition::Setting;
pub use describe::{
    Description, describe_broker, describe_cluster, describe_group, describe_topic,
};
pub use error::SettingError;
pub use group::{GroupSettings, check_group_overrides};
pub use layers::{Layers, Source, SourcedValue};
pub use operation::{Operation, Scope, apply_operation};
pub use requests::{describe_resource, shortfall, validate_settings, why_no_settings};
pub use resolve::{BrokerSettings, ConnectionLimits, TopicSettings};
pub use throttled::ThrottledReplicas;
pub use validate::{
    Effect, is_secret, validate_dynamic_broker_setting, validate_static_broker_setting,
    validate_topic_setting,
};
pub use value::ValueType;
