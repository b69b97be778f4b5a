//! Takes a user out of Kafka, when its resource is deleted or its namespace is no longer allowed.

use klamm_client::Admin;
use klamm_crds::{DeletionPolicy, KafkaCluster, User};
use kube::{ResourceExt, api::ListParams, runtime::controller::Action};

use super::{
    Plan, Users, act,
    observe::ask_brokers,
    plan::{awaits_authorization, has_reserved_name, removal},
};
use crate::{
    cluster_ref::{self, Referent},
    deletion::{self, BLOCKED_RETRY, Deletion},
    directory::Standing,
    error::Result,
    outage::Reply,
    report::{Problem, sentences},
    rivalry::Claimant,
    runner::RETRY,
};

pub const FINALIZER: &str = "klamm.dev/delete-user";

fn deletes(user: &User) -> bool {
    user.spec.deletion_policy != Some(DeletionPolicy::Retain)
}

/// Whether the resource has a user to delete, or is about to. `None` leaves things as they are.
pub fn needs_finalizer(user: &User, standing: &Standing) -> Option<bool> {
    let has_a_user = match standing {
        Standing::Paused(_) => return None,
        Standing::Excluded(_) => false,
        Standing::Blocked(_) => user.is_incumbent(),
        Standing::Served(_) => true,
    };
    Some(has_a_user && deletes(user))
}

/// A resource with a reserved name neither deletes that user nor inherits it.
pub fn deletion_of(user: &User, referent: &Referent, others: &[User]) -> Deletion<()> {
    let is_refused =
        |it: &User| matches!(referent, Referent::Found(cluster) if has_reserved_name(it, cluster));
    let others: Vec<_> = others.iter().filter(|it| !is_refused(it)).cloned().collect();
    Deletion::of(user, (deletes(user) && !is_refused(user)).then_some(()), referent, &others)
}

impl Users {
    /// Nothing here trusts a cache.
    pub(super) async fn finalize(&self, user: &User) -> Result<Action> {
        if !user.finalizers().iter().any(|name| name == FINALIZER) {
            return Ok(Action::await_change());
        }
        let referent = deletion::read_cluster(&self.context, user).await;
        if let Referent::Forbidden(refusal) = &referent
            && user.is_incumbent()
        {
            // Deleting the resource is no way to keep the access that its namespace has lost.
            let is_known = self.directory.forbidding_cluster(user).is_some();
            return match self.expel(user, refusal.clone()).await {
                Standing::Excluded(_) if is_known => self.let_go(user).await,
                _ => self.wait(user, &referent, &refusal.message).await,
            };
        }
        let decide = |others| deletion_of(user, &referent, others);
        let others = match (decide(&[]), &referent) {
            (Deletion::Delete(()), Referent::Found(cluster)) => {
                let all =
                    deletion::read_rivals::<User>(&self.context, cluster, &[ListParams::default()])
                        .await;
                match all {
                    Ok(all)
                        if all
                            .iter()
                            .any(|it| it.resource_version() == user.resource_version()) =>
                    {
                        all
                    }
                    // It may have been paused, or set to Retain, since it was cached.
                    Ok(_) => return Ok(Action::requeue(RETRY)),
                    Err(error) => return self.wait(user, &referent, &error.to_string()).await,
                }
            }
            _ => Vec::new(),
        };
        let deletion = decide(&others);
        if deletion == Deletion::Delete(()) {
            let removed = match deletion::available(&referent) {
                Ok(cluster) => self.remove(user, cluster).await,
                Err(problem) => Some(Err(problem)),
            };
            match removed {
                None => return Ok(Action::requeue(RETRY)),
                Some(Err(problem)) => return self.wait(user, &referent, &problem.message).await,
                Some(Ok(())) => {}
            }
        }
        if let Some(notice) = deletion.excuse(user) {
            self.context.publish(user, &notice).await;
        }
        self.let_go(user).await
    }

    /// A user loses its access with its namespace. Until that is done, its status is kept.
    pub(super) async fn expel(&self, user: &User, refusal: Problem) -> Standing {
        let cluster = self.directory.forbidding_cluster(user).filter(|_| user.is_incumbent());
        let Some(cluster) = cluster else { return Standing::Excluded(refusal) };
        let removed = match (
            self.directory.has_admitted_rival(user, &cluster),
            cluster_ref::unavailability(&cluster),
        ) {
            (Some(true), _) => Some(Ok(())),
            (Some(false), None) => self.remove(user, &cluster).await,
            _ => None,
        };
        if removed == Some(Ok(())) {
            return Standing::Excluded(refusal);
        }
        let message = sentences([&refusal.message, "The user is yet to be removed from Kafka"]);
        Standing::Blocked(Problem { message, ..refusal })
    }

    async fn remove(&self, user: &User, cluster: &KafkaCluster) -> Reply<()> {
        let ask = |admin: Admin| async move { ask_brokers(user, &admin).await };
        Some(match self.outages.call(&self.context, cluster, ask).await? {
            Ok((live, _)) if live.acls.is_none() && cluster.spec.authorization.enabled => {
                Err(awaits_authorization())
            }
            Ok((live, admin)) => act::take_all(&self.context, user, &admin, &removal(&live)).await,
            Err(problem) => Err(problem),
        })
    }

    async fn wait(&self, user: &User, referent: &Referent, cause: &str) -> Result<Action> {
        if deletion::gives_way(&self.context, user, referent, cause).await? {
            return self.let_go(user).await;
        }
        self.report(user, Plan::blocked(user, deletion::blocked::<User>(cause))).await?;
        Ok(Action::requeue(BLOCKED_RETRY))
    }

    async fn let_go(&self, user: &User) -> Result<Action> {
        self.context.set_finalizer(user, FINALIZER, false).await?;
        Ok(Action::await_change())
    }
}
