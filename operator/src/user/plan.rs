//! What must change for a user to match its spec. It is pure but for the secrets that it draws.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{
    Authentication, KafkaCluster, ListenerStatus, ListenerType, Quantity, User, UserStatus,
};
use klamm_wire::{
    acl::Acl,
    quota::Rates,
    sasl::{Hash, Secret},
};

use super::{
    acls,
    credentials::{self, Proof},
    observe::{Live, Observed},
};
use crate::{directory::Standing, report::Problem, rivalry::Claimant, secrets::Sealed};

/// The protocol carries a rate as a float, which is exact up to here.
const MAX_RATE: u64 = 1 << 53;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    CreateAcls(Vec<Acl>),
    DeleteAcls(Vec<Acl>),
    SetQuota(Rates),
    Store(Box<Sealed>),
    SetPassword(Secret),
    DeletePassword,
}

/// The steps are taken in order, and a failure ends them.
#[derive(Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub problems: Vec<Problem>,
    /// As it is after the steps, but for its conditions.
    pub status: UserStatus,
}

/// Another namespace cannot become a super user by choosing a name. Only the cluster's owner can
/// raise a user that is there.
pub fn has_reserved_name(user: &User, cluster: &KafkaCluster) -> bool {
    let is_super = cluster.spec.authorization.super_users.contains(&user.user_name());
    is_super && user.guest_namespace().is_some() && !user.is_incumbent()
}

pub fn admit(user: &User, cluster: Box<KafkaCluster>) -> Standing {
    if has_reserved_name(user, &cluster) {
        let name = user.user_name();
        let message =
            format!("{name} is a super user, which only the cluster's namespace may create");
        return Standing::Excluded(Problem::fault("ReservedName", message));
    }
    Standing::Served(cluster)
}

/// Limits come before credentials, so that no user ever gets in without its own.
pub fn plan(user: &User, cluster: &KafkaCluster, observed: &Observed, now: Timestamp) -> Plan {
    let status =
        UserStatus { user_name: Some(user.user_name()), ..user.status.clone().unwrap_or_default() };
    let mut plan = Plan { status, ..Plan::default() };
    let is_confined = follow_acls(user, cluster, &observed.live, &mut plan);
    let quotas = &user.spec.quotas;
    let rates = Rates {
        produce: quotas.produce.as_ref().map(rate),
        fetch: quotas.fetch.as_ref().map(rate),
    };
    plan.steps.extend((rates != observed.live.rates).then_some(Step::SetQuota(rates)));
    // Credentials that are out already are kept alive.
    if (is_confined || plan.status.secret_revision.is_some())
        && let Err(problem) = follow_credentials(user, cluster, observed, now, &mut plan)
    {
        plan.problems.push(problem);
    }
    plan
}

/// Takes away all that a user has in Kafka, and first the way in.
pub fn removal(live: &Live) -> Vec<Step> {
    let acls = live.acls.as_ref().filter(|acls| !acls.is_empty());
    let steps = [
        (!live.hashes.is_empty()).then_some(Step::DeletePassword),
        acls.map(|acls| Step::DeleteAcls(acls.iter().cloned().collect())),
        (!live.rates.is_empty()).then(|| Step::SetQuota(Rates::default())),
    ];
    steps.into_iter().flatten().collect()
}

pub fn awaits_authorization() -> Problem {
    Problem::wait("AuthorizationPending", "Waiting for the brokers to restart with authorization")
}

fn rate(quantity: &Quantity) -> u64 {
    let bytes = quantity.thousandths().and_then(|it| u64::try_from(it / 1000).ok());
    bytes.unwrap_or(MAX_RATE).min(MAX_RATE)
}

