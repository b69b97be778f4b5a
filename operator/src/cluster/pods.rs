//! What a pod is doing: a broker's, unless said otherwise.

use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodCondition},
    jiff::Timestamp,
};
use klamm_crds::RESTART_ANNOTATION;
use kube::{ResourceExt, api::DynamicObject};

use super::stateful_set::CONTAINER;
use crate::report::shorten;

const REVISION_LABEL: &str = "controller-revision-hash";
const MAX_LAST_WORDS_BYTES: usize = 800;

/// Why a broker is not ready, the most telling first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    Failed(String),
    ImagePull(String),
    Unschedulable(String),
    CannotStart(String),
    Terminating,
    NotCreated,
    Starting,
}

fn condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == type_)
}

fn broker(pod: &Pod) -> Option<&ContainerStatus> {
    let containers = pod.status.as_ref()?.container_statuses.as_ref()?;
    containers.iter().find(|container| container.name == CONTAINER)
}

pub fn is_ready(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none()
        && condition(pod, "Ready").is_some_and(|ready| ready.status == "True")
}

/// Whether deleting the pod would stop no broker. One that runs may be recovering its log.
pub fn is_down(pod: &Pod) -> bool {
    let state = broker(pod).and_then(|broker| broker.state.as_ref());
    pod.metadata.deletion_timestamp.is_none()
        && !is_ready(pod)
        && state.is_none_or(|state| state.running.is_none())
}

pub fn is_running(pod: &Pod) -> bool {
    broker(pod).and_then(|broker| broker.state.as_ref()).is_some_and(|it| it.running.is_some())
}

/// Whether it is to restart, whatever its template.
pub fn is_marked(pod: &Pod) -> bool {
    pod.annotations().contains_key(RESTART_ANNOTATION)
}

pub fn listens_on(pod: &Pod, port: u16) -> bool {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let mut ports =
        containers.filter(|it| it.name == CONTAINER).flat_map(|it| it.ports.iter().flatten());
    ports.any(|it| it.container_port == i32::from(port))
}

pub fn running_since(pod: &Pod) -> Option<Timestamp> {
    Some(broker(pod)?.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0)
}

/// Whether the set's controller has seen its newest spec.
pub fn is_caught_up(set: &DynamicObject) -> bool {
    set.data["status"]["observedGeneration"].as_i64() == set.metadata.generation
}

/// `None` until the set's controller has caught up. Under `OnDelete`, `currentRevision` is stale.
pub fn is_outdated(pod: &Pod, set: &DynamicObject) -> Option<bool> {
    let latest = set.data["status"]["updateRevision"].as_str().filter(|_| is_caught_up(set))?;
    Some(pod.labels().get(REVISION_LABEL)? != latest)
}

pub fn trouble(pod: Option<&Pod>) -> Option<Trouble> {
    trouble_in(pod, pod.and_then(broker))
}

/// For any pod, with those of its containers that matter.
pub fn trouble_in<'a>(
    pod: Option<&Pod>,
    containers: impl IntoIterator<Item = &'a ContainerStatus>,
) -> Option<Trouble> {
    let Some(pod) = pod else { return Some(Trouble::NotCreated) };
    if is_ready(pod) {
        return None;
    }
    if pod.metadata.deletion_timestamp.is_some() {
        return Some(Trouble::Terminating);
    }
    if let Some(refusal) = condition(pod, "PodScheduled").filter(|it| it.status == "False") {
        return Some(Trouble::Unschedulable(refusal.message.clone().unwrap_or_default()));
    }
    Some(containers.into_iter().filter_map(container_trouble).min().unwrap_or(Trouble::Starting))
}

fn container_trouble(container: &ContainerStatus) -> Option<Trouble> {
    let state = container.state.as_ref()?;
    if let Some(waiting) = &state.waiting {
        let reason = waiting.reason.as_deref().unwrap_or_default();
        let detail = format!("{reason}: {}", waiting.message.as_deref().unwrap_or_default());
        if reason.contains("Image") {
            return Some(Trouble::ImagePull(detail));
        }
        if reason.ends_with("Error") {
            return Some(Trouble::CannotStart(detail));
        }
    }
    // In a crash loop the container runs for moments. The report should not flicker with it.
    let earlier = container.last_state.as_ref().and_then(|last| last.terminated.as_ref());
    let earlier = earlier.filter(|_| state.running.is_none() || container.started != Some(true));
    let end = state.terminated.as_ref().or(earlier).filter(|end| end.exit_code != 0)?;
    Some(Trouble::Failed(last_words(end)))
}

/// The termination message is the end of the log. The broker's error comes last in it.
fn last_words(end: &ContainerStateTerminated) -> String {
    let lines: Vec<_> = end.message.as_deref().unwrap_or_default().trim().lines().collect();
    let is_error = |line: &&str| line.to_ascii_lowercase().starts_with("error");
    let start = lines.iter().rposition(is_error).unwrap_or(lines.len().saturating_sub(1));
    let words: Vec<_> = lines[start..].iter().flat_map(|line| line.split_whitespace()).collect();
    let words = shorten(&words.join(" "), MAX_LAST_WORDS_BYTES);
    match end.reason.as_deref() {
        Some("Error") | None if words.is_empty() => format!("exit code {}", end.exit_code),
        Some("Error") | None => words,
        Some(reason) => format!("{reason}, exit code {}. {words}", end.exit_code),
    }
}
