//! Everything that takes a broker down on purpose: restarts, new disks, and evictions.
//!
//! Only the brokers' controller knows whether a broker can be spared, so a running one is stopped
//! only under its permit. Evictions ask for none, so the budget is closed before a permit is taken.

pub mod budget;
mod causes;
mod disruption;
mod member;
mod replace;
mod roll;
pub mod status;
mod upgrade;

use k8s_openapi::jiff::Timestamp;
use klamm_crds::{KafkaCluster, RollStatus};
use klamm_wire::messages::permits::DescribePermitsResponse;

use self::{budget::Budget, member::Member};
pub use self::{
    causes::{RESTARTED_FOR_ANNOTATION, SETTINGS_ANNOTATION, request},
    disruption::{Attempt, exposures},
    member::Health,
};
use super::{
    child::Child, chore::Chore, growth, identity::Identity, names::Names, observed::Observed, pods,
    step::Step,
};
use crate::report::Problem;

#[derive(Debug)]
pub struct Maintenance {
    /// To be applied before the steps.
    pub budget: Budget,
    pub steps: Vec<Step>,
    pub roll: Option<RollStatus>,
    /// What is told before the state of the pods.
    pub problems: Vec<Problem>,
    /// What is told after it.
    pub pending: Vec<Problem>,
    /// Whether every pod is known to be on its set's template.
    pub is_current: bool,
}

/// What every decision of one pass rests on.
struct Facts<'a> {
    cluster: &'a KafkaCluster,
    identity: &'a Identity,
    observed: &'a Observed,
    /// `None` if the controller of this very cluster has not answered. Unknown means wait.
    permits: Option<&'a DescribePermitsResponse>,
    members: Vec<Member<'a>>,
    now: Timestamp,
}

/// What has to happen first, in words that follow "waiting for".
#[derive(Clone, Debug, Default, PartialEq)]
struct Wait {
    what: String,
    partitions: Vec<String>,
}

impl<T: Into<String>> From<T> for Wait {
    fn from(what: T) -> Self {
        Self { what: what.into(), partitions: Vec::new() }
    }
}

/// The next part of a roll or a replacement.
struct Turn {
    steps: Vec<Step>,
    status: RollStatus,
}

/// `sets` are the StatefulSets as they should be.
pub fn plan(
    cluster: &KafkaCluster,
    identity: &Identity,
    sets: &[Child],
    observed: &Observed,
    now: Timestamp,
) -> Maintenance {
    let live = observed.live(identity).and_then(|live| live.as_ref().ok());
    let (members, knows_revisions) = member::all(identity, sets, observed, live);
    let permits = live.map(|live| &live.permits);
    let facts = Facts { cluster, identity, observed, permits, members, now };
    let is_current = knows_revisions && facts.members.iter().all(|it| !it.is_outdated);
    let problems = replace::misspelt(&facts).into_iter().chain(replace::refilling(&facts));
    let (problems, mut pending) = (problems.collect(), Vec::new());

    // A replacement waits for the other brokers, one of which only a restart may heal.
    let is_to_be_healed =
        |it: &Member| it.must_restart() && it.is_up() && it.impairment().is_some();
    let gives_way =
        |turn: &Turn| turn.steps.is_empty() && facts.members.iter().any(is_to_be_healed);
    let turn =
        replace::turn(&facts).filter(|turn| !gives_way(turn)).or_else(|| match knows_revisions {
            true => roll::turn(&facts),
            false => facts.last_roll().cloned().map(|status| Turn { steps: Vec::new(), status }),
        });
    let (mut steps, roll) = turn.map_or((Vec::new(), None), |it| (it.steps, Some(it.status)));
    // Before it has formed, a cluster is only starting.
    let roll = roll.filter(|_| identity.formed.is_some());

    let small_sets = growth::small_sets(cluster, sets, observed);
    let budget = if !small_sets.is_empty() || facts.has_orphans() {
        Budget::Sealed
    } else if roll.is_some() {
        Budget::Closed("the roll to end".into())
    } else {
        facts.bar_to_evictions().map_or(Budget::open(identity), |wait| Budget::Closed(wait.what))
    };
    if budget == Budget::Sealed {
        steps.clear();
        if budget::is_sealed(&Names::of(cluster), observed) {
            steps
                .extend(small_sets.iter().map(|it| Step::OrphanSet(Box::new(it.metadata.clone()))));
        }
        pending.push(Problem::wait("Updating", "Making the StatefulSets again"));
    } else if let Some(step) = facts.revive().or_else(|| facts.unused_permits().map(Step::Tend)) {
        steps = vec![step];
    }

    if !knows_revisions {
        pending.push(Problem::wait("Updating", "Updating the StatefulSets"));
    } else if is_current && roll.is_none() {
        let (chore, problem) = upgrade::finalize(&facts);
        steps.extend(chore.into_iter().map(Step::Tend));
        pending.extend(problem);
    }
    Maintenance { budget, steps, roll, problems, pending, is_current }
}

