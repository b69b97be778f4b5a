//! Who leads the quorum, and what the leader may do.

use std::time::Duration;

use klamm_metadata::quorum::Member;
use klamm_metadata::{FormatError, Record, record};
use klamm_wire::NodeId;
use openraft::async_runtime::WatchReceiver;
use openraft::{Instant, ReadPolicy, ServerState};
use tokio::time::{sleep, timeout};

use super::Quorum;
use super::types::{Batch, Outcome, Vote};
use crate::env::Address;

/// One spell of this node as leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Term(Vote);

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommitError {
    #[error("the image has changed since the decision was made")]
    Stale,
    /// The records may still commit under the next leader.
    #[error("this node no longer leads the quorum")]
    NotLeader,
    #[error(transparent)]
    Format(#[from] FormatError),
}

impl Quorum {
    /// The leader that this node last heard from. It may be gone.
    pub fn leader(&self) -> Option<(NodeId, Address)> {
        let leader = self.raft.server_metrics().borrow_watched().current_leader?;
        Some((leader.node, self.address_of(leader.node, leader.directory)?))
    }

    pub fn leader_node(&self) -> Option<NodeId> {
        self.raft.server_metrics().borrow_watched().current_leader.map(|leader| leader.node)
    }

    /// Returns once this node follows a leader other than `node`, itself included.
    pub async fn leader_other_than(&self, node: Option<NodeId>) {
        let mut metrics = self.raft.server_metrics();
        while metrics.borrow_watched().current_leader.is_none_or(|it| Some(it.node) == node) {
            if metrics.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    /// Returns once this node leads, a quorum has confirmed it, and all that is committed is in
    /// the image. Also returns the leader that it followed before, if there was one.
    pub async fn next_term(&self) -> (Term, Option<NodeId>) {
        let (mut metrics, mut predecessor) = (self.raft.server_metrics(), None);
        loop {
            let (state, vote) = {
                let metrics = metrics.borrow_watched();
                (metrics.state, metrics.vote)
            };
            if state != ServerState::Leader {
                predecessor = self.leader_node().or(predecessor);
                if metrics.changed().await.is_err() {
                    std::future::pending::<()>().await;
                }
                continue;
            }
            if self.confirm_lead().await && self.holds(Term(vote)) {
                return (Term(vote), predecessor.filter(|&node| node != self.peers.me.node));
            }
            sleep(self.settings.election_timeout / 20).await;
        }
    }

    /// Whether a quorum says that this node leads. If so, all that is committed is in the image.
    pub async fn confirm_lead(&self) -> bool {
        let confirmed = self.raft.ensure_linearizable(ReadPolicy::ReadIndex);
        matches!(timeout(self.settings.election_timeout * 4, confirmed).await, Ok(Ok(_)))
    }

    /// How long a leader goes unheard before it is replaced, and acts on without a quorum's answer.
    pub fn lease(&self) -> Duration {
        self.settings.election_timeout * 5 / 4
    }

    /// Whether this node still leads in `term`, and has heard from a quorum within its lease.
    pub fn holds(&self, term: Term) -> bool {
        let metrics = self.raft.metrics();
        let metrics = metrics.borrow_watched();
        let is_sole_voter = metrics.membership_config.voter_ids().all(|id| id == self.peers.me);
        let in_lease = |silence: Duration| silence < self.lease();
        metrics.state == ServerState::Leader
            && metrics.vote == term.0
            && (is_sole_voter || metrics.last_quorum_acked.is_some_and(|at| in_lease(at.elapsed())))
    }

    /// Commits and applies `records`, but only to the image version that they were decided on.
    pub async fn commit(&self, based_on: u64, records: &[Record]) -> Result<(), CommitError> {
        let records = record::encode_batch_at(self.image().feature_level(), records)?;
        let batch = Batch { based_on, records };
        match self.raft.client_write(batch).await.map(|response| response.data) {
            Ok(Outcome::Applied) => Ok(()),
            Ok(Outcome::Skipped) => Err(CommitError::Stale),
            Err(_) => Err(CommitError::NotLeader),
        }
    }

    /// Stands for no more elections and, if this node leads, hands over to a voter that stays.
    pub async fn resign(&self) {
        self.raft.runtime_config().elect(false);
        self.hand_over_lead(|_| true).await;
    }

    /// If this node leads, hands over to a running voter that `suits`, and waits until it follows.
    pub(super) async fn hand_over_lead(&self, suits: impl Fn(&Member) -> bool) {
        let (metrics, image) = (self.metrics(), self.image());
        if metrics.state != ServerState::Leader {
            return;
        }
        let me = self.peers.me.node;
        let successors = self.members(&metrics).into_iter().filter(suits).filter(|member| {
            let stays = image.broker(member.node).is_some_and(|broker| broker.is_active());
            member.node != me && member.is_voter && member.caught_up && member.reachable && stays
        });
        let Some(successor) = successors.min_by_key(|member| member.has_permit) else { return };
        let id = super::MemberId { node: successor.node, directory: successor.directory };
        if self.raft.trigger().transfer_leader(id).await.is_ok() {
            self.leader_other_than(Some(me)).await;
        }
    }
}
