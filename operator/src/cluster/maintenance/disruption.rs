//! What is done under a permit.

use klamm_wire::messages::permits::{
    AlterPermitsRequest, AlterPermitsResponse, Sample, action, purpose,
};

use super::member::Member;
use crate::{
    cluster::step::Step,
    context::OPERATOR,
    report::{Notice, list},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub permit: AlterPermitsRequest,
    /// Taken at once if it is granted.
    pub then: Vec<Step>,
}

impl Attempt {
    fn new(purpose: i8, members: &[&Member], then: Vec<Step>) -> Self {
        let permit = AlterPermitsRequest {
            action: action::TAKE,
            purpose,
            holder: OPERATOR.into(),
            brokers: members.iter().map(|member| member.broker.id).collect(),
        };
        Self { permit, then }
    }
}

/// Takes the steps of the first of `batches` that gets a permit. Only for a pass in which the
/// controller has answered: a broker that it does not know then has no replica, and needs none unless
/// its disk is to go with a vote on it.
pub(super) fn permitted(
    purpose: i8,
    batches: &[&[&Member]],
    steps: impl Fn(&[&Member]) -> Vec<Step>,
) -> Vec<Step> {
    if let [batch @ [only]] = batches
        && only.standing.is_none()
        && (purpose == purpose::RESTART || !only.is_voter)
    {
        return steps(batch);
    }
    let attempts = batches.iter().map(|batch| Attempt::new(purpose, batch, steps(batch)));
    vec![Step::Attempt(attempts.collect())]
}

/// The warnings for what a granted permit could not protect.
pub fn exposures(attempt: &Attempt, granted: &AlterPermitsResponse) -> Vec<Notice> {
    let brokers = list(&attempt.permit.brokers);
    let topics = (granted.exposed_topics.total > 0).then(|| {
        let message = format!(
            "While broker {brokers} is down, partitions of these topics refuse acks=all or are \
             offline, since their replication factor is not above their min ISR: {}.",
            names(&granted.exposed_topics)
        );
        Notice::warning("TopicsExposed", message)
    });
    let quorum = granted.exposes_quorum.then(|| {
        let message = format!(
            "While broker {brokers} is down, the cluster has no controller. It takes three \
             brokers to restart one unnoticed."
        );
        Notice::warning("QuorumExposed", message)
    });
    let lost = (granted.discarded_partitions.total > 0).then(|| {
        let partitions = names(&granted.discarded_partitions);
        let message = format!("Gave up what only broker {brokers} held of {partitions}.");
        Notice::warning("DataDiscarded", message)
    });
    topics.into_iter().chain(quorum).chain(lost).collect()
}

fn names(sample: &Sample) -> String {
    let shown = sample.names.join(", ");
    match usize::try_from(sample.total).unwrap_or(0).saturating_sub(sample.names.len()) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
