//! Settings as `DescribeConfigs` and `CreateTopics` list them.

use super::catalogue::{broker_setting, broker_settings, find_broker_setting};
use super::definition::{Setting, Unit};
use super::layers::{Candidate, Layers, Source, SourcedValue};
use super::value::{Value, ValueType};
use super::{group, topic};
use crate::Overrides;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub name: String,
    /// The value in force; `None` if there is none or if it is `sensitive`.
    pub value: Option<String>,
    pub source: Source,
    pub value_type: ValueType,
    pub read_only: bool,
    pub sensitive: bool,
    /// Every value that is set under this name or a synonym, the strongest first.
    pub synonyms: Vec<SourcedValue>,
    pub documentation: String,
}

/// Every topic setting, in the order of their names.
pub fn describe_topic(layers: &Layers) -> Vec<Description> {
    let describe = |setting| Description {
        read_only: false,
        ..description(setting, layers.topic_value(setting), &layers.topic_candidates(setting))
    };
    sorted(topic::ALL.iter().map(describe))
}

/// Every group setting, with the value that is in force within the broker's bounds.
pub fn describe_group(layers: &Layers, overrides: Option<&Overrides>) -> Vec<Description> {
    let describe = |it: &group::Bounded| {
        let own = overrides.and_then(|overrides| overrides.get(it.setting.name));
        let own = own.map(|text| Candidate::own(it.setting.name, text, Source::Group));
        let candidates: Vec<_> =
            own.into_iter().chain(layers.broker_candidates(&it.default)).collect();
        let source = candidates.first().map_or(Source::Default, |candidate| candidate.source);
        let in_force = Some((Value::Integer(it.in_force(layers, overrides)), source));
        Description { read_only: false, ..description(&it.setting, in_force, &candidates) }
    };
    group::ALL.iter().map(describe).collect()
}

/// The broker settings that have an effect or are a topic's default, and any other that is set.
pub fn describe_broker(layers: &Layers) -> Vec<Description> {
    let is_typed = |setting: &&Setting| setting.kind.value_type() != ValueType::Unknown;
    let typed = broker_settings().filter(is_typed).map(|setting| {
        description(setting, layers.broker_value(setting), &layers.broker_candidates(setting))
    });
    let others = layers.file.iter().filter_map(|(name, text)| {
        let setting =
            find_broker_setting(name).ok().filter(|it| !is_typed(it) || it.name != name)?;
        Some(as_written(name, text, setting))
    });
    sorted(typed.chain(others))
}

/// Only the defaults that were set for the whole running cluster.
pub fn describe_cluster(cluster: &Overrides) -> Vec<Description> {
    let none = Overrides::new();
    let layers = Layers { cluster, ..Layers::of_file(&none) };
    let describe = |setting| {
        let mut candidates = layers.broker_candidates(setting);
        candidates.retain(|candidate| candidate.source == Source::Cluster);
        description(setting, layers.broker_value(setting), &candidates)
    };
    cluster.keys().filter_map(|name| broker_setting(name)).map(describe).collect()
}

fn description(
    setting: &Setting,
    in_force: Option<(Value, Source)>,
    candidates: &[Candidate],
) -> Description {
    // As in Kafka, a value of unknown type is withheld too: it may be a password.
    let sensitive = matches!(setting.kind.value_type(), ValueType::Password | ValueType::Unknown);
    let synonyms = candidates.iter().map(|candidate| SourcedValue {
        name: candidate.name.to_owned(),
        value: (!sensitive).then(|| candidate.text.to_owned()),
        source: candidate.source,
    });
    Description {
        name: setting.name.to_owned(),
        value: in_force.as_ref().filter(|_| !sensitive).map(|(value, _)| value.to_string()),
        source: in_force.map_or(Source::Default, |(_, source)| source),
        value_type: setting.kind.value_type(),
        read_only: !setting.dynamic,
        sensitive,
        synonyms: synonyms.collect(),
        documentation: documentation(setting),
    }
}

/// A setting of the file that has no type, or a name that is made from a pattern.
fn as_written(name: &str, text: &str, setting: &Setting) -> Description {
    let in_force = setting.kind.parse(text).map(|value| (value, Source::File));
    let described = description(setting, in_force, &[]);
    let own = SourcedValue {
        name: name.to_owned(),
        value: described.value.clone(),
        source: Source::File,
    };
    Description { name: name.to_owned(), synonyms: vec![own], ..described }
}

fn documentation(setting: &Setting) -> String {
    let mut synonyms = topic::ALL.iter().flat_map(|topic| topic.synonyms);
    let unit = match synonyms.find(|synonym| synonym.name == setting.name).map(|s| s.unit) {
        Some(Unit::Minutes) => " In minutes.",
        Some(Unit::Hours(_)) => " In hours.",
        _ => "",
    };
    let inert = setting.inert.map(|reason| format!(" Has no effect: {reason}."));
    format!("{}{unit}{}", setting.documentation, inert.unwrap_or_default()).trim().to_owned()
}

fn sorted(descriptions: impl Iterator<Item = Description>) -> Vec<Description> {
    let mut descriptions: Vec<_> = descriptions.collect();
    descriptions.sort_by(|a, b| a.name.cmp(&b.name));
    descriptions
}
