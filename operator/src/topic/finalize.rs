//! Carries out the deletion of a `Topic` resource. Nothing here trusts a cache.

use klamm_client::Admin;
use klamm_crds::{KafkaCluster, Topic};
use klamm_wire::TopicId;
use kube::{ResourceExt, api::ListParams, runtime::controller::Action};

use super::{
    Topics,
    act::Outcome,
    ownership::{self, Deletion},
};
use crate::{
    cluster_ref::Referent,
    deletion::{self, BLOCKED_RETRY},
    error::Result,
    outage::Reply,
    report::Notice,
    runner::RETRY,
};

/// Present only where a topic may have to be deleted, so that nothing else waits for the operator.
pub const FINALIZER: &str = "klamm.dev/delete-topic";

impl Topics {
    pub(super) async fn finalize(&self, topic: &Topic) -> Result<Action> {
        if !topic.finalizers().iter().any(|name| name == FINALIZER) {
            return Ok(Action::await_change());
        }
        let name = topic.topic_name();
        let referent = deletion::read_cluster(&self.context, topic).await;
        let mut deletion = ownership::deletion(topic, &referent, &[]);
        if let (Deletion::Delete(_), Referent::Found(cluster)) = (&deletion, &referent) {
            let namesakes = match self.read_namesakes(name, cluster).await {
                Ok(namesakes) => namesakes,
                Err(error) => return self.wait(topic, &referent, &error.to_string()).await,
            };
            // It may have been paused, or set to Retain, since it was cached.
            if !namesakes.iter().any(|it| it.resource_version() == topic.resource_version()) {
                return Ok(Action::requeue(RETRY));
            }
            deletion = ownership::deletion(topic, &referent, &namesakes);
        }
        let notice = match deletion {
            Deletion::Delete(id) => match self.delete(id, &referent).await {
                None => return Ok(Action::requeue(RETRY)),
                Some(Err(problem)) => return self.wait(topic, &referent, &problem.message).await,
                Some(Ok(())) => {
                    Some(Notice::normal("Deleted", format!("Deleted topic {name} (id {id}).")))
                }
            },
            kept => kept.excuse(topic),
        };
        if let Some(notice) = notice {
            self.context.publish(topic, &notice).await;
        }
        self.let_go(topic).await
    }

    /// The resources that may stand for a topic of this name.
    async fn read_namesakes(&self, name: &str, cluster: &KafkaCluster) -> Result<Vec<Topic>> {
        // The schema allows no character in a topic's name that a selector gives a meaning to.
        let query = |field| ListParams::default().fields(&format!("{field}={name}"));
        let queries = ["metadata.name", "spec.topicName"].map(query);
        deletion::read_rivals(&self.context, cluster, &queries).await
    }

    async fn delete(&self, id: TopicId, referent: &Referent) -> Reply<()> {
        let cluster = match deletion::available(referent) {
            Ok(cluster) => cluster,
            Err(problem) => return Some(Err(problem)),
        };
        let delete = |admin: Admin| async move { admin.delete_topic(id).await };
        Some(self.outages.call(&self.context, cluster, delete).await?.map(drop))
    }

    async fn wait(&self, topic: &Topic, referent: &Referent, cause: &str) -> Result<Action> {
        if deletion::gives_way(&self.context, topic, referent, cause).await? {
            return self.let_go(topic).await;
        }
        self.report(topic, Outcome::blocked(topic, deletion::blocked::<Topic>(cause))).await?;
        Ok(Action::requeue(BLOCKED_RETRY))
    }

    async fn let_go(&self, topic: &Topic) -> Result<Action> {
        self.context.set_finalizer(topic, FINALIZER, false).await?;
        Ok(Action::await_change())
    }
}
