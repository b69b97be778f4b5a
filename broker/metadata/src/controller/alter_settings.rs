//! Changes the overrides of topics, of groups, of single brokers, and of all brokers.

use klamm_wire::messages::validate_settings::resource_type::{BROKER, GROUP, TOPIC};
use klamm_wire::messages::{alter_configs, incremental_alter_configs};
use klamm_wire::{ErrorCode, NodeId, TopicId};

use super::draft::Draft;
use super::limits::{
    MAX_CONFIGURED_GROUP_ID_BYTES, MAX_CONFIGURED_GROUPS, MAX_SETTING_BYTES_PER_REQUEST,
};
use super::policy::Policy;
use super::refusal::{Refusal, code_and_message, repeated};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::record::{
    BrokerSettingRecord, ClusterSettingRecord, GroupSettingRecord, TopicSettingRecord,
};
use crate::settings::{
    Layers, Operation, Scope, apply_operation, check_group_overrides, conflicts, why_no_settings,
};
use crate::{Image, Overrides, Record, topic_name};

const SET_OPERATION: i8 = 0;

/// What either request asks of one resource.
struct Edit<'a> {
    resource_type: i8,
    resource_name: &'a str,
    /// Name, operation and value.
    steps: Vec<(&'a str, i8, Option<&'a str>)>,
    /// Overrides that no step names are removed.
    replaces_all: bool,
}

impl ControllerRequest for alter_configs::AlterConfigsRequest {
    fn decide(
        &self,
        controller: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<alter_configs::AlterConfigsResponse> {
        let edits = self.resources.iter().map(|resource| Edit {
            resource_type: resource.resource_type,
            resource_name: &resource.resource_name,
            steps: (resource.configs.iter())
                .map(|config| (config.name.as_str(), SET_OPERATION, config.value.as_deref()))
                .collect(),
            replaces_all: true,
        });
        let (draft, outcomes) = alter(&controller.policy, image, &edits.collect::<Vec<_>>());
        let responses = self.resources.iter().zip(outcomes).map(|(resource, (code, message))| {
            alter_configs::AlterConfigsResourceResponse {
                error_code: code,
                error_message: message,
                resource_type: resource.resource_type,
                resource_name: resource.resource_name.clone(),
            }
        });
        let reply = Self::Response { throttle_time_ms: 0, responses: responses.collect() };
        draft.decide_unless(self.validate_only, reply)
    }
}

impl ControllerRequest for incremental_alter_configs::IncrementalAlterConfigsRequest {
    fn decide(
        &self,
        controller: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<incremental_alter_configs::IncrementalAlterConfigsResponse> {
        let edits = self.resources.iter().map(|resource| Edit {
            resource_type: resource.resource_type,
            resource_name: &resource.resource_name,
            steps: (resource.configs.iter())
                .map(|c| (c.name.as_str(), c.config_operation, c.value.as_deref()))
                .collect(),
            replaces_all: false,
        });
        let (draft, outcomes) = alter(&controller.policy, image, &edits.collect::<Vec<_>>());
        let responses = self.resources.iter().zip(outcomes).map(|(resource, (code, message))| {
            incremental_alter_configs::AlterConfigsResourceResponse {
                error_code: code,
                error_message: message,
                resource_type: resource.resource_type,
                resource_name: resource.resource_name.clone(),
            }
        });
        let reply = Self::Response { throttle_time_ms: 0, responses: responses.collect() };
        draft.decide_unless(self.validate_only, reply)
    }
}

/// Each resource changes wholly or not at all.
fn alter(
    policy: &Policy,
    image: &Image,
    edits: &[Edit],
) -> (Draft, Vec<(ErrorCode, Option<String>)>) {
    let steps = edits.iter().flat_map(|edit| &edit.steps);
    let within_limits = Refusal::unless_few_settings(steps.map(|(name, _, value)| (*name, *value)));
    let duplicates = repeated(edits.iter().map(|edit| (edit.resource_type, edit.resource_name)));

    let mut draft = Draft::new(image);
    let mut written_bytes = 0;
    let mut apply = |edit: &Edit| {
        within_limits.clone()?;
        if duplicates.contains(&(edit.resource_type, edit.resource_name)) {
            return Err(Refusal::invalid_request(
                "The request names this resource more than once.",
            ));
        }
        let (owner, before) = Owner::find(draft.image(), edit)?;
        let after = edited(owner.scope(), before, edit)?;
        owner.check(policy, draft.image(), &after)?;
        let changes = differences(before, after);
        // A short append rewrites a whole list, so the size of the request is no bound on this.
        let bytes =
            changes.iter().map(|(name, value)| name.len() + value.as_deref().map_or(0, str::len));
        let bytes = written_bytes + bytes.sum::<usize>();
        Refusal::unless_within(bytes, MAX_SETTING_BYTES_PER_REQUEST, "bytes of settings")?;
        written_bytes = bytes;
        for (name, value) in changes {
            draft.push(owner.record(name, value));
        }
        Ok(())
    };
    let outcomes = edits.iter().map(|edit| code_and_message(apply(edit))).collect();
    if !draft.is_empty() {
        draft.review_settings(policy, image);
    }
    (draft, outcomes)
}

fn edited(scope: Scope, before: &Overrides, edit: &Edit) -> Result<Overrides, Refusal> {
    if let Some(name) = repeated(edit.steps.iter().map(|(name, ..)| name)).first() {
        return Err(Refusal::invalid_request(format!("The request names {name} more than once.")));
    }
    let mut after = if edit.replaces_all { Overrides::new() } else { before.clone() };
    for &(name, operation, value) in &edit.steps {
        apply_operation(&mut after, scope, name, Operation::try_from(operation)?, value)?;
    }
    Ok(after)
}

fn differences(before: &Overrides, after: Overrides) -> Vec<(String, Option<String>)> {
    let removed = before.keys().filter(|name| !after.contains_key(*name));
    let mut changes: Vec<_> = removed.map(|name| (name.clone(), None)).collect();
    let set = after.into_iter().filter(|(name, value)| before.get(name) != Some(value));
    changes.extend(set.map(|(name, value)| (name, Some(value))));
    changes
}

#[derive(Clone, Copy)]
enum Owner<'a> {
    Group(&'a str),
    Topic(TopicId),
    Broker(NodeId),
    Cluster,
}

impl<'a> Owner<'a> {
    fn find<'i>(image: &'i Image, edit: &Edit<'a>) -> Result<(Self, &'i Overrides), Refusal> {
        static NONE: Overrides = Overrides::new();
        let name = edit.resource_name;
        match edit.resource_type {
            TOPIC => {
                topic_name::validate(name).map_err(|e| Refusal::invalid_request(e.to_string()))?;
                let topic = image.topic_named(name).ok_or_else(|| Refusal::unknown_topic(name))?;
                Ok((Self::Topic(topic.id), &topic.overrides))
            }
            BROKER if name.is_empty() => Ok((Self::Cluster, image.cluster_overrides())),
            BROKER => {
                let node = name.parse().map_err(|_| {
                    Refusal::invalid_request(format!(
                        "'{name}' is not a node id. Give one, or an empty name for all brokers."
                    ))
                })?;
                if image.broker(node).is_none() {
                    let message = format!("No broker with node.id={node} is registered.");
                    return Err(Refusal::new(ErrorCode::BROKER_ID_NOT_REGISTERED, message));
                }
                Ok((Self::Broker(node), image.broker_overrides(node)))
            }
            GROUP if (1..=MAX_CONFIGURED_GROUP_ID_BYTES).contains(&name.len()) => {
                Ok((Self::Group(name), image.group_overrides(name).unwrap_or(&NONE)))
            }
            GROUP => Err(Refusal::invalid_request(format!(
                "Only a group whose id has 1 to {MAX_CONFIGURED_GROUP_ID_BYTES} bytes can have settings."
            ))),
            other => Err(Refusal::invalid_request(why_no_settings(other))),
        }
    }

