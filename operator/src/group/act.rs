//! Carries out a group's plan.

use klamm_client::{Admin, ConfigResource, Error};
use klamm_crds::ConsumerGroup;
use klamm_wire::ErrorCode;
use kube::{
    ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};

use super::{
    memory::Memory,
    observe::set_api,
    plan::{Plan, Step},
    reset,
};
use crate::{
    cluster,
    context::{Context, OPERATOR, forced_apply},
    error::{Result, WhileTrying},
    report::Problem,
};

/// What fails becomes one of the plan's problems, and holds up no other step.
pub async fn act(
    context: &Context,
    group: &ConsumerGroup,
    admin: Option<&Admin>,
    plan: &mut Plan,
    memory: &mut Memory,
) -> Result<()> {
    for warning in &plan.warnings {
        context.publish(group, warning).await;
    }
    for (step, notice) in &plan.steps {
        let outcome = match (in_kubernetes(context, group, step).await, admin) {
            (Err(error), _) if error.is_stale_view() => return Err(error),
            (Err(error), _) => Err(Problem::fault("ReconcileFailed", error.to_string())),
            (Ok(()), Some(admin)) => in_kafka(admin, group, step, memory).await,
            (Ok(()), None) => Ok(true),
        };
        match (outcome, notice) {
            (Ok(true), Some(notice)) => context.publish(group, notice).await,
            (Ok(_), _) => {}
            (Err(problem), _) => plan.problems.insert(0, problem),
        }
    }
    Ok(())
}

async fn in_kubernetes(context: &Context, group: &ConsumerGroup, step: &Step) -> Result<()> {
    let (sets, name) = (set_api(context, group), group.name_any());
    let written = match step {
        Step::ApplySet(set) => {
            sets.patch(&name, &forced_apply(), &Patch::Apply(set)).await.map(drop)
        }
        Step::PatchSet(patch) => {
            let params = PatchParams { field_manager: Some(OPERATOR.into()), ..Default::default() };
            sets.patch(&name, &params, &Patch::Merge(patch)).await.map(drop)
        }
        Step::DeleteSet(uid) => {
            let seen = Preconditions { uid: uid.clone(), resource_version: None };
            sets.delete_opt(&name, &DeleteParams::background().preconditions(seen)).await.map(drop)
        }
        Step::DeletePod(pod) => return cluster::delete(context, &**pod).await,
        Step::Configure(_) | Step::RemoveMembers(_) | Step::Reset { .. } => Ok(()),
    };
    written.trying_to(format!("change StatefulSet {name}"))
}

/// Returns false if the step turned out to be needless.
async fn in_kafka(
    admin: &Admin,
    group: &ConsumerGroup,
    step: &Step,
    memory: &mut Memory,
) -> Result<bool, Problem> {
    let name = group.group_id();
    let outcome = match step {
        Step::Configure(changes) => {
            let resource = ConfigResource::Group(name.to_owned());
            admin.alter_configs(&resource, changes).await.map(|()| true)
        }
        Step::RemoveMembers(members) => {
            admin.remove_static_members(name, members).await.map(|removed| !removed.is_empty())
        }
        Step::Reset { id, offsets } => match admin.reset_offsets(name, id, offsets).await {
            // A member has joined meanwhile, which the next pass will see.
            Err(error) if error.code() == Some(ErrorCode::NON_EMPTY_GROUP) => Ok(false),
            Err(error) if error.code().is_some() && !error.is_retriable() => {
                let problem = reset::invalid(&error);
                memory.refused_reset =
                    group.spec.offset_reset.clone().map(|it| (it, problem.clone()));
                return Err(problem);
            }
            outcome => outcome.map(|_| true),
        },
        Step::ApplySet(_) | Step::PatchSet(_) | Step::DeleteSet(_) | Step::DeletePod(_) => Ok(true),
    };
    outcome.map_err(|error| refusal(&error))
}

fn refusal(error: &Error) -> Problem {
    let problem = Problem::from_kafka(error);
    match error.code() {
        Some(ErrorCode::INVALID_CONFIG) => Problem { reason: "InvalidConfig", ..problem },
        _ => problem,
    }
}
