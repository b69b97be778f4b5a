//! All that the members of one group have been told. It must add up to one owner for each
//! partition, and to offsets that lose no commit.
//!
//! Belief is not ownership: a member that is cut off past its session holds on to partitions that
//! have moved. A member provably owns a partition from when it was granted until it sent a commit
//! for it that was accepted, since an expelled member gets back in only after giving up all it has.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::PartitionId;

/// A place in the order of events. A commit's offset is the moment at which it was sent.
pub type Moment = i64;

#[derive(Default)]
pub struct GroupHistory {
    clock: Moment,
    partitions: BTreeMap<PartitionId, PartitionHistory>,
    /// The epoch and the partitions of each seat whose member has nothing left to do.
    at_rest: BTreeMap<usize, (i32, BTreeSet<PartitionId>)>,
}

#[derive(Default)]
pub struct PartitionHistory {
    name: String,
    grants: BTreeMap<i32, String>,
    /// By the moment of the grant: the owner, and when it sent its last accepted commit.
    tenures: BTreeMap<Moment, (String, Moment)>,
    commits: BTreeMap<Moment, Fate>,
}

#[derive(Clone, Copy)]
enum Fate {
    /// It may take effect at any time, or never.
    Unknown,
    Refused,
    AcknowledgedAt(Moment),
}

impl GroupHistory {
    pub fn track(&mut self, id: PartitionId, name: String) {
        self.partitions.insert(id, PartitionHistory { name, ..PartitionHistory::default() });
    }

    pub fn of(&mut self, id: PartitionId) -> &mut PartitionHistory {
        self.partitions.get_mut(&id).expect("the partition is tracked")
    }

    pub fn now(&mut self) -> Moment {
        self.clock += 1;
        self.clock
    }

    pub fn rests(&mut self, seat: usize, epoch: i32, held: BTreeSet<PartitionId>) {
        self.at_rest.insert(seat, (epoch, held));
    }

    pub fn stirs(&mut self, seat: usize) {
        self.at_rest.remove(&seat);
    }

    /// Whether that many members rest in one epoch, and hold each partition once.
    pub fn has_converged(&self, seats: usize) -> bool {
        let epochs: BTreeSet<_> = self.at_rest.values().map(|(epoch, _)| epoch).collect();
        let mut held: Vec<_> = self.at_rest.values().flat_map(|(_, held)| held).collect();
        held.sort();
        self.at_rest.len() == seats && epochs.len() == 1 && self.partitions.keys().eq(held)
    }
}

impl PartitionHistory {
    /// For a group whose generations or epochs never start over.
    pub fn granted(&mut self, owner: &str, epoch: i32) -> Result<(), String> {
        let first = self.grants.entry(epoch).or_insert_with(|| owner.to_owned());
        if first != owner {
            let name = &self.name;
            return Err(format!("{name}: granted to both {first} and {owner} in epoch {epoch}"));
        }
        Ok(())
    }

    pub fn commit_sent(&mut self, sent: Moment) {
        self.commits.insert(sent, Fate::Unknown);
    }

    pub fn commit_refused(&mut self, sent: Moment) {
        self.commits.insert(sent, Fate::Refused);
    }

    /// `owner` had held the partition without a break from `since` until it `sent` the commit.
    pub fn commit_accepted(
        &mut self,
        owner: &str,
        (since, sent): (Moment, Moment),
        now: Moment,
    ) -> Result<(), String> {
        self.commits.insert(sent, Fate::AcknowledgedAt(now));
        self.tenures.insert(since, (owner.to_owned(), sent));
        let mut others = self.tenures.range(..sent).filter(|(start, _)| **start != since);
        match others.find(|(_, (_, end))| *end > since) {
            Some((start, (other, end))) => Err(format!(
                "{}: two owners: {other} from moment {start} to {end}, and {owner} from {since} \
                 to {sent}",
                self.name
            )),
            None => Ok(()),
        }
    }

