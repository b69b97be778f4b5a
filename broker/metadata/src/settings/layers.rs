//! Where a setting can be set, and which place wins.

use klamm_wire::NodeId;

use super::catalogue::broker_setting;
use super::definition::{Setting, Unit};
use super::topic::MIN_INSYNC_REPLICAS;
use super::value::Value;
use crate::{Image, Overrides};

/// The places that hold settings, the strongest first.
#[derive(Clone, Copy, Debug)]
pub struct Layers<'a> {
    pub topic: Option<&'a Overrides>,
    pub broker: &'a Overrides,
    pub cluster: &'a Overrides,
    /// What the broker was started with: its file, environment and command line.
    pub file: &'a Overrides,
}

/// Where a value comes from, numbered as in `DescribeConfigs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Source {
    Topic = 1,
    Broker = 2,
    Cluster = 3,
    File = 4,
    Default = 5,
    Group = 8,
}

/// Where a broker setting can come from, the strongest first.
const BROKER_SOURCES: [Source; 4] =
    [Source::Broker, Source::Cluster, Source::File, Source::Default];

/// A value as it was written, under the name and in the place where it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourcedValue {
    pub name: String,
    /// `None` where the value may be a secret.
    pub value: Option<String>,
    pub source: Source,
}

/// One value that a setting would take if no stronger one were there.
pub(super) struct Candidate<'a> {
    pub(super) name: &'static str,
    pub(super) text: &'a str,
    pub(super) source: Source,
    unit: Unit,
}

impl<'a> Candidate<'a> {
    /// A topic's or a group's own value.
    pub(super) fn own(name: &'static str, text: &'a str, source: Source) -> Self {
        Self { name, text, source, unit: Unit::Same }
    }
}

impl<'a> Layers<'a> {
    /// Only what a broker was started with.
    pub fn of_file(file: &'a Overrides) -> Self {
        static NONE: Overrides = Overrides::new();
        Self { topic: None, broker: &NONE, cluster: &NONE, file }
    }

    /// What applies on the broker `node`, which was started with `file`.
    pub fn of_broker(image: &'a Image, node: NodeId, file: &'a Overrides) -> Self {
        let (broker, cluster) = (image.broker_overrides(node), image.cluster_overrides());
        Self { topic: None, broker, cluster, file }
    }

    /// The values that are set for a topic setting or its synonyms, the strongest first.
    pub(super) fn topic_candidates(&self, setting: &Setting) -> Vec<Candidate<'a>> {
        let own = self.topic.and_then(|topic| topic.get(setting.name));
        let own = own.map(|text| Candidate::own(setting.name, text, Source::Topic));
        let synonyms: Vec<_> = setting.synonyms.iter().map(|s| (s.name, s.unit)).collect();
        own.into_iter().chain(self.candidates(&synonyms)).collect()
    }

    /// The same for a broker setting. Weaker synonyms count only behind a value of its own.
    pub(super) fn broker_candidates(&self, setting: &Setting) -> Vec<Candidate<'a>> {
        let synonyms = setting.synonyms.iter().map(|synonym| (synonym.name, synonym.unit));
        let names: Vec<_> = [(setting.name, Unit::Same)].into_iter().chain(synonyms).collect();
        self.candidates(&names).into_iter().skip_while(|c| c.name != setting.name).collect()
    }

    fn candidates(&self, names: &[(&'static str, Unit)]) -> Vec<Candidate<'a>> {
        let mut found = Vec::new();
        for source in BROKER_SOURCES {
            for &(name, unit) in names {
                let text = self.broker_text(source, name);
                found.extend(text.map(|text| Candidate { name, text, source, unit }));
            }
        }
        found
    }

    fn broker_text(&self, source: Source, name: &str) -> Option<&'a str> {
        let layer = match source {
            Source::Broker if name != MIN_INSYNC_REPLICAS.name => self.broker,
            Source::Cluster => self.cluster,
            Source::File => self.file,
            Source::Default => return broker_setting(name)?.default,
            Source::Topic | Source::Group | Source::Broker => return None,
        };
        layer.get(name).map(String::as_str)
    }

    /// The value in force for a topic. One that does not parse, as a newer version might have
    /// stored, is passed over.
    pub(super) fn topic_value(&self, setting: &Setting) -> Option<(Value<'a>, Source)> {
        let parse = |candidate: &Candidate<'a>| {
            let kind = match candidate.source {
                Source::Topic => setting.kind,
                _ => broker_setting(candidate.name)?.kind,
            };
            Some((candidate.unit.convert(kind.parse(candidate.text)?), candidate.source))
        };
        let default = || Some((setting.kind.parse(setting.default?)?, Source::Default));
        self.topic_candidates(setting).iter().find_map(parse).or_else(default)
    }

    pub(super) fn broker_value(&self, setting: &Setting) -> Option<(Value<'a>, Source)> {
        BROKER_SOURCES.into_iter().find_map(|source| {
            Some((setting.kind.parse(self.broker_text(source, setting.name)?)?, source))
        })
    }

    /// The value in force of a numeric broker setting; `None` if it has neither that nor a default.
    pub fn integer(&self, setting: &Setting) -> Option<i64> {
        match self.broker_value(setting) {
            Some((Value::Integer(value), _)) => Some(value),
            _ => None,
        }
    }

    pub fn boolean(&self, setting: &Setting) -> bool {
        matches!(self.broker_value(setting), Some((Value::Boolean(true), _)))
    }

    /// Empty text counts as unset, since that is all that a variable can say.
    pub fn text(&self, setting: &Setting) -> Option<&'a str> {
        match self.broker_value(setting) {
            Some((Value::Text(text), _)) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    pub fn list(&self, setting: &Setting) -> Vec<&'a str> {
        match self.broker_value(setting) {
            Some((Value::List(items), _)) => items,
            _ => Vec::new(),
        }
    }
}
