//! Chooses the voters of the metadata quorum.

use std::collections::BTreeSet;

use klamm_wire::{DirectoryId, NodeId};

/// A member's identity. An empty disk under an old node id is another member.
pub type MemberId = (NodeId, DirectoryId);

/// A voter or a learner, as the Raft leader sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub node: NodeId,
    pub directory: DirectoryId,
    pub rack: Option<String>,
    /// It has the controller role, and is neither draining nor unregistered.
    pub may_vote: bool,
    pub is_voter: bool,
    pub caught_up: bool,
    pub reachable: bool,
    /// It may be stopped at any moment.
    pub has_permit: bool,
}

/// The whole quorum, as the Raft leader sees it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Seats {
    pub members: Vec<Member>,
    /// A change of voters has begun and is not committed, so that two majorities are needed.
    pub is_changing: bool,
}

impl Member {
    pub fn id(&self) -> MemberId {
        (self.node, self.directory)
    }

    fn stays_up(&self) -> bool {
        self.reachable && !self.has_permit
    }

    fn is_ready_learner(&self) -> bool {
        !self.is_voter && self.caught_up && self.stays_up()
    }
}

/// The voters after the next step toward `wanted_size` voters spread over racks, if one is due.
///
/// A step adds or removes one voter, never removes `leader`, and leaves a majority that is
/// reachable and holds no permit. A voter that is merely unreachable keeps its seat: it is most
/// likely restarting.
pub fn next_change(
    members: &[Member],
    wanted_size: usize,
    leader: MemberId,
) -> Option<BTreeSet<MemberId>> {
    let mut voters: Vec<&Member> = members.iter().filter(|member| member.is_voter).collect();
    match next_step(members, &voters, wanted_size, leader)? {
        Step::Add(learner) => voters.push(learner),
        Step::Remove(voter) => voters.retain(|other| other.id() != voter.id()),
    }
    let staying = voters.iter().filter(|voter| voter.stays_up()).count();
    (staying * 2 > voters.len()).then(|| voters.iter().map(|voter| voter.id()).collect())
}

enum Step<'a> {
    Add(&'a Member),
    Remove(&'a Member),
}

fn next_step<'a>(
    members: &'a [Member],
    voters: &[&'a Member],
    wanted_size: usize,
    leader: MemberId,
) -> Option<Step<'a>> {
    let in_rack = |member: &Member| voters.iter().filter(|v| v.rack == member.rack).count();
    let removable = || voters.iter().copied().filter(|voter| voter.id() != leader);
    let learners = || members.iter().filter(|member| member.is_ready_learner());

    // The old disk goes before the new one votes, so that no node id ever holds two seats.
    let superseded = removable()
        .filter(|voter| !voter.reachable && learners().any(|learner| learner.node == voter.node))
        .min_by_key(|voter| voter.id());
    if let Some(voter) = superseded {
        return Some(Step::Remove(voter));
    }

    let best = learners()
        .filter(|learner| learner.may_vote && voters.iter().all(|v| v.node != learner.node))
        .min_by_key(|learner| (in_rack(learner), learner.id()));
    let worst = removable().max_by_key(|v| (!v.may_vote, !v.reachable, in_rack(v), v.id()));
    let worst_lost_its_role = worst.is_some_and(|voter| !voter.may_vote);
    if voters.len() > wanted_size {
        return worst.map(Step::Remove);
    }
    let Some(best) = best else {
        // A successor that is restarting or behind is waited for.
        let is_successor = |it: &Member| it.may_vote && voters.iter().all(|v| v.node != it.node);
        let may_go = worst_lost_its_role && !members.iter().any(is_successor);
        return worst.filter(|_| may_go).map(Step::Remove);
    };
    // To swap a voter, add its successor. The next step finds one voter too many.
    let spreads_racks = voters.iter().all(|voter| voter.stays_up())
        && worst.is_some_and(|worst| in_rack(best) + 1 < in_rack(worst));
    (voters.len() < wanted_size || worst_lost_its_role || spreads_racks).then_some(Step::Add(best))
}
