//! The group's settings in the brokers.

use klamm_crds::{ConsumerGroup, GroupProtocol, Settings, Workload};

use super::plan::{Facts, Plan, Step};
use crate::{
    overrides::{self, Overrides},
    report::{Notice, Problem, list},
    spelling::means_the_same,
};

const SESSION_TIMEOUT: &str = "consumer.session.timeout.ms";

/// Whether the resource wants any of the settings one way or another, or did before.
pub fn has_a_say(group: &ConsumerGroup) -> bool {
    group.spec.config.is_some()
        || under_the_consumer_protocol(group).is_some()
        || group.status.as_ref().is_some_and(|status| !status.managed_settings.is_empty())
}

pub fn plan(facts: &Facts, plan: &mut Plan) {
    let (managed, live) = (&facts.previous.managed_settings, &facts.kafka.settings);
    let wanted = match wanted(facts.group) {
        Ok(wanted) => wanted,
        Err(cause) => {
            plan.status.managed_settings.clone_from(managed);
            return plan.problems.push(Problem::fault("InvalidConfig", cause));
        }
    };
    let was_managed = |name: &str| managed.iter().any(|it| it == name);
    let is_ours = |name: &str| facts.group.spec.config.is_some() || was_managed(name);
    // A name stays on the list until the setting is seen to be gone.
    let leaving = live.keys().filter(|name| was_managed(name) && !wanted.contains_key(*name));
    plan.status.managed_settings = wanted.keys().chain(leaving).cloned().collect();

    let changes = overrides::changes(live, &wanted, is_ours);
    if !changes.is_empty() {
        let words = list(changes.iter().map(overrides::describe));
        let message = format!("Group {}: {words}.", facts.group.group_id());
        plan.steps.push((Step::Configure(changes), Some(Notice::normal("ConfigApplied", message))));
    }
}

fn under_the_consumer_protocol(group: &ConsumerGroup) -> Option<&Workload> {
    group.spec.workload.as_ref().filter(|workload| workload.protocol == GroupProtocol::Consumer)
}

fn wanted(group: &ConsumerGroup) -> Result<Overrides, String> {
    let config = group.spec.config.as_ref().map(Settings::to_text).transpose();
    let mut wanted = config.map_err(|error| error.to_string())?.unwrap_or_default();
    if let Some(workload) = under_the_consumer_protocol(group) {
        let millis = workload.session_timeout().as_millis().to_string();
        let stated = wanted.entry(SESSION_TIMEOUT.to_owned()).or_insert_with(|| millis.clone());
        if workload.session_timeout.is_some() && !means_the_same(stated, &millis) {
            return Err(format!(
                "spec.config sets {SESSION_TIMEOUT} to {stated}, but workload.sessionTimeout is \
                 {millis} ms. Remove one of them"
            ));
        }
    }
    Ok(wanted)
}