    /// What no single value shows: whether `after` fits the rest of the cluster's settings.
    fn check(self, policy: &Policy, image: &Image, after: &Overrides) -> Result<(), Refusal> {
        let layers = policy.cluster_layers(image);
        let layers = match self {
            Self::Topic(_) => return Ok(()),
            Self::Group(group) => {
                let is_new = !after.is_empty() && image.group_overrides(group).is_none();
                if is_new && image.configured_groups().len() >= MAX_CONFIGURED_GROUPS {
                    let message = format!(
                        "{MAX_CONFIGURED_GROUPS} groups have settings, which is the limit. \
                         Delete the settings of groups that are gone."
                    );
                    return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message));
                }
                return Ok(check_group_overrides(&layers, after)?);
            }
            Self::Broker(_) => Layers { broker: after, ..layers },
            Self::Cluster => Layers { cluster: after, ..layers },
        };
        let is_set = |name: &&str| after.contains_key(*name);
        let conflict = conflicts(&layers).into_iter().find(|it| it.names.iter().any(is_set));
        conflict.map_or(Ok(()), |it| Err(Refusal::new(ErrorCode::INVALID_CONFIG, it.message)))
    }

    fn scope(self) -> Scope {
        match self {
            Self::Group(_) => Scope::Group,
            Self::Topic(_) => Scope::Topic,
            Self::Broker(_) => Scope::Broker,
            Self::Cluster => Scope::Cluster,
        }
    }

    fn record(self, name: String, value: Option<String>) -> Record {
        match self {
            Self::Topic(topic) => TopicSettingRecord { topic, name, value }.into(),
            Self::Broker(node) => BrokerSettingRecord { node, name, value }.into(),
            Self::Group(group) => {
                GroupSettingRecord { group: group.to_owned(), name, value }.into()
            }
            Self::Cluster => ClusterSettingRecord { name, value }.into(),
        }
    }
}
