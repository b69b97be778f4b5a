//! What a workload waits for, and whether waiting can still help.

use std::time::Duration;

use super::consumer::Consumer;
use crate::{
    group::{memory::between, plan::Facts},
    report::Problem,
};

/// Added to the time that a pod has to stop or to join.
const SLACK: Duration = Duration::from_secs(10);

pub struct Wait {
    pub pod: Option<String>,
    /// In words that follow "waiting for".
    pub what: String,
    /// What is wrong with the pod, if anything.
    pub trouble: Option<String>,
}

impl Wait {
    pub fn for_group(what: &str) -> Self {
        Self { pod: None, what: what.to_owned(), trouble: None }
    }

    pub fn for_stability() -> Self {
        Self::for_group("the group to be stable")
    }

    /// For a pod that is being scaled away.
    pub fn for_departure(facts: &Facts, consumer: &Consumer) -> Self {
        let (name, trouble) = (&consumer.name, stuck_stopping(facts, consumer));
        Self { pod: Some(name.clone()), what: format!("{name} to leave the group"), trouble }
    }

    pub fn for_arrival(facts: &Facts, consumer: &Consumer) -> Self {
        let (name, crew) = (&consumer.name, facts.crew);
        let workload = facts.group.spec.workload.as_ref();
        let patience = workload.map(|it| it.session_timeout()).unwrap_or_default() + SLACK;
        let created = consumer.pod.and_then(|pod| pod.metadata.creation_timestamp.as_ref());
        let since = created.map_or(consumer.seen_since, |time| time.0);
        let is_late = between(since, crew.now) > patience && !crew.has_joined(consumer);
        let (what, lateness) = match consumer.pod {
            None => ("be created", "has not been created; see the events of its StatefulSet"),
            Some(_) if consumer.is_leaving => ("stop", ""),
            Some(_) if consumer.seems_alive() && !consumer.is_ready() => {
                ("be ready", "is not ready")
            }
            Some(_) => ("join the group", "has not joined the group within the session timeout"),
        };
        let trouble = match consumer.is_leaving {
            true => stuck_stopping(facts, consumer),
            false => consumer.trouble().or_else(|| is_late.then(|| lateness.to_owned())),
        };
        Self { pod: Some(name.clone()), what: format!("{name} to {what}"), trouble }
    }

    /// The first that is in trouble, or else the first.
    pub fn worst(waits: impl IntoIterator<Item = Self>) -> Option<Self> {
        waits.into_iter().min_by_key(|wait| wait.trouble.is_none())
    }

    /// With the first reason while waiting may help, and with the second once it does not.
    pub fn problem(&self, waiting: &'static str, stalled: &'static str) -> Problem {
        match self.pod.as_ref().zip(self.trouble.as_ref()) {
            Some((pod, trouble)) => Problem::fault(stalled, format!("Pod {pod} {trouble}")),
            None => Problem::wait(waiting, format!("Waiting for {}", self.what)),
        }
    }
}

/// The deletion's timestamp is the end of the grace period.
fn stuck_stopping(facts: &Facts, consumer: &Consumer) -> Option<String> {
    let due = consumer.pod?.metadata.deletion_timestamp.as_ref()?.0;
    let words = "is past its grace period and still there. Its node may be down";
    (between(due, facts.crew.now) > SLACK).then(|| words.to_owned())
}