    /// Checks an offset from a coordinator that has provably served since the moment `asked`.
    pub fn fetched(&self, asked: Moment, found: Option<Moment>) -> Result<(), String> {
        let name = &self.name;
        let in_effect_by = match found.map(|offset| (offset, self.commits.get(&offset))) {
            None => Moment::MIN,
            Some((_, Some(Fate::AcknowledgedAt(at)))) => *at,
            Some((_, Some(Fate::Unknown))) => return Ok(()),
            Some((offset, None | Some(Fate::Refused))) => {
                return Err(format!(
                    "{name}: has offset {offset}, which was refused or never sent"
                ));
            }
        };
        let is_due = |fate: &Fate| matches!(fate, Fate::AcknowledgedAt(at) if *at < asked);
        match self.commits.range(in_effect_by..).rfind(|(_, fate)| is_due(fate)) {
            Some((lost, _)) => Err(format!("{name}: committed offset {lost}, but has {found:?}")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use klamm_wire::TopicId;

    use super::*;

    /// Each is an owner, the moment of its grant, and that of an accepted commit.
    fn accept_all(commits: &[(&str, Moment, Moment)]) -> Result<PartitionHistory, String> {
        let mut history = PartitionHistory::default();
        for &(owner, since, sent) in commits {
            history.commit_accepted(owner, (since, sent), sent + 1)?;
        }
        Ok(history)
    }

    #[test]
    fn an_epoch_grants_a_partition_once() {
        let mut history = PartitionHistory::default();
        for (owner, epoch) in [("a", 1), ("b", 2), ("a", 1)] {
            history.granted(owner, epoch).unwrap();
        }
        assert!(history.granted("a", 2).unwrap_err().contains("both b and a in epoch 2"));
    }

    #[test]
    fn owners_may_take_turns_whenever_their_answers_arrive() {
        accept_all(&[("a", 1, 2), ("a", 1, 4), ("b", 6, 8), ("a", 10, 12)]).unwrap();
        accept_all(&[("b", 6, 8), ("a", 1, 4)]).unwrap();
    }

    #[test]
    fn accepted_commits_of_two_holders_are_two_owners() {
        for commits in [
            [("b", 4, 6), ("a", 1, 8)],
            [("a", 1, 8), ("b", 4, 6)],
            [("a", 1, 6), ("b", 4, 8)],
            [("b", 4, 8), ("a", 1, 6)],
        ] {
            assert!(accept_all(&commits).is_err_and(|it| it.contains("two owners")), "{commits:?}");
        }
    }

    #[test]
    fn a_holder_whose_commits_are_not_accepted_is_no_owner() {
        let mut history = accept_all(&[("a", 1, 2), ("b", 4, 6)]).unwrap();
        history.commit_refused(8);
        history.commit_sent(10);
        history.commit_accepted("b", (4, 12), 13).unwrap();
    }

    #[test]
    fn an_offset_is_the_last_acknowledged_one_or_one_that_may_have_followed_it() {
        let mut history = accept_all(&[("a", 1, 10), ("a", 1, 20)]).unwrap();
        history.commit_sent(5);
        history.commit_refused(30);
        for (asked, found, is_sound) in [
            (9, None, true),
            (15, None, false),
            (15, Some(10), true),
            (15, Some(20), true),
            (40, Some(10), false),
            (40, Some(20), true),
            (40, Some(5), true),
            (40, Some(30), false),
            (40, Some(31), false),
        ] {
            assert_eq!(history.fetched(asked, found).is_ok(), is_sound, "{found:?} at {asked}");
        }
    }

    #[test]
    fn a_group_has_converged_when_one_epoch_covers_each_partition_once() {
        let ids = [0, 1].map(|index| PartitionId { topic: TopicId::default(), index });
        let mut history = GroupHistory::default();
        ids.iter().for_each(|id| history.track(*id, String::new()));
        history.rests(0, 7, [ids[0]].into());
        for (epoch, held, has_converged) in
            [(7, &ids[..0], false), (7, &ids, false), (6, &ids[1..], false), (7, &ids[1..], true)]
        {
            history.rests(1, epoch, held.iter().copied().collect());
            assert_eq!(history.has_converged(2), has_converged, "{held:?} in epoch {epoch}");
        }
        assert!(!history.has_converged(3));
        history.stirs(1);
        assert!(!history.has_converged(2));
    }
}
