//! Adds partitions to topics.

use klamm_wire::ErrorCode;
use klamm_wire::messages::create_partitions::{
    CreatePartitionsRequest, CreatePartitionsResponse, CreatePartitionsTopic,
    CreatePartitionsTopicResult,
};

use super::draft::Draft;
use super::limits::MAX_PARTITIONS_PER_REQUEST;
use super::new_partitions::{Assigner, add_partitions};
use super::refusal::{Refusal, code_and_message, repeated};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::{Image, Topic};

impl ControllerRequest for CreatePartitionsRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<CreatePartitionsResponse> {
        let total = (self.topics.iter())
            .filter_map(|wanted| Some(added(wanted, image.topic_named(&wanted.name)?)))
            .fold(0, usize::saturating_add);
        let within_limit =
            Refusal::unless_within(total, MAX_PARTITIONS_PER_REQUEST, "new partitions");
        let duplicates = repeated(self.topics.iter().map(|wanted| &wanted.name));
        let mut unreported = duplicates.clone();

        let mut draft = Draft::new(image);
        let mut assigner = Assigner::new(image);
        let mut results = Vec::new();
        for wanted in &self.topics {
            let outcome = if !duplicates.contains(&wanted.name) {
                within_limit.clone().and_then(|()| grow(wanted, image, &mut assigner, &mut draft))
            } else if unreported.remove(&wanted.name) {
                Err(Refusal::invalid_request("The request names this topic more than once."))
            } else {
                continue;
            };
            let (error_code, error_message) = code_and_message(outcome);
            let name = wanted.name.clone();
            results.push(CreatePartitionsTopicResult { name, error_code, error_message });
        }
        let reply = CreatePartitionsResponse { throttle_time_ms: 0, results };
        draft.decide_unless(self.validate_only, reply)
    }
}

fn added(wanted: &CreatePartitionsTopic, topic: &Topic) -> usize {
    usize::try_from(wanted.count).unwrap_or(0).saturating_sub(topic.partitions.len())
}

fn grow(
    wanted: &CreatePartitionsTopic,
    image: &Image,
    assigner: &mut Assigner,
    draft: &mut Draft,
) -> Result<(), Refusal> {
    let name = &wanted.name;
    let topic = image.topic_named(name).ok_or_else(|| Refusal::unknown_topic(name))?;
    if crate::topic_name::is_internal(name) {
        return Err(Refusal::invalid_request(format!(
            "Topic '{name}' cannot grow: its keys would map to other partitions, and their state \
             would be lost."
        )));
    }
    let (existing, added) = (topic.partitions.len(), added(wanted, topic));
    if added == 0 {
        let message = format!(
            "Topic '{name}' already has {existing} partition(s), and can only grow. Ask for a \
             total above that, not {}.",
            wanted.count
        );
        return Err(Refusal::new(ErrorCode::INVALID_PARTITIONS, message));
    }
    let factor =
        topic.partitions.first().map_or(0, |partition| image.wanted_factor(topic.id, partition));
    let assignment = match &wanted.assignments {
        None => assigner.place(added, factor, &topic.partitions)?,
        Some(given) if given.len() == added => {
            let assignment = given.iter().map(|given| given.broker_ids.clone()).collect();
            assigner.accept(assignment, existing, factor)?
        }
        Some(given) => {
            let message = format!(
                "The request adds {added} partition(s) but assigns {}. Assign each new one.",
                given.len()
            );
            return Err(Refusal::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
        }
    };
    add_partitions(draft, topic.id, assignment);
    Ok(())
}
