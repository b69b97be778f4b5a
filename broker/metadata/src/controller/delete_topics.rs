//! Deletes topics, by name or by id.

use klamm_wire::messages::delete_topics::{
    DeletableTopicResult, DeleteTopicsRequest, DeleteTopicsResponse,
};
use klamm_wire::{ErrorCode, TopicId};

use super::draft::Draft;
use super::limits::MAX_CHANGES_PER_REQUEST;
use super::refusal::{Refusal, code_and_message, repeated};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::record::RemoveTopicRecord;
use crate::{Image, Topic};

const FIRST_VERSION_WITH_DELETION_DISABLED: i16 = 3;

/// A name, an id, or by mistake both or neither.
type Target<'a> = (Option<&'a str>, TopicId);

impl ControllerRequest for DeleteTopicsRequest {
    fn decide(
        &self,
        controller: &mut Controller,
        image: &Image,
        context: &mut Context,
    ) -> Decision<DeleteTopicsResponse> {
        let by_name = self.topic_names.iter().map(|name| (Some(name.as_str()), TopicId::ZERO));
        let by_either = self.topics.iter().map(|topic| (topic.name.as_deref(), topic.topic_id));
        let targets: Vec<Target> = by_name.chain(by_either).collect();
        let allowed = check_enabled(controller, context.version).and(Refusal::unless_within(
            targets.len(),
            MAX_CHANGES_PER_REQUEST,
            "topics",
        ));

        // A topic may also be repeated as its name and its id.
        let identify = |target| match find(image, target) {
            Ok(topic) => (Some(topic.name.as_str()), topic.id),
            Err(_) => target,
        };
        let duplicates = repeated(targets.iter().map(|target| identify(*target)));
        let mut unreported = repeated(targets.iter().copied());
        let listed_twice = unreported.clone();

        let mut draft = Draft::new(image);
        let mut responses = Vec::new();
        for &target in &targets {
            if listed_twice.contains(&target) && !unreported.remove(&target) {
                continue;
            }
            let found = if duplicates.contains(&identify(target)) {
                Err(Refusal::invalid_request("The request names this topic more than once."))
            } else {
                find(image, target)
            };
            let (mut name, mut topic_id) = target;
            let outcome = allowed.clone().and(found).map(|topic| {
                draft.push(RemoveTopicRecord { id: topic.id });
                (name, topic_id) = (Some(topic.name.as_str()), topic.id);
            });
            let (error_code, error_message) = code_and_message(outcome);
            let name = name.map(str::to_owned);
            responses.push(DeletableTopicResult { name, topic_id, error_code, error_message });
        }
        draft.decide(DeleteTopicsResponse { throttle_time_ms: 0, responses })
    }
}

fn check_enabled(controller: &Controller, version: i16) -> Result<(), Refusal> {
    if controller.policy.may_delete_topics {
        return Ok(());
    }
    let code = if version < FIRST_VERSION_WITH_DELETION_DISABLED {
        ErrorCode::INVALID_REQUEST
    } else {
        ErrorCode::TOPIC_DELETION_DISABLED
    };
    Err(Refusal::new(code, "Topic deletion is off. Set delete.topic.enable=true on the brokers."))
}

fn find<'a>(image: &'a Image, target: Target) -> Result<&'a Topic, Refusal> {
    match target {
        (None, TopicId::ZERO) => Err(Refusal::invalid_request("Give the topic's name or its id.")),
        (Some(name), TopicId::ZERO) => {
            image.topic_named(name).ok_or_else(|| Refusal::unknown_topic(name))
        }
        (None, id) => image.topic(id).ok_or_else(|| {
            Refusal::new(ErrorCode::UNKNOWN_TOPIC_ID, format!("No topic has the id {id}."))
        }),
        (Some(_), _) => Err(Refusal::invalid_request("Give the topic's name or its id, not both.")),
    }
}
