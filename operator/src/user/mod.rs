//! The `User` controller.

mod acls;
mod act;
mod credentials;
mod finalize;
mod observe;
mod plan;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, sync::Arc};

use klamm_crds::{ClusterRef, KafkaCluster, User, UserStatus};
use kube::{
    core::DeserializeGuard,
    runtime::{Controller, controller::Action},
};

pub use self::credentials::{CLIENT_PROPERTIES, LIBRDKAFKA_PROPERTIES, MOUNT};
use self::{finalize::FINALIZER, plan::Plan};
use crate::{
    cluster_ref::NAMESPACE_NOT_ALLOWED,
    context::{Context, now},
    directory::{Directory, Standing, UNTIL_LISTED},
    error::Result,
    outage::Outages,
    report::{Conditions, Notice, Problem},
    rivalry::Claimant,
    runner::{self, RETRY, Reconciler},
};

pub fn controller(
    context: Arc<Context>,
    directory: Arc<Directory<User>>,
    controller: Controller<DeserializeGuard<User>>,
) -> impl Future<Output = ()> {
    runner::run(controller, Users { context, directory, outages: Outages::default() })
}

impl Claimant for User {
    const SUBJECT: &'static str = "user";
    const KEPT: &'static str = "UserKept";

    fn cluster_ref(&self) -> &ClusterRef {
        &self.spec.cluster_ref
    }

    fn kafka_name(&self) -> Cow<'_, str> {
        self.user_name().into()
    }

    fn is_incumbent(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.user_name.is_some())
    }

    fn yields_to_owner(&self) -> bool {
        self.guest_namespace().is_some()
    }
}

struct Users {
    context: Arc<Context>,
    directory: Arc<Directory<User>>,
    outages: Outages,
}

impl Reconciler for Users {
    type Object = User;

    fn context(&self) -> &Context {
        &self.context
    }

    async fn reconcile(&self, user: &User) -> Result<Action> {
        if user.metadata.deletion_timestamp.is_some() {
            return self.finalize(user).await;
        }
        let Some(standing) = self.directory.standing(user) else {
            return Ok(Action::requeue(UNTIL_LISTED));
        };
        let standing = match standing {
            Standing::Excluded(it) if it.reason == NAMESPACE_NOT_ALLOWED => {
                self.expel(user, it).await
            }
            Standing::Served(cluster) => plan::admit(user, cluster),
            other => other,
        };
        if let Some(wanted) = finalize::needs_finalizer(user, &standing)
            && self.context.set_finalizer(user, FINALIZER, wanted).await?
        {
            return Ok(Action::requeue(RETRY));
        }
        let plan = match standing {
            Standing::Excluded(problem) => Plan { problems: vec![problem], ..Plan::default() },
            Standing::Paused(it) | Standing::Blocked(it) => Plan::blocked(user, it),
            Standing::Served(cluster) => match self.serve(user, &cluster).await {
                Some(plan) => plan,
                None => return Ok(Action::requeue(RETRY)),
            },
        };
        let resync = self.context.options.resync();
        let next = if plan.problems.is_empty() { resync } else { RETRY.min(resync) };
        self.report(user, plan).await?;
        Ok(Action::requeue(next))
    }
}

impl Users {
    /// `None` if there is nothing to say yet.
    async fn serve(&self, user: &User, cluster: &KafkaCluster) -> Option<Plan> {
        let (observed, admin) = match self.observe(user, cluster).await? {
            Ok(observed) => observed,
            Err(problem) => return Some(Plan::blocked(user, problem)),
        };
        let mut plan = plan::plan(user, cluster, &observed, now());
        act::act(&self.context, user, &admin, &mut plan).await;
        Some(plan)
    }

    async fn report(&self, user: &User, plan: Plan) -> Result<()> {
        let generation = user.metadata.generation;
        let previous = user.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let well = Notice::normal("Reconciled", "The user matches its spec.");
        let conditions = Conditions { previous, generation, now: now() };
        let (ready, notice) = conditions.ready(&plan.problems, well);
        let status =
            UserStatus { observed_generation: generation, conditions: vec![ready], ..plan.status };
        if user.status.as_ref() != Some(&status) {
            self.context.write_status(user, &status).await?;
            if let Some(notice) = notice {
                self.context.publish(user, &notice).await;
            }
        }
        Ok(())
    }
}

impl Plan {
    /// Keeps what is known.
    fn blocked(user: &User, problem: Problem) -> Self {
        Self {
            steps: Vec::new(),
            problems: vec![problem],
            status: user.status.clone().unwrap_or_default(),
        }
    }
}
