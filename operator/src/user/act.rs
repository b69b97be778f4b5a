//! Carries out a user's plan.

use klamm_client::Admin;
use klamm_crds::{User, UserStatus};
use klamm_wire::{acl::AclFilter, quota::Entity, sasl::Hash};
use kube::ResourceExt;

use super::plan::{Plan, Step};
use crate::{
    context::Context,
    report::{Notice, Problem, list},
};

pub async fn act(context: &Context, user: &User, admin: &Admin, plan: &mut Plan) {
    if let Err(problem) = take_all(context, user, admin, &plan.steps).await {
        plan.problems.insert(0, problem);
        // A revision is recorded only once the brokers have its password.
        let last = user.status.clone().unwrap_or_default();
        plan.status = UserStatus { user_name: plan.status.user_name.take(), ..last };
    }
}

pub async fn take_all(
    context: &Context,
    user: &User,
    admin: &Admin,
    steps: &[Step],
) -> Result<(), Problem> {
    for step in steps {
        let notice = take(context, user, admin, step).await?;
        context.publish(user, &notice).await;
    }
    Ok(())
}

async fn take(
    context: &Context,
    user: &User,
    admin: &Admin,
    step: &Step,
) -> Result<Notice, Problem> {
    let (name, refused) = (&user.user_name(), |error| Problem::from_kafka(&error));
    Ok(match step {
        Step::CreateAcls(acls) => {
            admin.create_acls(acls).await.map_err(refused)?;
            Notice::normal("AclsAdded", format!("Added: {}.", list(acls)))
        }
        Step::DeleteAcls(acls) => {
            let filters: Vec<_> = acls.iter().cloned().map(AclFilter::exactly).collect();
            admin.delete_acls(&filters).await.map_err(refused)?;
            Notice::normal("AclsRemoved", format!("Removed: {}.", list(acls)))
        }
        Step::SetQuota(rates) => {
            admin.set_quota(&Entity::user(name), *rates).await.map_err(refused)?;
            let rate = |(key, rate): (_, Option<u64>)| {
                rate.map_or_else(|| format!("no {key}"), |rate| format!("{key}={rate}"))
            };
            Notice::normal(
                "QuotasApplied",
                format!("User {name} has {}.", list(rates.by_key().map(rate))),
            )
        }
        Step::Store(secret) => {
            let written = secret.write(context, &user.namespace().unwrap_or_default()).await;
            written.map_err(|error| Problem::fault("ReconcileFailed", error.to_string()))?;
            Notice::normal("SecretWritten", format!("Wrote Secret {}.", secret.name()))
        }
        Step::SetPassword(password) => {
            for hash in Hash::ALL {
                admin.set_password(name, hash, password).await.map_err(refused)?;
            }
            Notice::normal("PasswordSet", format!("Set the password of user {name}."))
        }
        Step::DeletePassword => {
            for hash in Hash::ALL {
                admin.delete_password(name, hash).await.map_err(refused)?;
            }
            Notice::normal("PasswordRemoved", format!("Removed the password of user {name}."))
        }
    })
}
