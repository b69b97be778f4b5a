//! What a pass can do, and what comes of it.

use std::collections::BTreeMap;

use klamm_crds::Quantity;
use klamm_wire::messages::permits::AlterPermitsResponse;
use kube::api::ObjectMeta;

use super::{
    certificates::{Side, Verification},
    child::{Child, Kind},
    chore::Chore,
    identity::Identity,
    maintenance::{Attempt, exposures},
    scaling::{Reply, Request},
};
use crate::{
    report::{Notice, Problem},
    secrets::Sealed,
};

/// A deletion names the object as it was seen, and never hits a successor of the same name.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Record(Box<Identity>),
    Apply(Child),
    /// Applies a listener's Service. A refusal, as of a port that is taken, holds up nothing else.
    Offer(Child),
    /// Deletes a Service or a policy that the spec no longer needs.
    Withdraw(Kind, Box<ObjectMeta>),
    /// Fails if the Secret has changed since it was seen.
    Store(Box<Sealed>),
    Verify(Verification),
    /// Touches every pod, so that kubelet delivers its files now and not within 90 seconds.
    Hasten,
    MarkForRestart(Box<ObjectMeta>),
    /// Asks for each permit until one is granted, and takes that one's steps.
    Attempt(Vec<Attempt>),
    DeletePod(Box<ObjectMeta>),
    /// Deletes a pod if it is still down, so that its set makes a new one.
    ReplacePod(Box<ObjectMeta>),
    /// Deletes a pod without waiting for its node.
    ForcePod(Box<ObjectMeta>),
    /// Deletes a set of a cluster that has no data, or of a zone that has no brokers left.
    DeleteSet(Box<ObjectMeta>),
    /// Deletes a set and leaves its pods running.
    OrphanSet(Box<ObjectMeta>),
    /// Fails if the claim has changed at all since it was seen.
    DeleteClaim(Box<ObjectMeta>),
    GrowClaim {
        name: String,
        size: Quantity,
    },
    Tend(Chore),
    /// A refusal ends the steps, as a failure does.
    Ask(Request),
    /// Tells of the steps before it.
    Announce(Notice),
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// To the last request.
    pub reply: Reply,
    /// The last answer, if no permit was granted.
    pub denied: Option<AlterPermitsResponse>,
    /// Why Kubernetes would not grow a claim.
    pub growth_refusal: Option<String>,
    /// What failed, and ended no other step.
    pub troubles: Vec<Problem>,
    /// The first pod that failed a probe, and why.
    pub unverified: BTreeMap<Side, String>,
}

impl Outcome {
    /// Takes note of the answer to an attempt. Returns the steps that follow, if it was granted.
    pub fn answered(
        &mut self,
        attempt: &Attempt,
        answer: AlterPermitsResponse,
    ) -> Option<Vec<Step>> {
        let warnings = exposures(attempt, &answer).into_iter().map(Step::Announce);
        self.denied = answer.obstacle.is_some().then_some(answer);
        self.denied.is_none().then(|| attempt.then.iter().cloned().chain(warnings).collect())
    }
}
