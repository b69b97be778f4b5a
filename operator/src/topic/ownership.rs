//! Which resource manages a topic, and what deleting that resource does.

use klamm_crds::{DeletionPolicy, Topic};
use klamm_wire::{TopicId, Uuid};
use kube::ResourceExt;

use crate::{cluster_ref::Referent, report::Problem};

/// The topic that this resource has created or adopted.
pub fn managed_id(topic: &Topic) -> Option<TopicId> {
    topic.status.as_ref()?.topic_id.as_ref()?.parse::<Uuid>().ok().map(TopicId)
}

/// Whether `other` is a different resource for the same Kafka topic.
pub fn is_rival(topic: &Topic, other: &Topic) -> bool {
    topic.topic_name() == other.topic_name()
        && topic.spec.cluster_ref == other.spec.cluster_ref
        && topic.metadata.namespace == other.metadata.namespace
        && topic.metadata.name != other.metadata.name
}

/// The older resource wins. Timestamps have whole seconds, so a tie goes to the one that manages
/// the topic already, and then by name.
pub fn conflict<'a>(topic: &Topic, rivals: impl Iterator<Item = &'a Topic>) -> Option<Problem> {
    let rank =
        |topic: &Topic| (topic.creation_timestamp(), managed_id(topic).is_none(), topic.name_any());
    let (.., winner) = rivals.map(rank).min().filter(|best| *best < rank(topic))?;
    let name = topic.topic_name();
    let message = format!("The older Topic resource {winner} manages topic {name}");
    Some(Problem::fault("Conflict", message))
}

#[derive(Debug, PartialEq, Eq)]
pub enum Deletion {
    /// Remove the finalizer, and leave Kafka alone.
    LetGo,
    /// The same, because this other resource still wants the topic.
    HandOver(String),
    /// Remove the finalizer only once this topic is gone.
    Delete(TopicId),
}

/// A namespace that is being deleted takes the cluster with it, so that case lets go too.
pub fn deletion(topic: &Topic, cluster: &Referent, neighbours: &[Topic]) -> Deletion {
    let deletes = topic.spec.deletion_policy == DeletionPolicy::Delete
        && !matches!(cluster, Referent::Gone(_));
    let Some(id) = managed_id(topic).filter(|_| deletes) else { return Deletion::LetGo };
    let rivals = || neighbours.iter().filter(|other| is_rival(topic, other));
    // This is how a resource is renamed: the new one is made, and then the old one is pruned.
    match rivals().find(|rival| rival.metadata.deletion_timestamp.is_none()) {
        Some(heir) => Deletion::HandOver(heir.name_any()),
        None if conflict(topic, rivals()).is_some() => Deletion::LetGo,
        None => Deletion::Delete(id),
    }
}

pub fn deletion_blocked(cause: &Problem) -> Problem {
    let message = format!(
        "The topic cannot be deleted yet: {}. To keep it and let this resource go, set \
         deletionPolicy to Retain",
        cause.message
    );
    Problem::fault("DeletionBlocked", message)
}
