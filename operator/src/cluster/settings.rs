//! Decides which version of `spec.config` the brokers get.

use std::collections::BTreeSet;

use klamm_client::{SettingVerdict, Verdict};
use klamm_crds::KafkaCluster;
use serde::{Deserialize, Serialize};

use super::{
    names::Names,
    observed::Observed,
    pods::{self, Trouble},
    properties::Properties,
    stored,
};
use crate::report::{Notice, Problem, invalid_settings, sentences, settings_without_effect};

pub const ACCEPTED_KEY: &str = "accepted.json";

/// The `spec.config` that the brokers get. It is kept apart, so that the operator's own
/// settings can still change while an edit is held back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accepted {
    /// Whether a broker has passed these settings.
    pub checked: bool,
    pub settings: Properties,
    /// The names of those that a running broker can follow.
    pub dynamic: BTreeSet<String>,
    /// What restarts the brokers when it changes: the static settings, and any others that brokers
    /// were started with before one could say which are static, at the values of that time.
    pub basis: Properties,
}

impl Accepted {
    fn unjudged(settings: Properties) -> Self {
        Self { checked: false, dynamic: BTreeSet::new(), basis: settings.clone(), settings }
    }

    fn judged(settings: Properties, verdicts: &[SettingVerdict], last: Option<&Self>) -> Self {
        let named = |verdict: Verdict| -> BTreeSet<_> {
            verdicts.iter().filter(|it| it.verdict == verdict).map(|it| it.name.clone()).collect()
        };
        let (fixed, last_basis) =
            (named(Verdict::NeedsRestart), last.map_or(&settings, |it| &it.basis));
        let basis = settings.iter().filter_map(|(name, value)| {
            let value = if fixed.contains(name) { value } else { last_basis.get(name)? };
            Some((name.clone(), value.clone()))
        });
        Self { checked: true, dynamic: named(Verdict::Dynamic), basis: basis.collect(), settings }
    }

    /// A broker falls back on its file, so only a restart removes a setting that is in there.
    pub fn in_file(&self) -> Properties {
        let mut settings = self.settings.clone();
        settings.retain(|name, _| !self.dynamic.contains(name) || self.basis.contains_key(name));
        settings
    }

    /// `None` until a broker has said which they are.
    pub fn dynamic_settings(&self) -> Option<Properties> {
        let mut settings = self.settings.clone();
        settings.retain(|name, _| self.dynamic.contains(name));
        self.checked.then_some(settings)
    }

    pub fn stored(names: &Names, observed: &Observed) -> Result<Option<Self>, Problem> {
        let text = observed.config_entry(names, ACCEPTED_KEY);
        text.map(stored::decode).transpose().map_err(|error| {
            let name = names.config();
            let message = format!("Cannot use {ACCEPTED_KEY} in ConfigMap {name}: {error}");
            Problem::fault("ConfigUnreadable", message)
        })
    }

    /// `spec.config`, unless a broker has passed it already.
    pub fn unchecked(cluster: &KafkaCluster, observed: &Observed) -> Option<Properties> {
        let wanted = cluster.spec.config.for_brokers().ok()?;
        let stored = Self::stored(&Names::of(cluster), observed).ok().flatten();
        let passed = stored.is_some_and(|stored| stored.checked && stored.settings == wanted);
        (!passed).then_some(wanted)
    }
}

pub struct Choice {
    pub accepted: Accepted,
    /// Why `spec.config` is held back.
    pub problem: Option<Problem>,
    pub warning: Option<Notice>,
}

/// Fails if there is no file to keep either.
pub fn choose(cluster: &KafkaCluster, observed: &Observed) -> Result<Choice, Problem> {
    let stored = Accepted::stored(&Names::of(cluster), observed)?;
    match (judge(cluster, stored.as_ref(), observed), stored) {
        (Ok((accepted, warning)), _) => Ok(Choice { accepted, problem: None, warning }),
        (Err(problem), None) => Err(problem),
        (Err(problem), Some(accepted)) => {
            let message =
                sentences([&problem.message, "The brokers keep their last configuration"]);
            Ok(Choice { accepted, problem: Some(Problem { message, ..problem }), warning: None })
        }
    }
}

fn judge(
    cluster: &KafkaCluster,
    stored: Option<&Accepted>,
    observed: &Observed,
) -> Result<(Accepted, Option<Notice>), Problem> {
    let invalid = |message| Problem::fault("InvalidConfig", message);
    let settings = cluster.spec.config.for_brokers().map_err(|error| invalid(error.to_string()))?;
    match (&observed.verdicts, stored) {
        (Some(Ok(verdicts)), _) => match invalid_settings(verdicts) {
            Some(refused) => Err(invalid(format!("Invalid in spec.config: {refused}"))),
            None => Ok((
                Accepted::judged(settings, verdicts, stored),
                settings_without_effect(verdicts),
            )),
        },
        (_, Some(stored)) if stored.settings == settings => Ok((stored.clone(), None)),
        // Brokers that are only restarting must come back on the file that is known to work.
        (verdicts, Some(stored)) if stored.checked && !all_brokers_fail(observed) => {
            let cause = match verdicts {
                Some(Err(problem)) => &problem.message,
                _ => "no broker answers",
            };
            let message = format!("The new spec.config cannot be checked yet: {cause}");
            Err(Problem::wait("ConfigNotChecked", message))
        }
        // There is nothing to protect and no one to ask. A broker that objects says so as it exits.
        _ => Ok((Accepted::unjudged(settings), None)),
    }
}

fn all_brokers_fail(observed: &Observed) -> bool {
    let has_failed = |pod| matches!(pods::trouble(Some(pod)), Some(Trouble::Failed(_)));
    !observed.pods.is_empty() && observed.pods.values().all(has_failed)
}
