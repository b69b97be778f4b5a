//! The `ConsumerGroup` controller.

mod act;
mod alarms;
mod figures;
mod finalize;
mod memory;
mod observe;
mod observed;
mod plan;
mod reset;
mod settings;
mod status;
#[cfg(test)]
mod tests;
mod workload;
mod zones;

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, future, stream};
use k8s_openapi::{
    api::{apps::v1::StatefulSet, core::v1::Pod},
    jiff::Timestamp,
};
use klamm_crds::{
    CONSUMER_GROUP_LABEL, ClusterRef, ConsumerGroup, User,
    condition::{self, READY},
};
use kube::{
    ResourceExt,
    core::PartialObjectMeta,
    runtime::{WatchStreamExt, controller::Action, watcher},
};

use self::{
    finalize::FINALIZER,
    memory::{Memories, Memory},
    observed::Observed,
    plan::Plan,
};
use crate::{
    cluster_ref::NAMESPACE_NOT_ALLOWED,
    context::{Context, now},
    directory::{Directory, Standing, UNTIL_LISTED},
    error::Result,
    mirror::Key,
    outage::Outages,
    rivalry::{CONFLICT, Claimant},
    runner::{self, Reconciler, Watched},
};

const POLL: Duration = Duration::from_secs(5);
/// No watch tells of a member that joins.
const FOLLOW_UP: Duration = Duration::from_secs(1);

pub async fn controller(context: Arc<Context>, users: Arc<Directory<User>>) {
    let (directory, controller) = Directory::watch(&context);
    let controller = controller
        .reconcile_on(wakes::<Pod>(&context))
        .reconcile_on(wakes::<StatefulSet>(&context));
    let zones = |scope| zones::controller(Arc::clone(&context), Arc::clone(&directory), scope);
    let zones = future::join_all(context.options.scopes().into_iter().map(zones));
    let (outages, memories) = (Outages::default(), Memories::default());
    let groups = Groups { context: Arc::clone(&context), directory, users, outages, memories };
    future::join(runner::run(controller, groups), zones).await;
}

/// The groups whose objects of kind `K` change. A watch that fails leaves them to their polls.
fn wakes<K: Watched>(context: &Context) -> impl Stream<Item = Key<ConsumerGroup>> + Send + use<K> {
    let watches = context.options.scopes().into_iter().map(|namespace| {
        let ours = watcher::Config::default().labels(CONSUMER_GROUP_LABEL);
        let changes = runner::changes::<PartialObjectMeta<K>>(context, namespace, ours);
        changes.default_backoff().touched_objects().boxed()
    });
    stream::select_all(watches).filter_map(|object| {
        future::ready(object.ok().and_then(|object| {
            Some(Key::new(object.labels().get(CONSUMER_GROUP_LABEL)?).within(&object.namespace()?))
        }))
    })
}

impl Claimant for ConsumerGroup {
    const SUBJECT: &'static str = "group";
    const KEPT: &'static str = "GroupKept";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn kafka_name(&self) -> Cow<'_, str> {
        self.group_id().into()
    }

    fn is_incumbent(&self) -> bool {
        let ready = self.status.as_ref().and_then(|it| condition::find(&it.conditions, READY));
        ready.is_some_and(|ready| ![CONFLICT, NAMESPACE_NOT_ALLOWED].contains(&&*ready.reason))
    }
}

struct Groups {
    context: Arc<Context>,
    directory: Arc<Directory<ConsumerGroup>>,
    users: Arc<Directory<User>>,
    outages: Outages,
    memories: Memories,
}

impl Reconciler for Groups {
    type Object = ConsumerGroup;

    fn context(&self) -> &Context {
        &self.context
    }

    async fn reconcile(&self, group: &ConsumerGroup) -> Result<Action> {
        let memory = self.memories.of(group);
        let memory = &mut *memory.lock().await;
        if group.metadata.deletion_timestamp.is_some() {
            return self.finalize(group, memory).await;
        }
        let Some(standing) = self.directory.standing(group) else {
            return Ok(Action::requeue(UNTIL_LISTED));
        };
        if let Some(wanted) = finalize::needs_finalizer(group, &standing)
            && self.context.set_finalizer(group, FINALIZER, wanted).await?
        {
            return Ok(Action::requeue(FOLLOW_UP));
        }
        let Some((observed, plan)) = self.converge(group, standing, memory).await? else {
            return Ok(Action::requeue(POLL));
        };
        self.report(group, &observed, &plan, memory).await?;
        Ok(Action::requeue(if plan.is_in_motion() { FOLLOW_UP } else { POLL }))
    }
}

impl Groups {
    /// Observes, plans and acts. `None` if there is nothing to say yet.
    async fn converge(
        &self,
        group: &ConsumerGroup,
        standing: Standing,
        memory: &mut Memory,
    ) -> Result<Option<(Observed, Plan)>> {
        let Some((observed, admin)) = self.observe(group, standing, memory).await? else {
            return Ok(None);
        };
        let mut plan = plan::plan(group, &observed, memory, Timestamp::now());
        act::act(&self.context, group, admin.as_ref(), &mut plan, memory).await?;
        Ok(Some((observed, plan)))
    }

    async fn report(
        &self,
        group: &ConsumerGroup,
        observed: &Observed,
        plan: &Plan,
        memory: &mut Memory,
    ) -> Result<()> {
        if let Some((status, notices)) = status::next(group, observed, plan, memory, now()) {
            self.context.write_status(group, &status).await?;
            for notice in &notices {
                self.context.publish(group, notice).await;
            }
        }
        Ok(())
    }
}
