//! Reads a topic from Kafka, and carries out its plan there.

use klamm_client::{Admin, ConfigResource, ConfigSource, Error, SettingScope};
use klamm_crds::{
    KafkaCluster, Topic, TopicStatus,
    condition::{self, READY},
};
use klamm_wire::ErrorCode;

use super::{
    factor,
    ownership::managed_id,
    plan::{Live, Step, plan},
};
use crate::{
    overrides,
    pause::PAUSED,
    report::{Notice, Problem, count, list, settings_without_effect},
};

pub struct Outcome {
    /// The topic's id, partitions and replication factor.
    pub facts: TopicStatus,
    pub problems: Vec<Problem>,
    /// What was changed in Kafka.
    pub done: Vec<Notice>,
    /// What is told only along with a new status, and so only once.
    pub news: Vec<Notice>,
}

impl Outcome {
    pub fn new(facts: TopicStatus, problems: Vec<Problem>) -> Self {
        Self { facts, problems, done: Vec::new(), news: Vec::new() }
    }

    /// Keeps what is known, and above all the id, which a later deletion needs.
    pub fn blocked(topic: &Topic, problem: Problem) -> Self {
        Self::new(topic.status.clone().unwrap_or_default(), vec![problem])
    }
}

/// `None` if the broker that answered was behind the controller, so that there is nothing to say.
pub async fn converge(
    topic: &Topic,
    cluster: &KafkaCluster,
    live: Option<Live>,
    admin: &Admin,
) -> Option<Outcome> {
    let plan = plan(topic, cluster, live.as_ref());
    let mut outcome = Outcome::new(topic.status.clone().unwrap_or_default(), plan.problems);
    if let Some(Live { description, .. }) = live.filter(|_| plan.manages) {
        if managed_id(topic) != Some(description.id) {
            let message = format!("Adopted the existing topic {}.", description.name);
            outcome.news.push(Notice::normal("Adopted", message));
        }
        outcome.facts.topic_id = Some(description.id.to_string());
        outcome.facts.partitions = Some(count(description.partitions.len()));
        outcome.facts.replication_factor = plan.factor;
    }

    let mut has_failed = false;
    for step in &plan.steps {
        if has_failed && matches!(step, Step::ChangeFactor(_)) {
            break;
        }
        match take(step, topic, admin, &mut outcome.facts).await {
            Ok(notice) => outcome.done.push(notice),
            Err(error) if error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) => return None,
            Err(error) => {
                has_failed = true;
                outcome.problems.insert(0, refusal(&error));
            }
        }
    }

    let before = topic.status.as_ref().map(|last| (last.observed_generation, &last.topic_id));
    // A paused resource's status has the generation of edits that nobody has looked at.
    let ready = topic.status.as_ref().and_then(|last| condition::find(&last.conditions, READY));
    let was_paused = ready.is_some_and(|ready| ready.reason == PAUSED);
    if was_paused || before != Some((topic.metadata.generation, &outcome.facts.topic_id)) {
        outcome.news.extend(warn_of_idle_settings(topic, admin).await);
    }
    Some(outcome)
}

pub async fn observe(topic: &Topic, admin: &Admin) -> Result<Option<Live>, Error> {
    let name = topic.topic_name();
    let Some(description) = admin.describe_topic(name).await? else { return Ok(None) };
    let resource = ConfigResource::Topic(name.to_owned());
    let overrides = overrides::read(admin, &resource, ConfigSource::Topic).await?;
    let rebalance = match factor::is_in_doubt(topic, &description) {
        true => admin.describe_rebalance().await.ok(),
        false => None,
    };
    Ok(Some(Live { description, overrides, rebalance }))
}

async fn take(
    step: &Step,
    topic: &Topic,
    admin: &Admin,
    facts: &mut TopicStatus,
) -> Result<Notice, Error> {
    let name = topic.topic_name();
    match step {
        Step::Create(new) => {
            let created = admin.create_topic(new).await?;
            facts.partitions = Some(created.partitions);
            facts.replication_factor = Some(created.replication_factor.into());
            Ok(match facts.topic_id.replace(created.id.to_string()) {
                None => Notice::normal("Created", format!("Created topic {name}.")),
                Some(_) => Notice::warning(
                    "Recreated",
                    format!("Topic {name} had been deleted in Kafka. Created it again, empty."),
                ),
            })
        }
        Step::GrowTo(total) => {
            admin.add_partitions(name, *total).await?;
            facts.partitions = Some(*total);
            Ok(Notice::normal("PartitionsAdded", format!("Topic {name} has {total} partitions.")))
        }
        Step::Configure(changes) => {
            admin.alter_configs(&ConfigResource::Topic(name.to_owned()), changes).await?;
            let changes = list(changes.iter().map(overrides::describe));
            Ok(Notice::normal("ConfigApplied", format!("Topic {name}: {changes}.")))
        }
        Step::ChangeFactor(request) => {
            admin.alter_rebalance(request).await?;
            let factor = list(request.factors.iter().map(|it| it.factor));
            let message = format!("Topic {name} is getting a replication factor of {factor}.");
            Ok(Notice::normal("FactorChangeStarted", message))
        }
    }
}

fn refusal(error: &Error) -> Problem {
    let problem = Problem::from_kafka(error);
    match error.code() {
        Some(ErrorCode::INVALID_CONFIG) => Problem { reason: "InvalidConfig", ..problem },
        Some(ErrorCode::INVALID_REPLICATION_FACTOR) => {
            Problem { reason: "NotEnoughBrokers", ..problem }
        }
        _ => problem,
    }
}

async fn warn_of_idle_settings(topic: &Topic, admin: &Admin) -> Option<Notice> {
    let settings = topic.spec.config.to_text().ok().filter(|settings| !settings.is_empty())?;
    match admin.validate_settings(SettingScope::Topic, &settings).await {
        Ok(verdicts) => settings_without_effect(&verdicts),
        Err(error) => Some(Notice::warning(
            "ConfigNotChecked",
            format!("Cannot tell whether every setting in spec.config has an effect: {error}"),
        )),
    }
}
