//! The leader's care of the membership: every broker a learner, and the right ones voters.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_metadata::quorum::{Member, Seats, next_change};
use klamm_wire::{ErrorCode, NodeId};
use openraft::{ChangeMembers, Instant, RaftMetrics};
use tokio::sync::MutexGuard;
use tokio::time::{sleep, timeout};
use tracing::{debug, info};

use super::Quorum;
use super::messages::{JoinRequest, JoinResponse};
use super::types::{MemberId, MemberInfo, Types};

const REVIEW_EVERY: Duration = Duration::from_millis(250);
const CHANGE_TIMEOUT: Duration = Duration::from_secs(5);
/// A learner this close to the end of the log holds no commit up for long once it votes.
const CAUGHT_UP_ENTRIES: u64 = 8;

type Change = ChangeMembers<MemberId, MemberInfo>;

impl Quorum {
    /// Whether this node's own log lists it as it is now. The leader's may not.
    pub fn lists_this_node(&self) -> bool {
        self.metrics().membership_config.get_node(&self.peers.me) == Some(&self.peers.my_info)
    }

    pub fn join_request(&self) -> JoinRequest {
        JoinRequest { member: self.as_member() }
    }

    /// Registration comes first: that is what keeps a second disk from claiming a live node id.
    pub async fn handle_join(&self, request: JoinRequest) -> JoinResponse {
        let (id, info): (MemberId, MemberInfo) = request.member.into();
        if self.image().broker(id.node).is_none_or(|broker| broker.directory != id.directory) {
            return JoinResponse { error_code: ErrorCode::BROKER_ID_NOT_REGISTERED };
        }
        self.peers.saw(id, info.address.clone());
        let joined = self.metrics().membership_config.get_node(&id) == Some(&info)
            || self.change(ChangeMembers::SetNodes(BTreeMap::from([(id, info)]))).await;
        JoinResponse {
            error_code: if joined { ErrorCode::NONE } else { ErrorCode::NOT_CONTROLLER },
        }
    }

    /// Runs for as long as this node is the controller.
    pub async fn maintain_membership(&self) {
        loop {
            sleep(REVIEW_EVERY).await;
            // A leader cannot vote itself out.
            if self.image().draining().contains(&self.peers.me.node) {
                let _ = timeout(CHANGE_TIMEOUT, self.hand_over_lead(|it| it.may_vote)).await;
            }
            let _no_new_permits = self.hold_voters().await;
            match self.wanted_change() {
                Some(ChangeMembers::ReplaceAllVoters(voters)) => {
                    let nodes: Vec<_> = voters.iter().map(|voter| voter.node.0).collect();
                    if self.change(ChangeMembers::ReplaceAllVoters(voters)).await {
                        info!("the voters are now {nodes:?}");
                    }
                }
                Some(change) => drop(self.change(change).await),
                None => {}
            }
        }
    }

    /// A permit and a change of voters each count on the other not being made at the same time.
    pub async fn hold_voters(&self) -> MutexGuard<'_, ()> {
        self.voters_turn.lock().await
    }

    pub fn seats(&self) -> Seats {
        let metrics = self.metrics();
        let voter_sets = metrics.membership_config.membership().get_joint_config();
        let committed = metrics.committed_membership_config.membership().get_joint_config();
        let is_changing = voter_sets.len() > 1 || voter_sets != committed;
        Seats { members: self.members(&metrics), is_changing }
    }

    fn wanted_change(&self) -> Option<Change> {
        let metrics = self.metrics();
        let membership = metrics.membership_config.membership();
        if let [_, goal] = &membership.get_joint_config()[..] {
            // The previous leader stopped half-way through a change.
            return Some(ChangeMembers::ReplaceAllVoters(goal.clone()));
        }
        let image = self.image();
        let is_gone = |id: &MemberId| {
            image.is_retired(id.node)
                || image.broker(id.node).is_some_and(|it| it.directory != id.directory)
        };
        let gone: BTreeSet<_> = membership.non_write_voter_ids().filter(is_gone).collect();
        if !gone.is_empty() {
            return Some(ChangeMembers::RemoveNodes(gone));
        }
        let me = self.peers.me;
        let voters =
            next_change(&self.members(&metrics), self.settings.size, (me.node, me.directory))?;
        let voters = voters.into_iter().map(|(node, directory)| MemberId { node, directory });
        Some(ChangeMembers::ReplaceAllVoters(voters.collect()))
    }

    /// While the voters change, the old ones and the new.
    pub fn voting_nodes(&self) -> BTreeSet<NodeId> {
        self.metrics().membership_config.voter_ids().map(|id| id.node).collect()
    }

    /// Whether a node that may vote would be left without `nodes`.
    pub fn has_a_voter_beside(&self, nodes: &[NodeId]) -> bool {
        let (metrics, image) = (self.metrics(), self.image());
        let mut members = metrics.membership_config.nodes();
        members.any(|(id, info)| {
            info.may_vote && !nodes.contains(&id.node) && !image.is_retired(id.node)
        })
    }

    /// The members as this node, their leader, sees them.
    pub(super) fn members(&self, metrics: &RaftMetrics<Types>) -> Vec<Member> {
        let voters: BTreeSet<_> = metrics.membership_config.voter_ids().collect();
        let (image, last_index) = (self.image(), metrics.last_log_index.unwrap_or(0));
        let is_leaving = |node| image.draining().contains(&node) || image.is_retired(node);
        let describe = |(id, info): (&MemberId, &MemberInfo)| {
            let is_me = *id == self.peers.me;
            let is_recent = |silence| silence < self.settings.election_timeout * 2;
            let is_close = |index: u64| index + CAUGHT_UP_ENTRIES >= last_index;
            Member {
                node: id.node,
                directory: id.directory,
                rack: info.rack.clone(),
                may_vote: info.may_vote && !is_leaving(id.node),
                is_voter: voters.contains(id),
                caught_up: is_me || matched_index(metrics, id).is_some_and(is_close),
                reachable: is_me || silence(metrics, id).is_some_and(is_recent),
                has_permit: image.has_permit(id.node),
            }
        };
        metrics.membership_config.nodes().map(describe).collect()
    }

    async fn change(&self, change: Change) -> bool {
        match timeout(CHANGE_TIMEOUT, self.raft.change_membership(change, true)).await {
            Ok(Ok(_)) => return true,
            Ok(Err(error)) => debug!("a change of membership failed: {error}"),
            Err(_) => debug!("a change of membership timed out"),
        }
        false
    }
}

pub(super) fn matched_index(metrics: &RaftMetrics<Types>, id: &MemberId) -> Option<u64> {
    Some(metrics.replication.as_ref()?.get(id)?.as_ref()?.index)
}

/// How long ago the leader sent the last request that `id` has answered.
pub(super) fn silence(metrics: &RaftMetrics<Types>, id: &MemberId) -> Option<Duration> {
    Some(metrics.heartbeat.as_ref()?.get(id)?.as_ref()?.elapsed())
}
