//! Gives a broker an empty disk, which it fills from the other replicas.

use k8s_openapi::{
    api::core::v1::Pod,
    jiff::{SignedDuration, Timestamp},
};
use klamm_crds::REPLACE_ANNOTATION;
use klamm_wire::messages::permits::purpose;
use kube::ResourceExt;

use super::{Facts, Turn, Wait, disruption::permitted, member::Member, roll};
use crate::{
    cluster::{pods, step::Step},
    report::{Notice, Problem, list},
};

pub const REASON: &str = "its disk is replaced";
pub const DISCARD: &str = "discard-data";

/// Far longer than a claim and its pod are ever made apart.
const CLAIM_PATIENCE: SignedDuration = SignedDuration::from_secs(15);

fn annotation<'a>(member: &Member<'a>) -> Option<&'a str> {
    member.claim?.annotations().get(REPLACE_ANNOTATION).map(String::as_str)
}

fn is_annotated(member: &Member) -> bool {
    matches!(annotation(member), Some("true" | DISCARD))
}

fn is_losing_its_claim(member: &Member) -> bool {
    member.claim.is_some_and(|claim| claim.metadata.deletion_timestamp.is_some())
}

fn is_scheduled(pod: &Pod) -> bool {
    pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some())
}

/// A set makes claims as it makes pods, so one that was made while its old claim went gets none.
pub(super) fn has_lost_its_claim(member: &Member, now: Timestamp) -> bool {
    let waiting = member.pod.filter(|pod| member.claim.is_none() && !is_scheduled(pod));
    let created = waiting.and_then(|pod| pod.metadata.creation_timestamp.as_ref());
    created.is_some_and(|created| now.duration_since(created.0) > CLAIM_PATIENCE)
}

pub(super) fn misspelt(facts: &Facts) -> Option<Problem> {
    let is_misspelt =
        |it: &&Member| !is_annotated(it) && annotation(it).is_some_and(|value| value != "false");
    let claims = list(facts.members.iter().filter(is_misspelt).map(|it| it.broker.claim()));
    let message = format!("{REPLACE_ANNOTATION} must be true or {DISCARD} on {claims}");
    (!claims.is_empty()).then(|| Problem::fault("InvalidAnnotation", message))
}

pub(super) fn refilling(facts: &Facts) -> Option<Problem> {
    let refilling = facts.members.iter().filter(|it| it.standing.is_some_and(|it| it.is_refilling));
    let pods = list(refilling.map(|member| &member.broker.pod));
    let message = format!(
        "Filling the empty disk of {pods} at up to spec.rebalance.throttle, which must be above \
         the rate of writes to its partitions"
    );
    (!pods.is_empty()).then(|| Problem::wait("Refilling", message))
}

/// `None` if no disk is to be replaced. A claim that a user has deleted lasts until its pod stops,
/// so it is treated as one that is annotated, except that no pod is forced for it.
pub(super) fn turn(facts: &Facts) -> Option<Turn> {
    let due = facts.members.iter().filter(|it| is_annotated(it) || is_losing_its_claim(it));
    let due: Vec<_> = due.collect();
    let member = *due
        .iter()
        .min_by_key(|it| (!it.has_our_permit(), it.is_up(), it.impairment().is_none()))?;
    let (steps, wait) = match go_ahead(facts, member) {
        Ok(steps) => (steps, "the old disk to go".into()),
        Err(wait) => (Vec::new(), wait),
    };
    Some(Turn { steps, status: roll::status(&[member], REASON.into(), due.len(), wait) })
}

fn go_ahead(facts: &Facts, member: &Member) -> Result<Vec<Step>, Wait> {
    if facts.permits.is_none() {
        return Err("the controller to answer".into());
    }
    let then = steps(facts, member);
    if then.is_empty() {
        return Err(match member.is_stopping() {
            true => format!("{} to stop", member.broker.pod).into(),
            false => format!("claim {} to be deleted", member.broker.claim()).into(),
        });
    }
    // A broker that is down takes nothing more away, and must not wait for others that are.
    if member.is_up() || member.pod.is_some_and(pods::is_ready) {
        let mut others = facts.members.iter().filter(|it| it.broker != member.broker);
        if let Some(wait) = others.find_map(Member::impairment).or_else(|| facts.bar_to_permits()) {
            return Err(wait);
        }
    }
    let discards = annotation(member) == Some(DISCARD);
    let purpose = if discards { purpose::DISCARD } else { purpose::REPLACE };
    Ok(permitted(purpose, &[&[member]], |_| then.clone()))
}

/// What is left to do. The claim goes first, or a new pod would mount it again.
fn steps(facts: &Facts, member: &Member) -> Vec<Step> {
    let (name, mut steps) = (&member.broker.pod, Vec::new());
    if let Some(claim) = member.claim.filter(|_| !is_losing_its_claim(member)) {
        steps.push(Step::DeleteClaim(Box::new(claim.metadata.clone())));
    }
    let metadata = |pod: &Pod| Box::new(pod.metadata.clone());
    match member.pod.map(|pod| (pod, &pod.metadata.deletion_timestamp)) {
        Some((pod, None)) if !steps.is_empty() || is_scheduled(pod) => {
            steps.push(Step::DeletePod(metadata(pod)));
        }
        // That time is the end of its grace period.
        Some((pod, Some(end))) if facts.now > end.0 && is_annotated(member) && !member.is_up() => {
            let message = format!("Forced the deletion of {name}, whose node did not stop it.");
            steps.push(Step::ForcePod(metadata(pod)));
            steps.push(Step::Announce(Notice::warning("PodForced", message)));
            return steps;
        }
        _ => {}
    }
    if !steps.is_empty() {
        let message = format!("Replacing {} with an empty disk for {name}.", member.broker.claim());
        steps.push(Step::Announce(Notice::normal("DiskDiscarded", message)));
    }
    steps
}
