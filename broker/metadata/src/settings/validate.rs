//! Whether a value may be set, and what setting it does.

use super::broker::{DEFAULT_REPLICATION_FACTOR, OFFSETS_TOPIC_REPLICATION_FACTOR};
use super::catalogue::{find_broker_setting, find_group_setting, find_topic_setting};
use super::definition::{Objection, Setting};
use super::error::{SettingError, excerpt};
use super::topic::MIN_INSYNC_REPLICAS;
use super::value::Kind;

/// The longest string that every version of `DescribeConfigs` can carry.
pub(super) const MAX_VALUE_BYTES: usize = i16::MAX as usize;

/// The controller and every leader must agree on which replicas hold all committed records, and
/// the controller alone elects. And a topic's factor must not depend on the broker that was asked
/// to create it.
const CLUSTER_WIDE: [&str; 4] = [
    super::topic::UNCLEAN_LEADER_ELECTION_ENABLE.name,
    MIN_INSYNC_REPLICAS.name,
    DEFAULT_REPLICATION_FACTOR.name,
    OFFSETS_TOPIC_REPLICATION_FACTOR.name,
];

/// What an accepted value does. The warnings are whole sentences that name the setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// What it does in Kafka.
    Full,
    /// Nothing: it is only stored.
    Inert(String),
}

impl Effect {
    pub fn warning(&self) -> Option<&str> {
        match self {
            Self::Full => None,
            Self::Inert(warning) => Some(warning),
        }
    }
}

pub fn validate_topic_setting(name: &str, value: &str) -> Result<Effect, SettingError> {
    check(find_topic_setting(name)?, name, value)
}

/// Checks one value by itself. The broker's bounds are for [`super::check_group_overrides`].
pub(super) fn validate_group_setting(name: &str, value: &str) -> Result<Effect, SettingError> {
    check(find_group_setting(name)?, name, value)
}

/// Checks a setting that a broker is started with.
pub fn validate_static_broker_setting(name: &str, value: &str) -> Result<Effect, SettingError> {
    check(find_broker_setting(name)?, name, value)
}

/// Whether the value of a broker setting must never be shown.
pub fn is_secret(name: &str) -> bool {
    find_broker_setting(name).is_ok_and(|it| matches!(it.kind, Kind::Password | Kind::Unchecked))
}

/// Checks a change to a running cluster: for one broker, or as the default of all.
pub fn validate_dynamic_broker_setting(
    name: &str,
    value: &str,
    per_broker: bool,
) -> Result<Effect, SettingError> {
    let setting = find_broker_setting(name)?;
    if !setting.dynamic {
        let name = excerpt(name);
        return Err(match setting.inert {
            Some(reason) => SettingError::Inert { name, reason },
            None => SettingError::NeedsRestart { name },
        });
    }
    if per_broker && CLUSTER_WIDE.contains(&name) {
        return Err(SettingError::ClusterWide { name: name.to_owned() });
    }
    check(setting, name, value)
}

fn check(setting: &Setting, name: &str, text: &str) -> Result<Effect, SettingError> {
    let name = excerpt(name);
    if text.len() > MAX_VALUE_BYTES {
        return Err(SettingError::TooLong { name });
    }
    let Some(value) = setting.kind.parse(text) else {
        let expected = setting.kind.expectation();
        return Err(SettingError::Invalid { name, value: excerpt(text), expected });
    };
    match (setting.guard.and_then(|guard| guard(&value)), setting.inert) {
        (Some(Objection::Invalid(expected)), _) => {
            Err(SettingError::Invalid { name, value: excerpt(text), expected: expected.into() })
        }
        (Some(Objection::Refused(reason)), _) => {
            Err(SettingError::Refused { name, value: excerpt(text), reason })
        }
        (None, Some(reason)) => Ok(Effect::Inert(format!("{name} has no effect: {reason}"))),
        (None, None) => Ok(Effect::Full),
    }
}
