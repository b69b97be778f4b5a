//! What stopping brokers would do to the metadata quorum.

use super::{Case, Purpose};
use crate::quorum::Member;

/// Up to this size, a quorum has no majority without any one of its voters.
const LARGEST_FRAGILE_QUORUM: usize = 2;

impl Case<'_> {
    /// An empty disk is a new member, which only a majority of the old ones can let in.
    pub(super) fn check_quorum_outlives_disks(&self) -> Result<(), String> {
        let count = self.voters().count();
        match self.voters().find(|voter| self.leaving.contains(&voter.node)) {
            Some(voter) if self.purpose != Purpose::Restart && self.is_fragile() => Err(format!(
                "the quorum would be lost for good, since it has {count} voter(s) and broker {} \
                 is one",
                voter.node
            )),
            _ => Ok(()),
        }
    }

    /// Returns whether the quorum is let through with no majority.
    pub(super) fn check_voters(&self) -> Result<bool, String> {
        if self.gate.seats.is_changing {
            return Err("the quorum is changing its voters".to_owned());
        }
        let (taken, others): (Vec<_>, Vec<_>) =
            self.voters().partition(|voter| self.leaving.contains(&voter.node));
        let missing: Vec<_> = others.iter().filter_map(|voter| self.why_missing(voter)).collect();
        let count = taken.len() + others.len();
        if (others.len() - missing.len()) * 2 > count {
            return Ok(false);
        }
        // A permit that is out may be what keeps a candidate from its seat, so it awaits none.
        let is_held = self.purpose == Purpose::Restart && taken.iter().all(|it| it.has_permit);
        let reason = match (missing.into_iter().next(), self.candidate().filter(|_| !is_held)) {
            (Some(reason), _) => reason,
            (None, _) if taken.len() != 1 => {
                format!("{} of its {count} voters would stop at once", taken.len())
            }
            (None, Some(next)) => format!("broker {} has yet to become a voter", next.node),
            (None, None) => return Ok(true),
        };
        Err(format!("the quorum would lose its majority, since {reason}"))
    }

    fn voters(&self) -> impl Iterator<Item = &Member> {
        self.gate.seats.members.iter().filter(|member| member.is_voter)
    }

    /// A quorum that is small only on its way to a third voter is waited for.
    fn is_fragile(&self) -> bool {
        self.voters().count() <= LARGEST_FRAGILE_QUORUM && self.candidate().is_none()
    }

    fn candidate(&self) -> Option<&Member> {
        self.gate.seats.members.iter().find(|member| member.may_vote && !member.is_voter)
    }

    fn why_missing(&self, voter: &Member) -> Option<String> {
        let broker = self.gate.image.broker(voter.node);
        let state = match self.absence(voter.node) {
            Some(absence) => absence.to_string(),
            None if broker.is_some_and(|it| it.directory != voter.directory) => {
                "has yet to take its seat with its new disk".to_owned()
            }
            None if !(voter.reachable && voter.caught_up) => {
                "is behind with the metadata".to_owned()
            }
            None => return None,
        };
        Some(format!("broker {} {state}", voter.node))
    }
}
