//! Creates topics.

use std::collections::BTreeMap;

use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfigs, CreatableTopicResult, CreateTopicsRequest,
    CreateTopicsResponse,
};
use klamm_wire::{ErrorCode, TopicId, Uuid};

use super::draft::Draft;
use super::limits::MAX_PARTITIONS_PER_REQUEST;
use super::new_partitions::{Assigner, Assignment, add_partitions};
use super::policy::Policy;
use super::refusal::{Refusal, repeated};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::record::{TopicRecord, TopicSettingRecord};
use crate::settings::{describe_topic, validate_topic_setting};
use crate::topic_name::{self, METADATA_TOPIC, collision_key};
use crate::{Image, Overrides};

impl ControllerRequest for CreateTopicsRequest {
    fn decide(
        &self,
        controller: &mut Controller,
        image: &Image,
        context: &mut Context,
    ) -> Decision<CreateTopicsResponse> {
        let within_limits = check_size(self, &controller.policy);
        let duplicates = repeated(self.topics.iter().map(|wanted| &wanted.name));
        let mut unreported = duplicates.clone();
        let mut creator = Creator::new(&controller.policy, image);
        let mut topics = Vec::new();
        for wanted in &self.topics {
            let outcome = if !duplicates.contains(&wanted.name) {
                within_limits.clone().and_then(|()| creator.create(wanted, context))
            } else if unreported.remove(&wanted.name) {
                Err(Refusal::invalid_request("The request names this topic more than once."))
            } else {
                continue;
            };
            topics.push(outcome.unwrap_or_else(|refusal| CreatableTopicResult {
                name: wanted.name.clone(),
                error_code: refusal.code,
                error_message: Some(refusal.message),
                ..CreatableTopicResult::default()
            }));
        }
        let reply = CreateTopicsResponse { throttle_time_ms: 0, topics };
        creator.draft.decide_unless(self.validate_only, reply)
    }
}

fn check_size(request: &CreateTopicsRequest, policy: &Policy) -> Result<(), Refusal> {
    let partitions = request.topics.iter().map(|wanted| match wanted.assignments.len() {
        0 => count_or_default(wanted.num_partitions, policy.default_partitions).unwrap_or(0),
        assigned => assigned,
    });
    let partitions = partitions.fold(0, usize::saturating_add);
    Refusal::unless_within(partitions, MAX_PARTITIONS_PER_REQUEST, "new partitions")?;
    let settings = request.topics.iter().flat_map(|wanted| &wanted.configs);
    Refusal::unless_few_settings(settings.map(|s| (s.name.as_str(), s.value.as_deref())))
}

/// -1 asks for the default, and any other count must be positive.
fn count_or_default(count: i32, default: usize) -> Option<usize> {
    if count == -1 { Some(default) } else { usize::try_from(count).ok().filter(|n| *n > 0) }
}

struct Creator<'a> {
    policy: &'a Policy,
    draft: Draft,
    assigner: Assigner<'a>,
    names_by_collision_key: BTreeMap<String, &'a str>,
}

impl<'a> Creator<'a> {
    fn new(policy: &'a Policy, image: &'a Image) -> Self {
        let names = image.topics().map(|topic| topic.name.as_str());
        let may_collide = names.filter(|name| name.contains(['.', '_']));
        Self {
            policy,
            draft: Draft::new(image),
            assigner: Assigner::new(image),
            names_by_collision_key: may_collide.map(|name| (collision_key(name), name)).collect(),
        }
    }

    fn create(
        &mut self,
        wanted: &'a CreatableTopic,
        context: &mut Context,
    ) -> Result<CreatableTopicResult, Refusal> {
        self.check_name(&wanted.name)?;
        let overrides = overrides(wanted)?;
        let id = self.new_id(context)?;
        let assignment =
            if wanted.assignments.is_empty() { self.place(wanted)? } else { self.accept(wanted)? };

        let settings = describe_topic(&self.policy.layers(self.draft.image(), &overrides));
        let configs = settings.into_iter().map(|setting| CreatableTopicConfigs {
            name: setting.name,
            value: setting.value,
            read_only: setting.read_only,
            config_source: setting.source as i8,
            is_sensitive: setting.sensitive,
        });
        let factor = assignment.first().map_or(0, Vec::len);
        let result = CreatableTopicResult {
            name: wanted.name.clone(),
            topic_id: id,
            error_code: ErrorCode::NONE,
            error_message: None,
            topic_config_error_code: ErrorCode::NONE,
            num_partitions: i32::try_from(assignment.len()).unwrap_or(i32::MAX),
            replication_factor: i16::try_from(factor).unwrap_or(i16::MAX),
            configs: Some(configs.collect()),
        };

        self.names_by_collision_key.insert(collision_key(&wanted.name), &wanted.name);
        self.draft.push(TopicRecord { id, name: wanted.name.clone() });
        for (name, value) in overrides {
            self.draft.push(TopicSettingRecord { topic: id, name, value: Some(value) });
        }
        add_partitions(&mut self.draft, id, assignment);
        Ok(result)
    }