/// Returns whether the user would be held to its ACLs.
fn follow_acls(user: &User, cluster: &KafkaCluster, live: &Live, plan: &mut Plan) -> bool {
    let is_enabled = cluster.spec.authorization.enabled;
    if !is_enabled && !user.spec.acls.is_empty() {
        let message = "The cluster has no spec.authorization.enabled, so spec.acls would restrict \
                       nothing. Enable that, or remove them";
        plan.problems.push(Problem::fault("AuthorizationDisabled", message));
        return false;
    }
    if !is_enabled && user.guest_namespace().is_some() {
        let message = "The cluster has no spec.authorization.enabled, so a user of this namespace \
                       would have every right in it. Its owner can enable that";
        plan.problems.push(Problem::fault("AuthorizationDisabled", message));
        return false;
    }
    let Some(live) = live.acls.as_ref().filter(|_| is_enabled) else {
        plan.problems.extend(is_enabled.then(awaits_authorization));
        return !is_enabled;
    };
    let (wanted, problems) = acls::wanted(user, live);
    let (missing, surplus): (Vec<_>, Vec<_>) =
        (wanted.difference(live).cloned().collect(), live.difference(&wanted).cloned().collect());
    plan.steps.extend((!missing.is_empty()).then_some(Step::CreateAcls(missing)));
    plan.steps.extend((!surplus.is_empty()).then_some(Step::DeleteAcls(surplus)));
    plan.problems.extend(problems);
    true
}

fn follow_credentials(
    user: &User,
    cluster: &KafkaCluster,
    observed: &Observed,
    now: Timestamp,
    plan: &mut Plan,
) -> Result<(), Problem> {
    let (live, hashes) = (observed.secret.as_ref(), &observed.live.hashes);
    if Authentication::from(user.spec.authentication) != Authentication::Scram && !hashes.is_empty()
    {
        plan.steps.push(Step::DeletePassword);
    }
    if live.is_some_and(|live| live.controller() != user.metadata.uid.as_ref()) {
        // No workload may mount it in this user's name.
        (plan.status.secret_name, plan.status.secret_revision) = (None, None);
        let message =
            format!("Secret {} exists, and does not belong to this User", user.secret_name());
        return Err(Problem::fault("NameConflict", message));
    }
    let listener = listener(user, cluster)?;
    let proof = credentials::proof(user, cluster, observed, now)?;
    let entries = credentials::entries(user, &proof, listener, observed);
    let kept = live.filter(|live| live.data == entries).and_then(credentials::revision);
    let revision = match kept {
        Some(revision) => Some(revision.clone()),
        None => {
            let secret = credentials::sealed(user, live, entries)?;
            let revision = credentials::revision(&secret).cloned();
            plan.steps.push(Step::Store(Box::new(secret)));
            revision
        }
    };
    plan.status.expiry_time = None;
    match proof {
        Proof::Certificate(it) => plan.status.expiry_time = Some(Time(it.certificate.expires)),
        Proof::Password(password) => {
            let is_set = Hash::ALL.iter().all(|hash| hashes.contains(hash));
            let is_current = is_set && revision == plan.status.secret_revision;
            plan.steps.extend((!is_current).then_some(Step::SetPassword(password)));
        }
    }
    plan.status.secret_name = Some(user.secret_name());
    plan.status.secret_revision = revision;
    plan.status.bootstrap_servers.clone_from(&listener.bootstrap_servers);
    Ok(())
}

fn listener<'a>(user: &User, cluster: &'a KafkaCluster) -> Result<&'a ListenerStatus, Problem> {
    let (authentication, name) = (user.spec.authentication.into(), user.spec.listener.as_ref());
    let all = cluster.status.iter().flat_map(|status| &status.listeners);
    let fitting = all.filter(|it| {
        it.authentication == authentication && name.is_none_or(|name| *name == it.name)
    });
    fitting.min_by_key(|it| it.type_ != ListenerType::Internal).ok_or_else(|| {
        let named = name.map(|name| format!(" {name}")).unwrap_or_default();
        let message =
            format!("The cluster has no listener{named} with authentication: {authentication:?}");
        Problem::fault("ListenerNotFound", message)
    })
}
