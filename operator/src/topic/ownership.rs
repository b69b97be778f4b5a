//! Which resource manages a topic, and what deleting that resource does.

use std::borrow::Cow;

use klamm_crds::{ClusterRef, DeletionPolicy, Topic};
use klamm_wire::{TopicId, Uuid};

use crate::{cluster_ref::Referent, deletion, directory::Standing, rivalry::Claimant};

pub type Deletion = deletion::Deletion<TopicId>;

impl Claimant for Topic {
    const SUBJECT: &'static str = "topic";
    const KEPT: &'static str = "TopicKept";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn kafka_name(&self) -> Cow<'_, str> {
        self.topic_name().into()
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

pub fn deletion(topic: &Topic, referent: &Referent, others: &[Topic]) -> Deletion {
    let deletes = topic.spec.deletion_policy == DeletionPolicy::Delete;
    Deletion::of(topic, managed_id(topic).filter(|_| deletes), referent, others)
}
