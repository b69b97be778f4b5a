//! The `Topic` controller.

mod act;
mod factor;
mod ownership;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use klamm_crds::{DeletionPolicy, Topic, TopicStatus};
use kube::{
    ResourceExt,
    api::ListParams,
    runtime::{Controller, controller::Action},
};

use self::{act::Outcome, ownership::Deletion};
use crate::{
    cluster_ref::{Clusters, Referent},
    context::{Context, now},
    error::{Result, WhileTrying},
    report::{Notice, Problem},
    runner::{self, Cache, RETRY, Reconciler},
};

/// Present only under `deletionPolicy: Delete`, so that nothing else waits for the operator.
const FINALIZER: &str = "klamm.dev/delete-topic";

pub fn controller(
    context: Arc<Context>,
    namespace: Option<&str>,
) -> impl Future<Output = ()> + use<> {
    let (topics, changes) = runner::cached::<Topic>(&context, namespace);
    let controller = Controller::for_stream(changes, topics.clone());
    let (controller, clusters) =
        Clusters::wake(controller, &context, namespace, |topic| &topic.spec.cluster_ref);
    runner::run(controller, Topics { context, clusters, topics })
}

struct Topics {
    context: Arc<Context>,
    clusters: Clusters,
    topics: Cache<Topic>,
}

impl Reconciler for Topics {
    type Object = Topic;

    fn context(&self) -> &Context {
        &self.context
    }

    async fn reconcile(&self, topic: &Topic) -> Result<Action> {
        let cluster = self.clusters.find(&self.context, topic, &topic.spec.cluster_ref).await?;
        if topic.metadata.deletion_timestamp.is_some() {
            return self.finalize(topic, &cluster).await;
        }
        let deletes = topic.spec.deletion_policy == DeletionPolicy::Delete;
        if self.context.set_finalizer(topic, FINALIZER, deletes).await? {
            return Ok(Action::requeue(RETRY));
        }
        let outcome = match (self.conflict(topic), cluster.connect(&self.context)) {
            (Some(conflict), _) => Outcome::new(TopicStatus::default(), vec![conflict]),
            (None, Err(problem)) => Outcome::blocked(topic, problem),
            (None, Ok((cluster, admin))) => match act::converge(topic, cluster, &admin).await {
                Some(outcome) => outcome,
                None => return Ok(Action::requeue(RETRY)),
            },
        };
        self.report(topic, outcome).await
    }
}

impl Topics {
    fn conflict(&self, topic: &Topic) -> Option<Problem> {
        let rivals = self.topics.state_filter(|other| {
            other.0.as_ref().is_ok_and(|other| ownership::is_rival(topic, other))
        });
        ownership::conflict(topic, rivals.iter().filter_map(|rival| rival.0.as_ref().ok()))
    }

    async fn deletion(&self, topic: &Topic, cluster: &Referent) -> Result<Deletion> {
        if ownership::deletion(topic, cluster, &[]) == Deletion::LetGo {
            return Ok(Deletion::LetGo);
        }
        // The cache may not yet hold a rival that was made a moment ago.
        let neighbours = self.context.api::<Topic>(topic).list(&ListParams::default()).await;
        Ok(ownership::deletion(topic, cluster, &neighbours.trying_to("list Topics")?.items))
    }

    async fn finalize(&self, topic: &Topic, cluster: &Referent) -> Result<Action> {
        if !topic.finalizers().iter().any(|name| name == FINALIZER) {
            return Ok(Action::await_change());
        }
        let name = topic.topic_name();
        match self.deletion(topic, cluster).await? {
            Deletion::LetGo => {}
            Deletion::HandOver(heir) => {
                let message =
                    format!("Kept topic {name}, since Topic resource {heir} names it too.");
                self.context.publish(topic, &Notice::normal("HandedOver", message)).await;
            }
            Deletion::Delete(id) => {
                let deleted = match cluster.connect(&self.context) {
                    Ok((_, admin)) => {
                        admin.delete_topic(id).await.map_err(|error| Problem::from_kafka(&error))
                    }
                    Err(problem) => Err(problem),
                };
                if let Err(problem) = deleted {
                    let blocked = Outcome::blocked(topic, ownership::deletion_blocked(&problem));
                    return self.report(topic, blocked).await;
                }
                let message = format!("Deleted topic {name} (id {id}).");
                self.context.publish(topic, &Notice::normal("Deleted", message)).await;
            }
        }
        self.context.set_finalizer(topic, FINALIZER, false).await?;
        Ok(Action::await_change())
    }

    async fn report(&self, topic: &Topic, outcome: Outcome) -> Result<Action> {
        for notice in &outcome.done {
            self.context.publish(topic, notice).await;
        }
        let (status, notice) = plan::status(topic, outcome.facts, &outcome.problems, now());
        if topic.status.as_ref() != Some(&status) {
            self.context.write_status(topic, &status).await?;
            for notice in outcome.news.iter().chain(&notice) {
                self.context.publish(topic, notice).await;
            }
        }
        let resync = self.context.options.resync();
        Ok(Action::requeue(if outcome.problems.is_empty() { resync } else { RETRY.min(resync) }))
    }
}
