//! Which resource manages a topic, and what deleting that resource does.

use k8s_openapi::jiff::Timestamp;
use klamm_crds::{ClusterRef, DeletionPolicy, Topic};
use klamm_wire::{TopicId, Uuid};
use kube::ResourceExt;

use crate::{
    cluster_ref::{Referent, admits},
    directory::Standing,
    pause::paused,
    report::Problem,
    rivalry::{Claimant, competes, conflict, name_for},
};

/// How long the deletion of a namespace waits for that of a topic: enough for a broker's restart.
const PATIENCE_SECONDS: i64 = 30;

impl Claimant for Topic {
    const SUBJECT: &'static str = "topic";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn kafka_name(&self) -> &str {
        self.topic_name()
    }

    fn is_incumbent(&self) -> bool {
        managed_id(self).is_some()
    }
}

/// The topic that this resource has created or adopted.
pub fn managed_id(topic: &Topic) -> Option<TopicId> {
    topic.status.as_ref()?.topic_id.as_ref()?.parse::<Uuid>().ok().map(TopicId)
}

/// Whether the resource has a topic to delete, or is about to. `None` leaves things as they are.
pub fn needs_finalizer(topic: &Topic, standing: &Standing) -> Option<bool> {
    let has_a_topic = match standing {
        Standing::Paused(_) => return None,
        Standing::Excluded(_) => false,
        Standing::Blocked(_) => topic.is_incumbent(),
        Standing::Served(_) => true,
    };
    Some(has_a_topic && topic.spec.deletion_policy == DeletionPolicy::Delete)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Deletion {
    /// Remove the finalizer, and leave Kafka alone.
    LetGo,
    /// The same, against the resource's policy and for this reason.
    Keep(&'static str),
    /// The same, because this other resource still wants the topic.
    HandOver(String),
    /// Remove the finalizer only once this topic is gone.
    Delete(TopicId),
}

pub fn deletion(topic: &Topic, referent: &Referent, others: &[Topic]) -> Deletion {
    let deletes = topic.spec.deletion_policy == DeletionPolicy::Delete;
    let Some(id) = managed_id(topic).filter(|_| deletes) else { return Deletion::LetGo };
    let cluster = match referent {
        _ if paused(topic).is_some() => return Deletion::Keep("this resource is paused"),
        Referent::Gone(_) | Referent::Forbidden(_) => {
            return Deletion::Keep("its cluster is gone, or does not allow this namespace");
        }
        // Which has to wait, as for a cluster that is down.
        Referent::Unreadable(_) => return Deletion::Delete(id),
        Referent::Found(cluster) => cluster,
    };
    let is_admitted = |other: &Topic| admits(cluster, &other.namespace().unwrap_or_default());
    let rivals = || others.iter().filter(|other| competes(topic, other) && is_admitted(other));
    // This is how a resource is renamed: the new one is made, and then the old one is pruned.
    match rivals().find(|rival| rival.metadata.deletion_timestamp.is_none()) {
        Some(heir) => Deletion::HandOver(name_for(topic, heir)),
        None if conflict(topic, rivals()).is_some() => Deletion::LetGo,
        None => Deletion::Delete(id),
    }
}

/// Whether a deletion that is blocked should give way to that of its namespace.
pub fn has_waited_enough(topic: &Topic, now: Timestamp) -> bool {
    let since = topic.metadata.deletion_timestamp.as_ref();
    since.is_some_and(|since| now.as_second() - since.0.as_second() >= PATIENCE_SECONDS)
}

pub fn deletion_blocked(cause: &str) -> Problem {
    let message = format!(
        "The topic cannot be deleted yet: {cause}. To keep it and let this resource go, set \
         deletionPolicy to Retain"
    );
    Problem::fault("DeletionBlocked", message)
}
