//! Carries out the deletion of a `ConsumerGroup` resource under `deletionPolicy: Delete`.

use klamm_client::Admin;
use klamm_crds::{ConsumerGroup, DeletionPolicy, KafkaCluster};
use kube::{ResourceExt, api::ListParams, runtime::controller::Action};

use super::{FOLLOW_UP, Groups, POLL, memory::Memory, plan::Plan, workload::name_of};
use crate::{
    cluster_ref::Referent,
    deletion::{self, Deletion},
    directory::Standing,
    error::Result,
    report::{Notice, Problem, list},
};

/// Present only on a resource that has been served, so that no other ever deletes the group.
pub const FINALIZER: &str = "klamm.dev/delete-group";

/// `None` leaves things as they are.
pub fn needs_finalizer(group: &ConsumerGroup, standing: &Standing) -> Option<bool> {
    let deletes = group.spec.deletion_policy == DeletionPolicy::Delete;
    match standing {
        Standing::Paused(_) => None,
        Standing::Blocked(_) if deletes => None,
        Standing::Blocked(_) | Standing::Excluded(_) => Some(false),
        Standing::Served(_) => Some(deletes),
    }
}

/// The resource as if it asked for nothing, which stops its consumers and removes its settings.
pub fn emptied(group: &ConsumerGroup) -> ConsumerGroup {
    let mut group = group.clone();
    (group.spec.workload, group.spec.config, group.spec.offset_reset) = (None, None, None);
    group.spec.topics.clear();
    group
}

impl Groups {
    pub(super) async fn finalize(
        &self,
        group: &ConsumerGroup,
        memory: &mut Memory,
    ) -> Result<Action> {
        if !group.finalizers().iter().any(|name| name == FINALIZER) {
            return Ok(Action::await_change());
        }
        let context = &*self.context;
        let target = (group.spec.deletion_policy == DeletionPolicy::Delete).then_some(());
        let referent = deletion::read_cluster(context, group).await;
        let mut fate = Deletion::of(group, target, &referent, &[]);
        let mut cluster = deletion::available(&referent).map_err(|problem| problem.message);
        if let (Deletion::Delete(()), Referent::Found(found)) = (&fate, &referent) {
            match deletion::read_rivals::<ConsumerGroup>(context, found, &[ListParams::default()])
                .await
            {
                // It may have been paused, or set to Retain, since it was cached.
                Ok(all)
                    if !all.iter().any(|it| it.resource_version() == group.resource_version()) =>
                {
                    return Ok(Action::requeue(FOLLOW_UP));
                }
                Ok(all) => fate = Deletion::of(group, target, &referent, &all),
                Err(error) => cluster = Err(error.to_string()),
            }
        }
        if fate != Deletion::Delete(()) {
            return self.let_go(group, fate.excuse(group)).await;
        }
        self.delete(group, &referent, cluster, memory).await
    }

    /// Takes the next step: the consumers stop first. `cluster` may say why nothing can be done.
    async fn delete(
        &self,
        group: &ConsumerGroup,
        referent: &Referent,
        cluster: Result<&KafkaCluster, String>,
        memory: &mut Memory,
    ) -> Result<Action> {
        let context = &*self.context;
        let (subject, standing) = match &cluster {
            Ok(cluster) => (emptied(group), Standing::Served(Box::new((*cluster).clone()))),
            Err(cause) => {
                let problem = Problem::wait("DeletionBlocked", cause);
                (group.clone(), Standing::Blocked(problem))
            }
        };
        let Some((observed, mut plan)) = self.converge(&subject, standing, memory).await? else {
            return Ok(Action::requeue(POLL));
        };
        let members = observed.kafka().map(|kafka| list(kafka.members().iter().map(name_of)));
        let cause = match (cluster, members) {
            (Ok(_), Some(_)) if observed.set.is_some() => "its consumers are stopping".to_owned(),
            (Ok(_), Some(members)) if !members.is_empty() => {
                format!("it has the members {members}")
            }
            (Ok(cluster), Some(_)) => {
                let id = group.group_id();
                let delete = |admin: Admin| async move { admin.delete_group(id).await };
                match self.outages.call(context, cluster, delete).await {
                    None => return Ok(Action::requeue(POLL)),
                    Some(Err(problem)) => problem.message,
                    Some(Ok(_)) => {
                        let message = format!("Deleted group {id} with its offsets.");
                        return self.let_go(group, Some(Notice::normal("Deleted", message))).await;
                    }
                }
            }
            _ => first_words(&plan),
        };
        if deletion::gives_way(context, group, referent, &cause).await? {
            return self.let_go(group, None).await;
        }
        let is_stopping = observed.kafka().is_some() && observed.set.is_some();
        if !is_stopping {
            plan.problems = vec![deletion::blocked::<ConsumerGroup>(&cause)];
        }
        self.report(group, &observed, &plan, memory).await?;
        Ok(Action::requeue(if is_stopping { FOLLOW_UP } else { deletion::BLOCKED_RETRY }))
    }

    async fn let_go(&self, group: &ConsumerGroup, notice: Option<Notice>) -> Result<Action> {
        if let Some(notice) = notice {
            self.context.publish(group, &notice).await;
        }
        self.context.set_finalizer(group, FINALIZER, false).await?;
        Ok(Action::await_change())
    }
}

fn first_words(plan: &Plan) -> String {
    plan.problems.first().map(|problem| problem.message.clone()).unwrap_or_default()
}
