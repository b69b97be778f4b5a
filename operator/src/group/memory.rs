//! What a group's passes remember of earlier ones.
//!
//! It holds evidence and no progress: an operator that has lost it waits, and gathers it anew.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use klamm_crds::{ConsumerGroup, OffsetReset};
use kube::ResourceExt;
use parking_lot::Mutex;

use super::workload::{Autoscaler, Sighting};
use crate::report::Problem;

const FORGET_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Memory {
    /// By the pod's name.
    pub sightings: BTreeMap<String, Sighting>,
    pub autoscaler: Autoscaler,
    /// Since when each warning condition has been contradicted.
    pub doubts: BTreeMap<&'static str, Timestamp>,
    /// The template whose application was reported for not being static.
    pub not_static: Option<String>,
    /// The generation that had neither a workload nor a StatefulSet, and so needs no more looking.
    pub without_set: Option<i64>,
    /// The template that Kubernetes last refused, and when.
    pub refused_template: Option<(String, Timestamp, Problem)>,
    /// The reset that the brokers refused for good.
    pub refused_reset: Option<(OffsetReset, Problem)>,
}

type Shared = Arc<tokio::sync::Mutex<Memory>>;

/// Each resource's memory by its UID, and when it was last used.
#[derive(Default)]
pub struct Memories(Mutex<BTreeMap<String, (Shared, Instant)>>);

impl Memories {
    pub fn of(&self, group: &ConsumerGroup) -> Shared {
        let (mut all, uid, now) = (self.0.lock(), group.uid().unwrap_or_default(), Instant::now());
        if !all.contains_key(&uid) {
            all.retain(|_, (_, used)| now.duration_since(*used) < FORGET_AFTER);
        }
        let (memory, used) = all.entry(uid).or_insert_with(|| (Shared::default(), now));
        *used = now;
        Arc::clone(memory)
    }
}

/// The time from `earlier` to `later`, or zero if the clock has gone back.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
