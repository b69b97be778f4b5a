//! Reading, changing and checking settings.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult,
};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use klamm_wire::messages::validate_settings::{
    Setting, ValidateSettingsRequest, resource_type, verdict,
};
use klamm_wire::{NodeId, Request};
use tokio::time::Instant;

use super::topics::unless_missing;
use crate::cluster::Topics;
use crate::error::Answer;
use crate::retry::after;
use crate::{Admin, Error, Result};

/// How long a broker gets to hear of a new topic before "no such topic" is believed.
const PROPAGATION_GRACE: Duration = Duration::from_secs(1);

/// Something that has settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfigResource {
    Topic(String),
    Broker(NodeId),
    /// The dynamic settings that apply to every broker.
    ClusterDefaults,
    Group(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigEntry {
    pub name: String,
    /// `None` if it is unset or sensitive.
    pub value: Option<String>,
    pub source: ConfigSource,
    pub read_only: bool,
    pub sensitive: bool,
}

/// Where a setting's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigSource {
    /// Set on the topic.
    Topic,
    /// Set on the group.
    Group,
    /// Set on one broker at run time.
    Broker,
    /// Set for every broker at run time.
    ClusterDefault,
    /// Set when the broker started.
    File,
    Default,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfigChange {
    Set {
        name: String,
        value: String,
    },
    Delete {
        name: String,
    },
    /// Adds to a list.
    Append {
        name: String,
        value: String,
    },
    /// Removes from a list.
    Subtract {
        name: String,
        value: String,
    },
}

/// The kind of settings to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingScope {
    Topic,
    Broker,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingVerdict {
    pub name: String,
    pub verdict: Verdict,
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It can change while the broker runs.
    Dynamic,
    NeedsRestart,
    /// It is accepted, and does nothing.
    NoEffect,
    Invalid,
}

impl Admin {
    /// Every setting of `resource`, in the order of their names.
    pub async fn describe_configs(&self, resource: &ConfigResource) -> Result<Vec<ConfigEntry>> {
        let (resource_type, resource_name) = resource.to_wire();
        let wanted =
            DescribeConfigsResource { resource_type, resource_name, configuration_keys: None };
        let request = &DescribeConfigsRequest { resources: vec![wanted], ..Default::default() };
        let grace = after(PROPAGATION_GRACE);
        let attempt = |deadline| async move {
            let answer = self.call_about(resource, request, deadline).await?;
            let result = answer.only(&answer.body.results)?;
            let entries = answer
                .check(resource, result.error_code, result.error_message.as_deref())
                .map(|()| result.configs.iter().map(ConfigEntry::from_wire).collect::<Vec<_>>());
            if Instant::now() < grace { entries.map(Ok) } else { unless_missing(entries) }
        };
        let mut entries = self.cluster.retry(attempt).await??;
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Applies all of `changes` or none, and leaves other settings alone.
    pub async fn alter_configs(
        &self,
        resource: &ConfigResource,
        changes: &[ConfigChange],
    ) -> Result<()> {
        let (resource_type, resource_name) = resource.to_wire();
        let configs = changes.iter().map(ConfigChange::to_wire).collect();
        let request = &IncrementalAlterConfigsRequest {
            resources: vec![AlterConfigsResource { resource_type, resource_name, configs }],
            validate_only: false,
        };
        let attempt = |deadline| async move {
            // Any broker passes it on, so one that is down can be given settings too.
            let answer = match self.call_about(resource, request, deadline).await {
                Err(Error::Unavailable(_)) => self.cluster.call_any(request, deadline).await?,
                answer => answer?,
            };
            let result = answer.only(&answer.body.responses)?;
            unless_missing(answer.check(
                resource,
                result.error_code,
                result.error_message.as_deref(),
            ))
        };
        self.cluster.retry(attempt).await?
    }

    /// Asks what each setting would do, and changes nothing. Only Klamm serves this: see
    /// [`Error::is_unsupported`].
    pub async fn validate_settings(
        &self,
        scope: SettingScope,
        settings: &BTreeMap<String, String>,
    ) -> Result<Vec<SettingVerdict>> {
        let resource_type = match scope {
            SettingScope::Topic => resource_type::TOPIC,
            SettingScope::Broker => resource_type::BROKER,
        };
        let settings = settings
            .iter()
            .map(|(name, value)| Setting { name: name.clone(), value: value.clone() })
            .collect();
        let request = &ValidateSettingsRequest { resource_type, settings };
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            answer.check("the settings", answer.body.error_code, None)?;
            let verdicts = answer.body.results.iter().map(|result| {
                let verdict = match result.verdict {
                    verdict::DYNAMIC => Verdict::Dynamic,
                    verdict::NEEDS_RESTART => Verdict::NeedsRestart,
                    verdict::NO_EFFECT => Verdict::NoEffect,
                    verdict::INVALID => Verdict::Invalid,
                    other => return Err(answer.unusable(format_args!("unknown verdict {other}"))),
                };
                Ok(SettingVerdict {
                    name: result.name.clone(),
                    verdict,
                    message: result.message.clone(),
                })
            });
            verdicts.collect()
        };
        self.cluster.retry(attempt).await
    }

    /// Only a broker itself knows the settings that it started with.
    async fn call_about<R: Request + Sync>(
        &self,
        resource: &ConfigResource,
        request: &R,
        deadline: Instant,
    ) -> Result<Answer<R::Response>> {
        let ConfigResource::Broker(id) = resource else {
            return self.cluster.call_any(request, deadline).await;
        };
        let metadata = self.cluster.metadata(Topics::Named(&[]), deadline).await?;
        let address = metadata.brokers.get(id);
        let address =
            address.ok_or_else(|| Error::Unavailable(format!("broker {id} is not live")))?;
        self.cluster.call(address, request, deadline).await
    }
}

impl ConfigResource {
    fn to_wire(&self) -> (i8, String) {
        match self {
            Self::Topic(name) => (resource_type::TOPIC, name.clone()),
            Self::Broker(id) => (resource_type::BROKER, id.0.to_string()),
            Self::ClusterDefaults => (resource_type::BROKER, String::new()),
            Self::Group(name) => (resource_type::GROUP, name.clone()),
        }
    }
}

impl fmt::Display for ConfigResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "the settings of topic {name}"),
            Self::Broker(id) => write!(f, "the settings of broker {id}"),
            Self::ClusterDefaults => f.write_str("the cluster's default settings"),
            Self::Group(name) => write!(f, "the settings of group {name}"),
        }
    }
}

