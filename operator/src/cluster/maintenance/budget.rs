//! The disruption budget, which lets a node drain take a broker only while the cluster is at rest.

use klamm_crds::{KafkaCluster, MAX_REPLICAS};
use serde_json::{Value, json};

use crate::cluster::{
    child::{Child, Kind},
    identity::Identity,
    names::Names,
    observed::Observed,
    pods,
};

/// More pods than any cluster has, even while its zones change.
const UNREACHABLE: i32 = 10 * MAX_REPLICAS;

#[derive(Clone, Debug, PartialEq)]
pub enum Budget {
    /// One eviction. Kubernetes expects no pods of a set that has none, so `maxUnavailable` would
    /// not miss a zone's only broker, and the budget then takes a `floor`. That comes from the
    /// brokers that exist: the spec's number would allow extra evictions while scaling.
    Open { floor: Option<i32> },
    /// None, while it waits for this.
    Closed(String),
    /// None, even while pods have no StatefulSet. `maxUnavailable` would count those as spares.
    Sealed,
}

impl Budget {
    pub(super) fn open(identity: &Identity) -> Self {
        let brokers = identity.broker_count();
        let has_a_lone_broker = brokers > 1 && identity.zones.iter().any(|zone| zone.brokers == 1);
        Self::Open { floor: has_a_lone_broker.then_some(brokers - 1) }
    }

    pub fn child(&self, cluster: &KafkaCluster) -> Child {
        let names = Names::of(cluster);
        let mut spec = match self {
            Self::Open { floor: None } => json!({"maxUnavailable": 1}),
            Self::Open { floor: Some(brokers) } => json!({"minAvailable": brokers}),
            Self::Closed(_) => json!({"maxUnavailable": 0}),
            Self::Sealed => json!({"minAvailable": UNREACHABLE}),
        };
        spec["selector"] = json!({"matchLabels": names.selector(None)});
        Child::new(cluster, Kind::PodDisruptionBudget, names.brokers(), None, json!({"spec": spec}))
    }
}

/// The budget, if Kubernetes has seen its spec and allows no eviction. Until it has, the API server
/// refuses them all, but one that it granted before may not show yet.
fn shut<'a>(names: &Names, observed: &'a Observed) -> Option<&'a Value> {
    let budget = observed.child(Kind::PodDisruptionBudget, &names.brokers())?;
    let is_shut = pods::is_caught_up(budget) && budget.data["status"]["disruptionsAllowed"] == 0;
    is_shut.then_some(&budget.data)
}

pub fn is_sealed(names: &Names, observed: &Observed) -> bool {
    shut(names, observed).is_some_and(|budget| budget["spec"]["minAvailable"] == UNREACHABLE)
}

/// What to wait for before no eviction can slip in beside a restart.
pub(super) fn bar_to_permits(names: &Names, observed: &Observed) -> Option<String> {
    let Some(budget) = shut(names, observed).filter(|it| it["spec"]["maxUnavailable"] == 0) else {
        return Some("Kubernetes to close the disruption budget".into());
    };
    let evicted = budget["status"]["disruptedPods"].as_object()?.keys().next()?;
    Some(format!("the eviction of {evicted} to end"))
}
