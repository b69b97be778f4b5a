//! The edits of `IncrementalAlterConfigs`.

use std::collections::BTreeSet;

use super::catalogue::{find_broker_setting, find_group_setting, find_topic_setting};
use super::definition::Setting;
use super::error::{SettingError, excerpt};
use super::validate::{
    Effect, MAX_VALUE_BYTES, validate_dynamic_broker_setting, validate_group_setting,
    validate_topic_setting,
};
use super::value::{ValueType, split_list};
use crate::Overrides;

/// Whose overrides are edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Topic,
    Broker,
    Cluster,
    Group,
}

impl Scope {
    pub fn validate(self, name: &str, value: &str) -> Result<Effect, SettingError> {
        match self {
            Self::Topic => validate_topic_setting(name, value),
            Self::Group => validate_group_setting(name, value),
            Self::Broker => validate_dynamic_broker_setting(name, value, true),
            Self::Cluster => validate_dynamic_broker_setting(name, value, false),
        }
    }

    fn find(self, name: &str) -> Result<&'static Setting, SettingError> {
        match self {
            Self::Topic => find_topic_setting(name),
            Self::Group => find_group_setting(name),
            Self::Broker | Self::Cluster => find_broker_setting(name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Set,
    Delete,
    Append,
    Subtract,
}

impl TryFrom<i8> for Operation {
    type Error = SettingError;

    fn try_from(code: i8) -> Result<Self, SettingError> {
        match code {
            0 => Ok(Self::Set),
            1 => Ok(Self::Delete),
            2 => Ok(Self::Append),
            3 => Ok(Self::Subtract),
            _ => Err(SettingError::UnknownOperation(code)),
        }
    }
}

/// Makes one validated edit, or leaves `overrides` as they were.
///
/// As in Kafka, a list that is not overridden starts from its built-in default.
pub fn apply_operation(
    overrides: &mut Overrides,
    scope: Scope,
    name: &str,
    operation: Operation,
    value: Option<&str>,
) -> Result<Effect, SettingError> {
    if operation == Operation::Delete {
        // A stored name can always be removed, even one that this version does not know.
        if overrides.remove(name).is_none() {
            scope.find(name)?;
        }
        return Ok(Effect::Full);
    }
    let setting = scope.find(name)?;
    let value = value.ok_or_else(|| SettingError::MissingValue { name: excerpt(name) })?;
    if value.len() > MAX_VALUE_BYTES {
        return Err(SettingError::TooLong { name: excerpt(name) });
    }
    let value = if operation == Operation::Set {
        value.to_owned()
    } else if setting.kind.value_type() == ValueType::List {
        let current = overrides.get(name).map(String::as_str).or(setting.default);
        edit_list(current.unwrap_or_default(), operation, value)
    } else {
        return Err(SettingError::NotAList { name: excerpt(name) });
    };
    let effect = scope.validate(name, &value)?;
    overrides.insert(name.to_owned(), value);
    Ok(effect)
}

fn edit_list(current: &str, operation: Operation, operand: &str) -> String {
    let (mut items, mut operand) = (split_list(current), split_list(operand));
    if operation == Operation::Subtract {
        let removed = BTreeSet::from_iter(operand);
        items.retain(|item| !removed.contains(item));
    } else {
        let present = BTreeSet::from_iter(items.iter().copied());
        operand.retain(|item| !present.contains(item));
        items.extend(operand);
    }
    items.join(",")
}
