//! The `ConsumerGroup` controller. It only observes.

mod plan;

use std::{sync::Arc, time::Duration};

use klamm_crds::ConsumerGroup;
use kube::runtime::{Controller, controller::Action};

use crate::{
    cluster_ref::Clusters,
    context::{Context, now},
    error::Result,
    report::Problem,
    runner::{self, Reconciler},
};

const POLL: Duration = Duration::from_secs(5);

pub fn controller(
    context: Arc<Context>,
    namespace: Option<&str>,
) -> impl Future<Output = ()> + use<> {
    let (groups, changes) = runner::cached::<ConsumerGroup>(&context, namespace);
    let controller = Controller::for_stream(changes, groups);
    let (controller, clusters) =
        Clusters::wake(controller, &context, namespace, |group| &group.spec.cluster_ref);
    runner::run(controller, Groups { context, clusters })
}

struct Groups {
    context: Arc<Context>,
    clusters: Clusters,
}

impl Reconciler for Groups {
    type Object = ConsumerGroup;

    fn context(&self) -> &Context {
        &self.context
    }

    async fn reconcile(&self, group: &ConsumerGroup) -> Result<Action> {
        let cluster = self.clusters.find(&self.context, group, &group.spec.cluster_ref).await?;
        let observed = match cluster.connect(&self.context) {
            Ok((_, admin)) => {
                let lag = admin.settled_group_lag(group.group_id(), &group.spec.topics).await;
                lag.map_err(|error| Problem::from_kafka(&error))
            }
            Err(problem) => Err(problem),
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
