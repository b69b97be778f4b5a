//! The `Topic` controller.

mod act;
mod factor;
mod finalize;
mod ownership;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use klamm_client::Admin;
use klamm_crds::{KafkaCluster, Topic, TopicStatus};
use kube::runtime::controller::Action;

use self::{act::Outcome, finalize::FINALIZER};
use crate::{
    context::{Context, now},
    directory::{Directory, Standing, UNTIL_LISTED},
    error::Result,
    outage::Outages,
    runner::{self, RETRY, Reconciler},
};

pub fn controller(context: Arc<Context>) -> impl Future<Output = ()> {
    let (directory, controller) = Directory::watch(&context);
    runner::run(controller, Topics { context, directory, outages: Outages::default() })
}

struct Topics {
    context: Arc<Context>,
    directory: Arc<Directory<Topic>>,
    outages: Outages,
}

impl Reconciler for Topics {
    type Object = Topic;

    fn context(&self) -> &Context {
        &self.context
    }

    async fn reconcile(&self, topic: &Topic) -> Result<Action> {
        if topic.metadata.deletion_timestamp.is_some() {
            return self.finalize(topic).await;
        }
        let Some(standing) = self.directory.standing(topic) else {
            return Ok(Action::requeue(UNTIL_LISTED));
        };
        if let Some(wanted) = ownership::needs_finalizer(topic, &standing)
            && self.context.set_finalizer(topic, FINALIZER, wanted).await?
        {
            return Ok(Action::requeue(RETRY));
        }
        let outcome = match standing {
            // Another may change the topic meanwhile, so this one would have to adopt it anew.
            Standing::Excluded(problem) => Outcome::new(TopicStatus::default(), vec![problem]),
            Standing::Paused(it) | Standing::Blocked(it) => Outcome::blocked(topic, it),
            Standing::Served(cluster) => match self.serve(topic, &cluster).await {
                Some(outcome) => outcome,
                None => return Ok(Action::requeue(RETRY)),
            },
        };
        let resync = self.context.options.resync();
        let next = if outcome.problems.is_empty() { resync } else { RETRY.min(resync) };
        self.report(topic, outcome).await?;
        Ok(Action::requeue(next))
    }
}

impl Topics {
    /// `None` if there is nothing to say yet.
    async fn serve(&self, topic: &Topic, cluster: &KafkaCluster) -> Option<Outcome> {
        let observe = |admin: Admin| async move { act::observe(topic, &admin).await };
        match self.outages.call(&self.context, cluster, observe).await? {
            Ok((live, admin)) => act::converge(topic, cluster, live, &admin).await,
            Err(problem) => Some(Outcome::blocked(topic, problem)),
        }
    }

    async fn report(&self, topic: &Topic, outcome: Outcome) -> Result<()> {
        for notice in &outcome.done {
            self.context.publish(topic, notice).await;
        }
        let (status, notice) = plan::status(topic, outcome.facts, &outcome.problems, now());
        // The event for what was done says well enough that all is well.
        let notice = notice.filter(|_| outcome.done.is_empty() || !outcome.problems.is_empty());
        if topic.status.as_ref() != Some(&status) {
            self.context.write_status(topic, &status).await?;
            for notice in outcome.news.iter().chain(&notice) {
                self.context.publish(topic, notice).await;
            }
        }
        Ok(())
    }
}
