//! Finds a setting by its name, or the name that was probably meant.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::definition::{Setting, Unit};
use super::error::{SettingError, excerpt};
use super::{broker, group, inert, lag, security, topic};

/// No real name comes near this, and it bounds the cost of looking for a suggestion.
const LONGEST_NAME: usize = 200;

static BROKER_SETTINGS: LazyLock<BTreeMap<&str, Setting>> = LazyLock::new(|| {
    (broker::ALL.iter().copied())
        .chain(security::ALL.iter().copied())
        .chain(lag::ALL.iter().copied())
        .chain(topic::ALL.iter().flat_map(topic_defaults))
        .chain(inert::broker_settings())
        .map(|setting| (setting.name, setting))
        .collect()
});

/// The synonyms of a topic setting as broker settings. As in Kafka, only the strongest is dynamic
/// and only the weakest has a default.
fn topic_defaults(topic: &Setting) -> impl Iterator<Item = Setting> {
    topic.synonyms.iter().enumerate().map(|(index, synonym)| {
        let weaker = &topic.synonyms[index + 1..];
        Setting {
            name: synonym.name,
            kind: synonym.kind.unwrap_or(topic.kind),
            default: match synonym.unit {
                Unit::Hours(default) => Some(default),
                _ => topic.default.filter(|_| weaker.is_empty()),
            },
            dynamic: index == 0,
            synonyms: weaker,
            ..*topic
        }
    })
}

pub(super) fn broker_settings() -> impl Iterator<Item = &'static Setting> {
    BROKER_SETTINGS.values()
}

pub(super) fn broker_setting(name: &str) -> Option<&'static Setting> {
    BROKER_SETTINGS.get(name)
}

pub(super) fn find_topic_setting(name: &str) -> Result<&'static Setting, SettingError> {
    topic::ALL.iter().find(|setting| setting.name == name).ok_or_else(|| {
        let is_synonym = |setting: &&Setting| setting.synonyms.iter().any(|s| s.name == name);
        let counterpart = topic::ALL.iter().find(is_synonym).map(|setting| setting.name);
        let suggestion = counterpart.or_else(|| closest(name, topic::ALL.iter()));
        unknown("topic", name, suggestion.map(str::to_owned))
    })
}

pub(super) fn find_group_setting(name: &str) -> Result<&'static Setting, SettingError> {
    if let Some((_, reason)) = group::NOT_BUILT.iter().find(|(start, _)| name.starts_with(start)) {
        return Err(SettingError::NotBuilt { name: excerpt(name), reason });
    }
    let settings = || group::ALL.iter().map(|it| &it.setting);
    let found = settings().find(|setting| setting.name == name);
    found.ok_or_else(|| unknown("group", name, closest(name, settings()).map(str::to_owned)))
}

/// Kafka's. The settings of one that is not built do no harm while it is not enabled.
const MECHANISMS: [&str; 5] = ["plain", "scram-sha-256", "scram-sha-512", "gssapi", "oauthbearer"];

/// Also finds the names that are made from a pattern.
pub(super) fn find_broker_setting(name: &str) -> Result<&'static Setting, SettingError> {
    if let Some(setting) = broker_setting(name) {
        return Ok(setting);
    }
    if name.len() > LONGEST_NAME {
        return Err(unknown("broker", name, None));
    }
    if inert::PLUGIN_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        return Ok(&inert::PLUGIN_SETTING);
    }
    let Some((listener, rest)) = split_listener_prefix(name) else {
        let counterpart = topic::ALL.iter().find(|setting| setting.name == name);
        let counterpart = counterpart.and_then(|setting| setting.synonyms.first()).map(|s| s.name);
        let suggestion = counterpart.or_else(|| closest(name, broker_settings()));
        return Err(unknown("broker", name, suggestion.map(str::to_owned)));
    };
    // A SASL mechanism may follow the listener, as in `listener.name.x.plain.sasl.jaas.config`.
    let with_mechanism = (rest.split_once('.'))
        .filter(|(_, base)| base.starts_with("sasl.") || *base == "connections.max.reauth.ms");
    if let Some((mechanism, base)) = with_mechanism
        && !MECHANISMS.iter().any(|it| it.eq_ignore_ascii_case(mechanism))
    {
        let meant = MECHANISMS.iter().min_by_key(|it| strsim::levenshtein(it, mechanism));
        let suggestion = meant.map(|it| format!("listener.name.{listener}.{it}.{base}"));
        return Err(unknown("broker", name, suggestion));
    }
    let after_mechanism = with_mechanism.map(|(_, base)| base);
    if let Some(setting) = broker_setting(rest).or_else(|| broker_setting(after_mechanism?)) {
        // A guard refuses what would be unsafe to ignore, for one listener as for all.
        let is_own = setting.per_listener || setting.inert.is_some();
        return Ok(if is_own { setting } else { &inert::LISTENER_SETTING });
    }
    let base = after_mechanism.unwrap_or(rest);
    let mechanism = rest.strip_suffix(base).unwrap_or_default();
    let suggestion = closest(base, broker_settings());
    Err(unknown(
        "broker",
        name,
        suggestion.map(|s| format!("listener.name.{listener}.{mechanism}{s}")),
    ))
}

/// The listener that a setting is for, if it is for one.
pub fn listener_of(name: &str) -> Option<&str> {
    split_listener_prefix(name).map(|(listener, _)| listener)
}

fn split_listener_prefix(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("listener.name.")?.split_once('.')
}

fn unknown(resource: &'static str, name: &str, suggestion: Option<String>) -> SettingError {
    // A line of a key whose continuation mark is missing is read as a name.
    let may_be_secret = name.len() >= 32 && !name.contains('.');
    let name = if may_be_secret { "(a long name with no dot)".to_owned() } else { excerpt(name) };
    SettingError::Unknown { resource, name, suggestion }
}

/// The nearest name, if at most a third of it differs. Of equals, one that has an effect wins.
fn closest<'a>(name: &str, settings: impl Iterator<Item = &'a Setting>) -> Option<&'static str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_ascii_lowercase().replace(['_', '-'], ".");
    settings
        .map(|s| (strsim::osa_distance(&name, s.name), s.inert.is_some(), s.name))
        .filter(|(distance, _, candidate)| distance * 3 <= candidate.len())
        .min()
        .map(|(_, _, candidate)| candidate)
}
