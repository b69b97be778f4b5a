//! Listing, creating, growing and deleting topics.

use std::collections::BTreeMap;
use std::slice;

use klamm_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::{ErrorCode, TopicId};

use crate::cluster::Topics;
use crate::metadata::Metadata;
use crate::{Admin, PartitionDescription, Reassignment, Result, TopicDescription, TopicPartition};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NewTopic {
    pub name: String,
    /// `None` takes the cluster's default.
    pub partitions: Option<i32>,
    /// `None` takes the cluster's default.
    pub replication_factor: Option<i16>,
    pub configs: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CreatedTopic {
    pub id: TopicId,
    pub partitions: i32,
    pub replication_factor: i16,
}

impl Admin {
    /// Every topic, internal ones included, in the order of their names.
    pub async fn list_topics(&self) -> Result<Vec<TopicDescription>> {
        self.find_topics(Topics::All).await
    }

    /// Those of `names` that exist, in the order of their names. Describing never creates a topic.
    pub async fn describe_topics(&self, names: &[String]) -> Result<Vec<TopicDescription>> {
        self.find_topics(Topics::Named(names)).await
    }

    /// `None` if the broker that answered knows no such topic. Brokers learn of a new topic a
    /// moment after it is created.
    pub async fn describe_topic(&self, name: &str) -> Result<Option<TopicDescription>> {
        Ok(self.describe_topics(slice::from_ref(&name.to_owned())).await?.pop())
    }

    pub async fn describe_topic_by_id(&self, id: TopicId) -> Result<Option<TopicDescription>> {
        // On the wire the zero id means "no id".
        if id == TopicId::ZERO {
            return Ok(None);
        }
        Ok(self.find_topics(Topics::WithId(id)).await?.pop())
    }

    async fn find_topics(&self, topics: Topics<'_>) -> Result<Vec<TopicDescription>> {
        let attempt = |deadline| async move {
            let before = self.cluster.metadata(topics, deadline).await?;
            // A move lasts only while it waits for a replica.
            let mut partitions = before.topics.values().flat_map(|topic| &topic.partitions);
            if partitions.all(PartitionDescription::is_all_in_sync) {
                return Ok(before);
            }
            let moves = match self.reassignments(deadline).await {
                // The right to describe a topic does not include its moves.
                Err(error) if error.code() == Some(ErrorCode::CLUSTER_AUTHORIZATION_FAILED) => {
                    return Ok(before);
                }
                moves => moves?,
            };
            let after = self.cluster.metadata(topics, deadline).await?;
            Ok(without_added_replicas(&before, &moves, after))
        };
        Ok(self.cluster.retry(attempt).await?.topics.into_values().collect())
    }

    /// Fails with `TOPIC_ALREADY_EXISTS` if the name is taken, even if by an attempt of this call
    /// whose answer was lost.
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<CreatedTopic> {
        let attempt = |deadline| async move {
            let configs = topic.configs.iter().map(|(name, value)| CreatableTopicConfig {
                name: name.clone(),
                value: Some(value.clone()),
            });
            let request = CreateTopicsRequest {
                topics: vec![CreatableTopic {
                    name: topic.name.clone(),
                    num_partitions: topic.partitions.unwrap_or(-1),
                    replication_factor: topic.replication_factor.unwrap_or(-1),
                    assignments: Vec::new(),
                    configs: configs.collect(),
                }],
                timeout_ms: self.broker_timeout_ms(deadline),
                validate_only: false,
            };
            let answer = self.cluster.call_any(&request, deadline).await?;
            let result = answer.only(&answer.body.topics)?;
            let subject = format!("topic {}", topic.name);
            answer.check(subject, result.error_code, result.error_message.as_deref())?;
            Ok(CreatedTopic {
                id: result.topic_id,
                partitions: result.num_partitions,
                replication_factor: result.replication_factor,
            })
        };
        self.cluster.retry(attempt).await
    }

    /// Deletes by id, so that a newer topic of the same name is safe. Succeeds if the topic is
    /// already gone.
    pub async fn delete_topic(&self, id: TopicId) -> Result<()> {
        let attempt = |deadline| async move {
            let request = DeleteTopicsRequest {
                topics: vec![DeleteTopicState { name: None, topic_id: id }],
                timeout_ms: self.broker_timeout_ms(deadline),
                ..Default::default()
            };
            let answer = self.cluster.call_any(&request, deadline).await?;
            let result = answer.only(&answer.body.responses)?;
            if result.error_code == ErrorCode::UNKNOWN_TOPIC_ID {
                return Ok(());
            }
            let subject = format!("the topic with id {id}");
            answer.check(subject, result.error_code, result.error_message.as_deref())
        };
        self.cluster.retry(attempt).await
    }

    /// Grows a topic to `total` partitions. Fails with `INVALID_PARTITIONS` if it has that many
    /// already, even if through an attempt of this call whose answer was lost.
    pub async fn add_partitions(&self, topic: &str, total: i32) -> Result<()> {
        let attempt = |deadline| async move {
            let request = CreatePartitionsRequest {
                topics: vec![CreatePartitionsTopic {
                    name: topic.to_owned(),
                    count: total,
                    assignments: None,
                }],
                timeout_ms: self.broker_timeout_ms(deadline),
                validate_only: false,
            };
            let answer = self.cluster.call_any(&request, deadline).await?;
            let result = answer.only(&answer.body.results)?;
            let subject = format!("topic {topic}");
            unless_missing(answer.check(
                subject,
                result.error_code,
                result.error_message.as_deref(),
            ))
        };
        self.cluster.retry(attempt).await?
    }
}

/// `moves` was read between `before` and `after`. A move may start or end at any moment, so each
/// partition is taken from a reading that `moves` accounts for.
fn without_added_replicas(
    before: &Metadata,
    moves: &BTreeMap<TopicPartition, Reassignment>,
    mut after: Metadata,
) -> Metadata {
    for topic in after.topics.values_mut() {
        let is_same_topic = before.topics.get(&topic.name).is_some_and(|it| it.id == topic.id);
        for partition in &mut topic.partitions {
            let id = TopicPartition::new(&topic.name, partition.index);
            let accounted_for = |reading: &PartitionDescription| {
                let moving = moves.get(&id).filter(|it| it.replicas == reading.replicas);
                let mut reading = reading.clone();
                reading.replicas.retain(|node| moving.is_none_or(|it| !it.adding.contains(node)));
                (moving.is_some() || reading.is_all_in_sync()).then_some(reading)
            };
            let earlier = before.partition(&id).filter(|_| is_same_topic);
            if let Some(reading) = accounted_for(partition).or_else(|| accounted_for(earlier?)) {
                *partition = reading;
            }
        }
    }
    after
}

/// Takes "no such topic" out of the retry loop. The protocol calls it retriable, but from the
/// controller it is final.
pub(super) fn unless_missing<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.code() != Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Err(error),
        settled => Ok(settled),
    }
}
