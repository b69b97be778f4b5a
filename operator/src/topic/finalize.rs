//! Carries out the deletion of a `Topic` resource. Nothing here trusts a cache.

use std::time::Duration;

use klamm_client::Admin;
use klamm_crds::{KafkaCluster, Topic};
use klamm_wire::TopicId;
use kube::{ResourceExt, api::ListParams, core::DeserializeGuard, runtime::controller::Action};

use super::{
    Topics,
    act::Outcome,
    ownership::{self, Deletion},
};
use crate::{
    cluster_ref::{self, ClusterKey, Referent, admits},
    context::now,
    error::{Result, WhileTrying},
    outage::Reply,
    report::{Notice, Problem, sentences},
    runner::RETRY,
};

/// Present only where a topic may have to be deleted, so that nothing else waits for the operator.
pub const FINALIZER: &str = "klamm.dev/delete-topic";
/// Each try takes several reads from Kubernetes. A change of the cluster brings one sooner.
const BLOCKED_RETRY: Duration = Duration::from_secs(15);

impl Topics {
    pub(super) async fn finalize(&self, topic: &Topic) -> Result<Action> {
        if !topic.finalizers().iter().any(|name| name == FINALIZER) {
            return Ok(Action::await_change());
        }
        let name = topic.topic_name();
        let referent = self.read_cluster(topic).await;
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
            Deletion::LetGo => None,
            Deletion::Keep(why) => {
                let message = format!("Kept topic {name}, since {why}.");
                Some(Notice::warning("TopicKept", message))
            }
            Deletion::HandOver(heir) => {
                let message =
                    format!("Kept topic {name}, since Topic resource {heir} names it too.");
                Some(Notice::normal("HandedOver", message))
            }
            Deletion::Delete(id) => match self.delete(id, &referent).await {
                None => return Ok(Action::requeue(RETRY)),
                Some(Err(problem)) => return self.wait(topic, &referent, &problem.message).await,
                Some(Ok(())) => {
                    Some(Notice::normal("Deleted", format!("Deleted topic {name} (id {id}).")))
                }
            },
        };
        if let Some(notice) = notice {
            self.context.publish(topic, &notice).await;
        }
        self.let_go(topic).await
    }

    async fn read_cluster(&self, topic: &Topic) -> Referent {
        let key = ClusterKey::named_by(topic);
        if !self.context.options.watches(&key.namespace) {
            return Referent::unwatched(&key);
        }
        let api = self.context.api_in::<DeserializeGuard<KafkaCluster>>(Some(&key.namespace));
        match api.get_opt(&key.name).await.trying_to("read the KafkaCluster") {
            Ok(cluster) => Referent::new(topic, cluster.as_ref()),
            Err(error) => {
                Referent::Unreadable(Problem::fault("ReconcileFailed", error.to_string()))
            }
        }
    }

    /// The resources that may stand for a topic of this name.
    async fn read_namesakes(&self, name: &str, cluster: &KafkaCluster) -> Result<Vec<Topic>> {
        let mut scopes = self.context.options.scopes();
        scopes.retain(|scope| scope.is_none_or(|namespace| admits(cluster, namespace)));
        let mut found = Vec::new();
        for scope in scopes {
            let api = self.context.api_in::<DeserializeGuard<Topic>>(scope);
            // The schema allows no character in a topic's name that a selector gives a meaning to.
            for field in ["metadata.name", "spec.topicName"] {
                let listed =
                    api.list(&ListParams::default().fields(&format!("{field}={name}"))).await;
                found.extend(
                    listed.trying_to("list Topics")?.into_iter().filter_map(|it| it.0.ok()),
                );
            }
        }
        Ok(found)
    }

    async fn delete(&self, id: TopicId, referent: &Referent) -> Reply<()> {
        let cluster = match referent {
            Referent::Found(cluster) => cluster,
            Referent::Gone(it) | Referent::Forbidden(it) | Referent::Unreadable(it) => {
                return Some(Err(it.clone()));
            }
        };
        if let Some(problem) = cluster_ref::unavailability(cluster) {
            return Some(Err(problem));
        }
        let delete = |admin: Admin| async move { admin.delete_topic(id).await };
        Some(self.outages.call(&self.context, cluster, delete).await?.map(drop))
    }

    /// Holds the resource back, but not a whole namespace.
    async fn wait(&self, topic: &Topic, referent: &Referent, cause: &str) -> Result<Action> {
        if !(ownership::has_waited_enough(topic, now())
            && self.context.is_namespace_leaving(topic).await?)
        {
            self.report(topic, Outcome::blocked(topic, ownership::deletion_blocked(cause))).await?;
            return Ok(Action::requeue(BLOCKED_RETRY));
        }
        let (name, namespace) = (topic.topic_name(), topic.namespace().unwrap_or_default());
        let kept = format!("Kept topic {name}, so that namespace {namespace} can be deleted");
        let notice = Notice::warning("TopicKept", sentences([&*kept, cause]));
        // A namespace that is being deleted takes no new event.
        match referent {
            Referent::Found(cluster) => self.context.publish(&**cluster, &notice).await,
            _ => self.context.publish(topic, &notice).await,
        }
        self.let_go(topic).await
    }

    async fn let_go(&self, topic: &Topic) -> Result<Action> {
        self.context.set_finalizer(topic, FINALIZER, false).await?;
        Ok(Action::await_change())
    }
}