impl Facts<'_> {
    fn last_roll(&self) -> Option<&RollStatus> {
        self.cluster.status.as_ref()?.roll.as_ref()
    }

    /// Pods that no set owns, which a budget of `maxUnavailable` counts as spares.
    fn has_orphans(&self) -> bool {
        self.members.iter().any(|member| member.is_orphan)
    }

    /// Permits whose pods were never deleted, as when the operator was killed in between. They are
    /// taken again if they are still needed.
    fn unused_permits(&self) -> Option<Chore> {
        let unused = self.members.iter().filter(|it| it.has_our_permit() && it.is_serving());
        let unused: Vec<_> = unused.map(|member| member.broker.id).collect();
        (!unused.is_empty()).then_some(Chore::ReturnPermits(unused))
    }

    /// Replaces one pod in which no broker runs. That needs no permit, and waits for nothing.
    fn revive(&self) -> Option<Step> {
        let is_due = |member: &&Member| {
            member.pod.is_some_and(pods::is_down)
                && (member.must_restart() || replace::has_lost_its_claim(member, self.now))
        };
        let pod = self.members.iter().find(is_due)?.pod?;
        Some(Step::ReplacePod(Box::new(pod.metadata.clone())))
    }

    fn bar_to_evictions(&self) -> Option<Wait> {
        let Some(permits) = self.permits else { return Some("the controller to answer".into()) };
        if self.identity.progress.removing.is_some() {
            return Some("a broker's removal to end".into());
        }
        let obstacle = |member: &Member| {
            let obstacle = member.standing?.obstacle.as_ref()?;
            Some(
                format!("the cluster to be able to spare {}: {obstacle}", member.broker.pod).into(),
            )
        };
        // A broker may be registered that the operator does not run.
        let stranger = permits.brokers.iter().find(|it| Health::of(it).forbids_evictions());
        (self.members.iter().find_map(Member::impairment))
            .or_else(|| self.members.iter().find_map(obstacle))
            .or_else(|| {
                Some(format!("broker {} to be in sync, with no permit", stranger?.id).into())
            })
    }

    /// What Kubernetes may yet do to a broker, which the controller cannot know of.
    fn bar_to_permits(&self) -> Option<Wait> {
        if self.identity.progress.removing.is_some() {
            return Some("a broker's removal to end".into());
        }
        // The budget is read before the pods, so an eviction that has left it shows in them.
        let mut pods = self.observed.pods.iter();
        let stopping = pods.find(|(_, pod)| pod.metadata.deletion_timestamp.is_some());
        let stopping = stopping.map(|(name, _)| format!("{name} to stop"));
        let budget = || budget::bar_to_permits(&Names::of(self.cluster), self.observed);
        stopping.or_else(budget).map(Wait::from)
    }
}
