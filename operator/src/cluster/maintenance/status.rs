//! What a cluster's status says of restarts and evictions.

use klamm_crds::{
    MAX_NAMES_IN_ROLL, REPLACE_ANNOTATION, RollStatus,
    condition::{Condition, EVICTION_ALLOWED},
};
use klamm_wire::messages::permits::AlterPermitsResponse;

use super::{budget::Budget, replace};
use crate::report::{Conditions, Problem, list, sentences};

/// The roll as it was planned, unless its permit was `denied`. And what `Ready` says of it.
pub fn roll(planned: &RollStatus, denied: Option<&AlterPermitsResponse>) -> (RollStatus, Problem) {
    let mut roll = planned.clone();
    if let Some(denied) = denied {
        let obstacle = denied.obstacle.as_deref().unwrap_or_default();
        roll.waiting_for = format!("the controller's permit: {obstacle}");
        let partitions = denied.blocking_partitions.names.iter().take(MAX_NAMES_IN_ROLL);
        roll.blocking_partitions = partitions.cloned().collect();
    }
    let is_replacement = roll.reason == replace::REASON;
    let mut words = Vec::new();
    if !roll.pods.is_empty() {
        words.push(format!("Next to restart: {}, since {}", list(&roll.pods), roll.reason));
    }
    words.push(format!("Waiting for {}", roll.waiting_for));
    if !roll.blocking_partitions.is_empty() {
        words.push(format!("The partitions are {}", list(&roll.blocking_partitions)));
        words.extend((is_replacement && denied.is_some()).then(|| {
            let value = replace::DISCARD;
            format!("To give up what only that disk holds, set {REPLACE_ANNOTATION} to {value}")
        }));
    }
    let reason = if is_replacement { "ReplacingDisk" } else { "Rolling" };
    let problem = Problem::wait(reason, sentences(words.iter().map(String::as_str)));
    (roll, problem)
}

pub fn eviction_allowed(conditions: &Conditions, budget: &Budget) -> Condition {
    let wait = match budget {
        Budget::Open { .. } => {
            return conditions.set(EVICTION_ALLOWED, true, "AtRest", "One broker may be evicted.");
        }
        Budget::Closed(wait) => wait,
        Budget::Sealed => "the StatefulSets to be made again",
    };
    let message = sentences([format!("Waiting for {wait}").as_str()]);
    conditions.set(EVICTION_ALLOWED, false, "NotAtRest", &message)
}
