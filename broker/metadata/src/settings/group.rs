//! The settings that one consumer group can have for itself.

use std::time::Duration;

use super::broker;
use super::definition::{Setting, optional};
use super::error::SettingError;
use super::layers::Layers;
use super::value::Value;
use crate::Overrides;

/// A time that a group may choose within the broker's bounds.
pub(super) struct Bounded {
    pub(super) setting: Setting,
    pub(super) default: Setting,
    min: Setting,
    max: Setting,
}

const SESSION_TIMEOUT: Bounded = Bounded {
    setting: optional(
        "consumer.session.timeout.ms",
        broker::CONSUMER_SESSION_TIMEOUT_MS.kind,
        "The silence after which a member is removed from the group.",
    ),
    default: broker::CONSUMER_SESSION_TIMEOUT_MS,
    min: broker::CONSUMER_MIN_SESSION_TIMEOUT_MS,
    max: broker::CONSUMER_MAX_SESSION_TIMEOUT_MS,
};

const HEARTBEAT_INTERVAL: Bounded = Bounded {
    setting: optional(
        "consumer.heartbeat.interval.ms",
        broker::CONSUMER_HEARTBEAT_INTERVAL_MS.kind,
        "How often members are told to report.",
    ),
    default: broker::CONSUMER_HEARTBEAT_INTERVAL_MS,
    min: broker::CONSUMER_MIN_HEARTBEAT_INTERVAL_MS,
    max: broker::CONSUMER_MAX_HEARTBEAT_INTERVAL_MS,
};

const ASSIGNMENT_INTERVAL: Bounded = Bounded {
    setting: optional(
        "consumer.assignment.interval.ms",
        broker::CONSUMER_ASSIGNMENT_INTERVAL_MS.kind,
        "The least time between two assignments of the group's partitions.",
    ),
    default: broker::CONSUMER_ASSIGNMENT_INTERVAL_MS,
    min: broker::CONSUMER_MIN_ASSIGNMENT_INTERVAL_MS,
    max: broker::CONSUMER_MAX_ASSIGNMENT_INTERVAL_MS,
};

/// In the order of their names.
pub(super) const ALL: &[Bounded] = &[ASSIGNMENT_INTERVAL, HEARTBEAT_INTERVAL, SESSION_TIMEOUT];

/// Kafka's other group settings, by the start of their names.
pub(super) const NOT_BUILT: &[(&str, &str)] =
    &[("share.", super::inert::reason::SHARE_GROUPS), ("streams.", super::inert::reason::STREAMS)];

impl Bounded {
    fn own(&self, group: Option<&Overrides>) -> Option<i64> {
        match self.setting.kind.parse(group?.get(self.setting.name)?)? {
            Value::Integer(value) => Some(value),
            _ => None,
        }
    }

    fn bounds(&self, layers: &Layers) -> (i64, i64) {
        (layers.integer(&self.min).unwrap_or(0), layers.integer(&self.max).unwrap_or(i64::MAX))
    }

    /// The bounds may have changed since the value was set, or differ from the controller's.
    pub(super) fn in_force(&self, layers: &Layers, group: Option<&Overrides>) -> i64 {
        let (min, max) = self.bounds(layers);
        let wanted = self.own(group).or_else(|| layers.integer(&self.default));
        wanted.unwrap_or(min).max(min).min(max)
    }
}

/// What applies to one group under the consumer protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupSettings {
    pub session_timeout: Duration,
    /// Always below the session timeout.
    pub heartbeat_interval: Duration,
    pub assignment_interval: Duration,
}

impl GroupSettings {
    pub fn resolve(layers: &Layers, group: Option<&Overrides>) -> Self {
        let time = |it: Bounded| Duration::from_millis(it.in_force(layers, group).unsigned_abs());
        let session_timeout = time(SESSION_TIMEOUT);
        let longest_interval = session_timeout.saturating_sub(Duration::from_millis(1));
        Self {
            session_timeout,
            heartbeat_interval: time(HEARTBEAT_INTERVAL).min(longest_interval),
            assignment_interval: time(ASSIGNMENT_INTERVAL),
        }
    }
}

/// Checks a group's overrides against the broker's bounds and against each other.
pub fn check_group_overrides(layers: &Layers, group: &Overrides) -> Result<(), SettingError> {
    let invalid = |it: &Bounded, value: i64, expected| SettingError::Invalid {
        name: it.setting.name.to_owned(),
        value: value.to_string(),
        expected,
    };
    for it in ALL {
        let (min, max) = it.bounds(layers);
        if let Some(value) = it.own(Some(group)).filter(|value| !(min..=max).contains(value)) {
            let (lower, upper) = (it.min.name, it.max.name);
            return Err(invalid(it, value, format!("from {min} ({lower}) to {max} ({upper})")));
        }
    }
    let [interval, timeout] =
        [HEARTBEAT_INTERVAL, SESSION_TIMEOUT].map(|it| it.in_force(layers, Some(group)));
    if interval >= timeout {
        let expected = format!("less than {}, which is {timeout}", SESSION_TIMEOUT.setting.name);
        return Err(invalid(&HEARTBEAT_INTERVAL, interval, expected));
    }
    Ok(())
}
