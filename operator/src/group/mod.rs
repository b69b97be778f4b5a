//! The `ConsumerGroup` controller. It only observes.

mod plan;

use std::{sync::Arc, time::Duration};

use klamm_client::Admin;
use klamm_crds::{
    ClusterRef, ConsumerGroup,
    condition::{self, READY},
};
use kube::runtime::controller::Action;

use crate::{
    cluster_ref::NAMESPACE_NOT_ALLOWED,
    context::{Context, now},
    directory::{Directory, Standing, UNTIL_LISTED},
    error::Result,
    outage::Outages,
    rivalry::{CONFLICT, Claimant},
    runner::{self, Reconciler},
};

const POLL: Duration = Duration::from_secs(5);

pub fn controller(context: Arc<Context>) -> impl Future<Output = ()> {
    let (directory, controller) = Directory::watch(&context);
    runner::run(controller, Groups { context, directory, outages: Outages::default() })
}

impl Claimant for ConsumerGroup {
    const SUBJECT: &'static str = "group";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn kafka_name(&self) -> &str {
        self.group_id()
    }

    fn is_incumbent(&self) -> bool {
        let ready = self.status.as_ref().and_then(|it| condition::find(&it.conditions, READY));
        ready.is_some_and(|ready| ![CONFLICT, NAMESPACE_NOT_ALLOWED].contains(&&*ready.reason))
    }
}

struct Groups {
    context: Arc<Context>,
    directory: Arc<Directory<ConsumerGroup>>,
    outages: Outages,
}

impl Reconciler for Groups {
    type Object = ConsumerGroup;

    fn context(&self) -> &Context {
        &self.context
    }

    async fn reconcile(&self, group: &ConsumerGroup) -> Result<Action> {
        let observed = match self.directory.standing(group) {
            None => return Ok(Action::requeue(UNTIL_LISTED)),
            Some(Standing::Excluded(it) | Standing::Paused(it) | Standing::Blocked(it)) => Err(it),
            Some(Standing::Served(cluster)) => {
                let measure = |admin: Admin| async move {
                    admin.settled_group_lag(group.group_id(), &group.spec.topics).await
                };
                match self.outages.call(&self.context, &cluster, measure).await {
                    Some(outcome) => outcome.map(|(lag, _)| lag),
                    None => return Ok(Action::requeue(POLL)),
                }
            }
        };
        if let Some((status, notice)) = plan::next_status(group, &observed, now()) {
            self.context.write_status(group, &status).await?;
            if let Some(notice) = notice {
                self.context.publish(group, &notice).await;
            }
        }
        Ok(Action::requeue(POLL))
    }
}