    fn check_name(&self, name: &str) -> Result<(), Refusal> {
        let invalid = |message| Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message);
        topic_name::validate(name).map_err(|error| invalid(error.to_string()))?;
        if name == METADATA_TOPIC {
            Err(Refusal::invalid_request(format!("The name '{name}' is reserved. Pick another.")))
        } else if self.draft.image().topic_named(name).is_some() {
            let message = format!("Topic '{name}' already exists.");
            Err(Refusal::new(ErrorCode::TOPIC_ALREADY_EXISTS, message))
        } else if let Some(other) = self.names_by_collision_key.get(&collision_key(name)) {
            Err(invalid(format!(
                "Topic '{name}' collides with the topic '{other}', since metric names do not tell \
                 '.' from '_'. Pick another name."
            )))
        } else {
            Ok(())
        }
    }

    fn new_id(&self, context: &mut Context) -> Result<TopicId, Refusal> {
        let mut bytes = [0; 16];
        context.random.fill_bytes(&mut bytes);
        let id = TopicId(Uuid::from_random(bytes));
        match self.draft.image().topic(id) {
            None => Ok(id),
            Some(_) => Err(Refusal::new(
                ErrorCode::UNKNOWN_SERVER_ERROR,
                "The random id for the topic is taken. Try again.",
            )),
        }
    }

    fn place(&mut self, wanted: &CreatableTopic) -> Result<Assignment, Refusal> {
        let refuse = |code, what| {
            Refusal::new(code, format!("The {what} must be at least 1, or -1 for the default."))
        };
        let default_factor = self.policy.default_factor(self.draft.image());
        let factor = count_or_default(wanted.replication_factor.into(), default_factor)
            .ok_or_else(|| refuse(ErrorCode::INVALID_REPLICATION_FACTOR, "replication factor"))?;
        let count = count_or_default(wanted.num_partitions, self.policy.default_partitions)
            .ok_or_else(|| refuse(ErrorCode::INVALID_PARTITIONS, "number of partitions"))?;
        self.assigner.place(count, factor, &[])
    }

    fn accept(&mut self, wanted: &CreatableTopic) -> Result<Assignment, Refusal> {
        if wanted.replication_factor != -1 || wanted.num_partitions != -1 {
            return Err(Refusal::invalid_request(
                "With an assignment, set the partition count and the replication factor to -1.",
            ));
        }
        let mut given: Vec<_> = wanted.assignments.iter().collect();
        given.sort_by_key(|partition| partition.partition_index);
        if (0..).zip(&given).any(|(index, partition)| partition.partition_index != index) {
            return Err(Refusal::new(
                ErrorCode::INVALID_REPLICA_ASSIGNMENT,
                "Assign each partition once, numbered from 0 with no gaps.",
            ));
        }
        let assignment: Assignment = given.iter().map(|given| given.broker_ids.clone()).collect();
        let factor = assignment.first().map_or(0, Vec::len);
        self.assigner.accept(assignment, 0, factor)
    }
}

fn overrides(wanted: &CreatableTopic) -> Result<Overrides, Refusal> {
    let mut overrides = Overrides::new();
    for setting in &wanted.configs {
        let Some(value) = &setting.value else {
            let message = format!("Give {} a value, or leave it out.", setting.name);
            return Err(Refusal::new(ErrorCode::INVALID_CONFIG, message));
        };
        validate_topic_setting(&setting.name, value)?;
        overrides.insert(setting.name.clone(), value.clone());
    }
    Ok(overrides)
}