impl ConfigEntry {
    fn from_wire(config: &DescribeConfigsResourceResult) -> Self {
        Self {
            name: config.name.clone(),
            value: config.value.clone(),
            source: ConfigSource::from_wire(config.config_source),
            read_only: config.read_only,
            sensitive: config.is_sensitive,
        }
    }
}

impl ConfigSource {
    fn from_wire(source: i8) -> Self {
        match source {
            1 => Self::Topic,
            2 => Self::Broker,
            3 => Self::ClusterDefault,
            4 => Self::File,
            5 => Self::Default,
            8 => Self::Group,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for ConfigSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Topic => "topic",
            Self::Group => "group",
            Self::Broker => "broker",
            Self::ClusterDefault => "cluster",
            Self::File => "file",
            Self::Default => "default",
            Self::Unknown => "unknown",
        })
    }
}

impl ConfigChange {
    fn to_wire(&self) -> AlterableConfig {
        let (config_operation, name, value) = match self {
            Self::Set { name, value } => (0, name, Some(value)),
            Self::Delete { name } => (1, name, None),
            Self::Append { name, value } => (2, name, Some(value)),
            Self::Subtract { name, value } => (3, name, Some(value)),
        };
        AlterableConfig { name: name.clone(), config_operation, value: value.cloned() }
    }
}
