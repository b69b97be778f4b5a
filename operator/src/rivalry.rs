//! Which of several resources for one topic, group or user is served.

use std::borrow::Cow;

use klamm_crds::ClusterRef;
use kube::ResourceExt;

use crate::{cluster_ref::ClusterKey, report::Problem, runner::Watched};

pub const CONFLICT: &str = "Conflict";

/// A resource that stands for something in a cluster.
pub trait Claimant: Watched {
    /// What it stands for: "topic", "group" or "user".
    const SUBJECT: &'static str;
    /// The reason of the warning that this was kept against the resource's policy.
    const KEPT: &'static str;

    fn cluster_ref(&self) -> &ClusterRef;

    fn kafka_name(&self) -> Cow<'_, str>;

    /// Whether its status shows that it is the one that is served.
    fn is_incumbent(&self) -> bool;

    /// Whether it gives way to a rival in the cluster's namespace, however young that is.
    fn yields_to_owner(&self) -> bool {
        false
    }

    fn claim(&self) -> Claim {
        Claim { cluster: ClusterKey::named_by(self), kafka_name: self.kafka_name().into_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    pub cluster: ClusterKey,
    pub kafka_name: String,
}

/// Whether `other` is a different resource with the same claim. Only one that its cluster admits
/// is a rival, which is for the caller to see to.
pub fn competes<K: Claimant>(object: &K, other: &K) -> bool {
    let (own, others) = (object.meta(), other.meta());
    object.claim() == other.claim()
        && (&own.namespace, &own.name) != (&others.namespace, &others.name)
}

/// The lowest wins, so the older one. Timestamps have whole seconds, so a tie goes to the one that
/// is served already, and then by name.
pub fn rank<K: Claimant>(object: &K) -> impl Ord + use<K> {
    (
        object.yields_to_owner(),
        object.creation_timestamp(),
        !object.is_incumbent(),
        object.namespace(),
        object.name_any(),
    )
}

pub fn conflict<'a, K: Claimant>(
    object: &'a K,
    rivals: impl Iterator<Item = &'a K>,
) -> Option<Problem> {
    let mut all: Vec<_> = rivals.chain([object]).collect();
    all.sort_by_cached_key(|it| rank(*it));
    let first_yields = all.first()?.yields_to_owner();
    all.retain(|it| it.yields_to_owner() == first_yields);
    // What one namespace has, no other takes from it, not even with an older resource.
    let holder = all.iter().find(|it| it.is_incumbent()).map(|it| it.namespace());
    let winner = all.into_iter().find(|it| holder.as_ref().is_none_or(|ns| *ns == it.namespace()));
    let winner = winner.filter(|it| rank(*it) != rank(object))?;
    let (kind, subject, name) = (K::kind(&()), K::SUBJECT, object.kafka_name());
    let older =
        if winner.creation_timestamp() <= object.creation_timestamp() { "older " } else { "" };
    let winner = name_for(object, winner);
    Some(Problem::fault(
        CONFLICT,
        format!("The {older}{kind} resource {winner} has {subject} {name}"),
    ))
}

/// How to name `other` in what is said of `object`.
pub fn name_for<K: Claimant>(object: &K, other: &K) -> String {
    match other.namespace().filter(|_| other.namespace() != object.namespace()) {
        Some(namespace) => format!("{namespace}/{}", other.name_any()),
        None => other.name_any(),
    }
}
