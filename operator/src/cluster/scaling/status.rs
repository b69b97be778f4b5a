//! What a cluster's status says of the moves of its data.

use std::cmp::Reverse;

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
use klamm_crds::{
    MAX_MOVES_IN_STATUS, PlannedMove, RebalanceState, RebalanceStatus,
    condition::{self, Condition, REBALANCING},
};
use klamm_wire::{
    NodeId,
    messages::rebalance::{self as wire, DescribeRebalanceResponse},
};

use super::Reply;
use crate::{
    moves,
    report::{Conditions, Notice, Problem, count, sentences},
};

/// Each write starts another pass, and wakes every topic and group of the cluster.
const WRITE_EVERY: SignedDuration = SignedDuration::from_secs(10);

/// Without an answer the last figures stay, and their time shows how old they are.
pub fn figures(
    last: Option<&RebalanceStatus>,
    live: Option<&DescribeRebalanceResponse>,
    reply: &Reply,
    now: Timestamp,
) -> Option<RebalanceStatus> {
    let fresh = match (live, reply) {
        (None, _) => return last.cloned(),
        (Some(live), _) if !moves::is_idle(live) => running(live),
        (_, Reply::Planned(moves)) if !moves.is_empty() => planned(moves),
        _ => return None,
    };
    let still_stands = |last: &&RebalanceStatus| {
        let age = last.measured_time.as_ref().map(|time| now.duration_since(time.0).abs());
        let is_recent = last.state == fresh.state && age.is_some_and(|age| age < WRITE_EVERY);
        is_recent || RebalanceStatus { measured_time: None, ..(*last).clone() } == fresh
    };
    let kept = last.filter(still_stands).cloned();
    kept.or(Some(RebalanceStatus { measured_time: Some(Time(now)), ..fresh }))
}

fn running(live: &DescribeRebalanceResponse) -> RebalanceStatus {
    let known = |figure: i64| (figure >= 0).then_some(figure);
    RebalanceStatus {
        state: RebalanceState::Running,
        partitions_left: live.partitions_left,
        bytes_left: known(live.bytes_left),
        bytes_per_second: known(live.bytes_per_second),
        seconds_left: known(live.seconds_left),
        throttle: known(live.throttle),
        outpaced: live.is_outpaced,
        obstacle: live.obstacle.clone(),
        ..RebalanceStatus::default()
    }
}

fn planned(moves: &[wire::PlannedMove]) -> RebalanceStatus {
    let mut largest: Vec<_> = moves.iter().collect();
    largest.sort_by_key(|it| Reverse(it.bytes));
    let ids = |nodes: &[NodeId]| nodes.iter().map(|node| node.0).collect();
    let shown = largest.into_iter().take(MAX_MOVES_IN_STATUS).map(|it| PlannedMove {
        topic: it.topic.clone(),
        partition: it.partition,
        from: ids(&it.from),
        to: ids(&it.to),
        bytes: it.bytes,
    });
    RebalanceStatus {
        state: RebalanceState::Planned,
        partitions_left: count(moves.len()),
        bytes_left: Some(moves.iter().fold(0, |sum, it| it.bytes.saturating_add(sum))),
        plan: shown.collect(),
        ..RebalanceStatus::default()
    }
}

/// Why the moves do not get on.
pub fn hindrance(figures: Option<&RebalanceStatus>) -> Option<Problem> {
    let figures = figures?;
    if figures.outpaced {
        return Some(Problem::fault("ThrottleTooLow", moves::OUTPACED));
    }
    let message = format!("Moves are held up: {}", figures.obstacle.as_ref()?);
    Some(Problem::wait("Obstructed", message))
}

/// The condition, and the event if its reason is new.
pub fn rebalancing(
    conditions: &Conditions,
    figures: Option<&RebalanceStatus>,
) -> (Condition, Option<Notice>) {
    let state = figures.map(|figures| figures.state);
    let notice = match (state, hindrance(figures)) {
        (_, Some(Problem { reason, message, is_fault })) => {
            Notice { is_warning: is_fault, reason, message: sentences([message.as_str()]) }
        }
        (Some(RebalanceState::Running), _) => {
            Notice::normal("Moving", "Partitions are moving. See status.rebalance.")
        }
        (Some(RebalanceState::Planned), _) => Notice::normal(
            "PlanOnly",
            "The moves in status.rebalance wait, since spec.rebalance.auto is false.",
        ),
        (None, _) => Notice::normal("Idle", "No partition is moving."),
    };
    let is_running = state == Some(RebalanceState::Running);
    let last = condition::find(conditions.previous, REBALANCING);
    let is_news = last.is_some_and(|last| last.reason != notice.reason);
    let condition = conditions.set(REBALANCING, is_running, notice.reason, &notice.message);
    (condition, is_news.then_some(notice))
}
