//! Conditions, events, and the words in them.

use std::{collections::BTreeSet, fmt::Display};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_client::{SettingVerdict, Verdict};
use klamm_crds::condition::{self, Condition, READY};

const MAX_MESSAGE_BYTES: usize = 4000;
const MAX_LISTED: usize = 10;

/// Something to tell the user in an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: false, reason, message: message.into() }
    }

    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { is_warning: true, reason, message: message.into() }
    }
}

/// Why a resource is not ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub reason: &'static str,
    pub message: String,
    /// False for the waits that are part of normal life, which get no warning.
    pub is_fault: bool,
}

impl Problem {
    pub fn fault(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), is_fault: true }
    }

    pub fn wait(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), is_fault: false }
    }

    /// A call to the brokers failed, and the caller has no better reason for it.
    pub fn from_kafka(error: &klamm_client::Error) -> Self {
        let reason = if error.is_unreachable() { "ClusterUnreachable" } else { "KafkaError" };
        Self::fault(reason, error.cause().to_string())
    }
}

/// Builds a resource's next conditions from its last ones.
pub struct Conditions<'a> {
    pub previous: &'a [Condition],
    pub generation: Option<i64>,
    pub now: Timestamp,
}

impl Conditions<'_> {
    pub fn set(&self, type_: &str, holds: bool, reason: &str, message: &str) -> Condition {
        let status = if holds { "True" } else { "False" };
        let unchanged = condition::find(self.previous, type_).filter(|last| last.status == status);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: shorten(message, MAX_MESSAGE_BYTES),
            observed_generation: self.generation,
            last_transition_time: unchanged
                .map_or(Time(self.now), |last| last.last_transition_time.clone()),
        }
    }

    /// `Ready`, with the first problem's reason and every problem's words, or else with `well`.
    /// The notice is there if the reason is new.
    pub fn ready(&self, problems: &[Problem], well: Notice) -> (Condition, Option<Notice>) {
        let notice = problems.first().map_or(well, |first| Notice {
            is_warning: first.is_fault,
            reason: first.reason,
            message: sentences(problems.iter().map(|problem| problem.message.as_str())),
        });
        let ready = self.set(READY, problems.is_empty(), notice.reason, &notice.message);
        let last = condition::find(self.previous, READY);
        (ready, last.is_none_or(|last| last.reason != notice.reason).then_some(notice))
    }
}

/// Joins texts, which may come from elsewhere, as sentences.
pub fn sentences<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let sentence = |text: &str| {
        if text.ends_with(['.', '?']) { text.to_owned() } else { format!("{text}.") }
    };
    texts.into_iter().map(str::trim).map(sentence).collect::<Vec<_>>().join(" ")
}

/// The first few items, and a count of the rest.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

pub fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(max_bytes.saturating_sub(3))])
}

/// The settings that are `chosen`, each with the broker's words. `None` if there are none.
fn describe_settings(
    all: &[SettingVerdict],
    chosen: impl Fn(&SettingVerdict) -> bool,
) -> Option<String> {
    let describe = |setting: &SettingVerdict| match &setting.message {
        Some(message) if message.contains(&setting.name) => message.trim_end_matches('.').into(),
        Some(message) => format!("{} ({})", setting.name, message.trim_end_matches('.')),
        None => setting.name.clone(),
    };
    // Two settings that conflict have the same words.
    let texts: BTreeSet<String> = all.iter().filter(|it| chosen(it)).map(describe).collect();
    (!texts.is_empty()).then(|| Vec::from_iter(texts).join("; "))
}

pub fn invalid_settings(verdicts: &[SettingVerdict]) -> Option<String> {
    describe_settings(verdicts, |setting| setting.verdict == Verdict::Invalid)
}

/// A broker has words for an accepted setting only if it does less than in Kafka.
pub fn settings_without_effect(verdicts: &[SettingVerdict]) -> Option<Notice> {
    let settings = describe_settings(verdicts, |setting| match setting.verdict {
        Verdict::Invalid => false,
        verdict => verdict == Verdict::NoEffect || setting.message.is_some(),
    })?;
    let message = format!("Not all of spec.config takes effect: {settings}.");
    Some(Notice::warning("SettingWithoutEffect", message))
}

/// A count as a status holds it.
pub fn count(count: usize) -> i32 {
    i32::try_from(count).unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ready(previous: &[Condition], second: i64, problems: &[Problem]) -> (Condition, bool) {
        let now = Timestamp::from_second(second).unwrap();
        let conditions = Conditions { previous, generation: Some(1), now };
        let (ready, notice) = conditions.ready(problems, Notice::normal("Fine", "Fine."));
        (ready, notice.is_some())
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let (starting, _) = ready(&[], 1, &[Problem::wait("Starting", "soon")]);
        let (failed, is_news) = ready(&[starting], 2, &[Problem::fault("Failed", "no")]);
        assert_eq!((failed.last_transition_time.0.as_second(), is_news), (1, true));
        let (fine, _) = ready(&[failed], 3, &[]);
        assert_eq!(fine.last_transition_time.0.as_second(), 3);
        assert_eq!(ready(std::slice::from_ref(&fine), 4, &[]), (fine, false));
    }

    #[test]
    fn no_problem_hides_another() {
        let (ready, _) = ready(&[], 1, &[Problem::fault("A", "One."), Problem::wait("B", "Two")]);
        assert_eq!((ready.reason.as_str(), ready.message.as_str()), ("A", "One. Two."));
    }

    #[test]
    fn every_accepted_setting_that_the_broker_remarks_on_is_warned_of() {
        let judged = |name: &str, verdict, message: Option<&str>| SettingVerdict {
            name: name.into(),
            verdict,
            message: message.map(Into::into),
        };
        let verdicts = [
            judged("retention.ms", Verdict::Dynamic, None),
            judged("x", Verdict::Invalid, Some("x is above y")),
            judged("y", Verdict::Invalid, Some("x is above y")),
            judged("cleanup.policy", Verdict::Dynamic, Some("logs are not compacted")),
            judged("idle", Verdict::NoEffect, None),
        ];
        assert_eq!(settings_without_effect(&verdicts[..3]), None);
        assert_eq!(
            settings_without_effect(&verdicts).unwrap().message,
            "Not all of spec.config takes effect: cleanup.policy (logs are not compacted); idle."
        );
        assert_eq!(invalid_settings(&verdicts).unwrap(), "x is above y");
    }

    #[test]
    fn messages_are_bounded() {
        assert_eq!(list(1..=12), "1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and 2 more");
        assert_eq!(shorten("ééééé", 8), "éé...");
    }
}
