//! One broker, as Kubernetes and the controller see it together.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use klamm_wire::{NodeId, messages::permits::BrokerStanding};
use kube::ResourceExt;

use super::Wait;
use crate::{
    cluster::{
        child::{Child, Kind},
        identity::{Broker, Identity},
        observed::Observed,
        pods,
        scaling::Live,
    },
    context::OPERATOR,
};

pub struct Member<'a> {
    pub broker: Broker,
    /// Its set, as that should be.
    pub intent: &'a Child,
    pub pod: Option<&'a Pod>,
    pub claim: Option<&'a PersistentVolumeClaim>,
    /// `None` if it is not registered, or the controller has not answered.
    pub standing: Option<&'a BrokerStanding>,
    pub is_voter: bool,
    /// Its pod is known to be on an earlier template.
    pub is_outdated: bool,
    /// Its pod has no set, or is about to have none.
    pub is_orphan: bool,
}

/// Every broker, and whether each set has worked out its newest revision.
pub fn all<'a>(
    identity: &Identity,
    sets: &'a [Child],
    observed: &'a Observed,
    live: Option<&'a Live>,
) -> (Vec<Member<'a>>, bool) {
    let claims: BTreeMap<_, _> = observed.claims.iter().map(|it| (it.name_any(), it)).collect();
    let standings = live.iter().flat_map(|live| &live.permits.brokers);
    let standings: BTreeMap<_, _> = standings.map(|it| (it.id, it)).collect();
    let (mut members, mut knows_revisions) = (Vec::new(), true);
    for broker in identity.brokers() {
        let Some(intent) = sets.iter().find(|set| set.name == broker.stateful_set) else {
            continue;
        };
        let set = observed.child(Kind::StatefulSet, &intent.name);
        let set = set.filter(|set| set.metadata.deletion_timestamp.is_none());
        let pod = observed.pods.get(&broker.pod);
        let is_outdated = pod.map_or(Some(false), |pod| {
            pods::is_outdated(pod, set.filter(|set| intent.was_applied_to(set))?)
        });
        knows_revisions &= is_outdated.is_some();
        // No set adopts a pod that is stopping, and no budget counts it.
        let staying = pod.filter(|pod| pod.metadata.deletion_timestamp.is_none());
        members.push(Member {
            intent,
            pod,
            claim: claims.get(&broker.claim()).copied(),
            standing: standings.get(&broker.id).copied(),
            is_voter: live.is_some_and(|live| live.voters.contains(&broker.id)),
            is_outdated: is_outdated == Some(true),
            is_orphan: staying
                .is_some_and(|pod| set.is_none() || pod.owner_references().is_empty()),
            broker,
        });
    }
    (members, knows_revisions)
}

impl Member<'_> {
    pub fn is_up(&self) -> bool {
        self.standing.is_some_and(|standing| standing.is_up)
    }

    pub fn is_serving(&self) -> bool {
        self.is_up() && self.pod.is_some_and(pods::is_ready)
    }

    pub fn is_stopping(&self) -> bool {
        self.pod.is_some_and(|pod| pod.metadata.deletion_timestamp.is_some())
    }

    pub fn has_our_permit(&self) -> bool {
        self.standing.is_some_and(|it| it.permit_holder.as_deref() == Some(OPERATOR))
    }

    pub fn is_marked_for_restart(&self) -> bool {
        self.pod.is_some_and(pods::is_marked)
    }

    /// A claim that is being deleted lasts only as long as its pod, so that pod is not just restarted.
    pub fn must_restart(&self) -> bool {
        (self.is_outdated || self.is_marked_for_restart())
            && !self.is_stopping()
            && self.claim.is_none_or(|claim| claim.metadata.deletion_timestamp.is_none())
    }

    /// Why the cluster cannot count on this broker.
    pub fn impairment(&self) -> Option<Wait> {
        let name = &self.broker.pod;
        let standing = self.standing.filter(|it| it.is_up);
        let holder = standing.and_then(|it| it.permit_holder.as_ref());
        let behind = standing.map(|it| &it.behind).filter(|behind| behind.total > 0);
        Some(match (self.pod, holder, behind) {
            (None, ..) => format!("{name} to be created").into(),
            _ if self.is_stopping() => format!("{name} to stop").into(),
            _ if standing.is_none() => format!("{name} to start and register").into(),
            (_, Some(holder), _) => format!("{holder} to return its permit for {name}").into(),
            (_, _, Some(behind)) => Wait {
                what: format!("{name} to be back in sync"),
                partitions: behind.names.clone(),
            },
            _ if !self.is_serving() => format!("{name} to be ready").into(),
            _ => return None,
        })
    }
}

/// What a pass acts on in a broker's standing, without the figures that change all the time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    id: NodeId,
    is_up: bool,
    has_permit: bool,
    is_needed: bool,
    is_behind: bool,
    leads_all_it_should: bool,
}

impl Health {
    pub fn of(standing: &BrokerStanding) -> Self {
        Self {
            id: standing.id,
            is_up: standing.is_up,
            has_permit: standing.permit_holder.is_some(),
            is_needed: standing.obstacle.is_some(),
            is_behind: standing.behind.total > 0,
            leads_all_it_should: standing.leaderships_away == 0,
        }
    }

    pub fn forbids_evictions(&self) -> bool {
        self.has_permit || self.is_behind || (self.is_up && self.is_needed)
    }
}
