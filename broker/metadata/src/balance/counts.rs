//! Evens out replica counts within the rack rule, choosing replicas so that topics spread too.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;

use super::Scope;
use super::broker_set::BrokerSet;
use super::draft::Draft;
use super::level::{Items, is_level, level};

/// What a change may cost. The cheaper kinds are used up first.
#[derive(Clone, Copy, PartialEq)]
enum Cost {
    /// Revises where a replica is added, or which follower is dropped.
    Nothing,
    /// May also drop the leader, to keep another replica.
    Leader,
    Copy,
}

/// What a move must do for its topic. The better kinds are used up first.
#[derive(Clone, Copy)]
enum Spread {
    /// Improves it, at a broker that has more than its share.
    Relieves,
    Improves,
    Keeps,
    Any,
}

pub fn even_out(draft: &mut Draft, scope: Scope) {
    let costs: &[_] = match scope {
        Scope::Required => &[Cost::Nothing],
        Scope::Counts | Scope::Bytes => &[Cost::Nothing, Cost::Leader, Cost::Copy],
    };
    for &cost in costs {
        let loads = draft.loads();
        if is_level(loads.iter().copied()) {
            return;
        }
        // Levelling takes whichever replica comes first. So a trial finds the counts to aim for,
        // replicas are then chosen with care, and levelling is left only what needs a chain.
        let goals = Replicas { draft: &mut draft.clone(), cost }.level();
        if goals != loads {
            let mut replicas = Replicas { draft, cost };
            Chooser::new(&loads, &goals).approach_goals(&mut replicas);
            replicas.level();
        }
    }
}

struct Replicas<'a, 'b> {
    draft: &'a mut Draft<'b>,
    cost: Cost,
}

impl Replicas<'_, '_> {
    fn level(&mut self) -> Vec<usize> {
        let draft = &*self.draft;
        let mut held = vec![VecDeque::new(); draft.topology.len()];
        for partition in (0..draft.placed.len()).filter(|partition| self.may_change(*partition)) {
            for &broker in &draft.after[partition] {
                // A replica that is yet to be copied can go elsewhere at no further cost.
                if draft.is_new(partition, broker) {
                    held[broker].push_front(partition);
                } else {
                    held[broker].push_back(partition);
                }
            }
        }
        let loads = draft.loads();
        level(self, held, loads)
    }

    fn may_change(&self, partition: usize) -> bool {
        self.cost == Cost::Copy || self.draft.after[partition] != self.draft.before[partition]
    }
}

impl Items for Replicas<'_, '_> {
    fn targets(&self, partition: usize, from: usize, found: &mut BrokerSet) {
        let draft = &*self.draft;
        let replicas = &draft.after[partition];
        if self.cost == Cost::Copy || draft.is_new(partition, from) {
            return draft.topology.targets(replicas, from, found);
        }
        found.clear();
        if self.cost == Cost::Nothing && draft.leads(partition, from) {
            return;
        }
        for &to in &draft.before[partition] {
            if draft.topology.allows(replicas, from, to)
                && (draft.is_lagging(partition, from) || !draft.is_lagging(partition, to))
            {
                found.insert(to);
            }
        }
    }

    fn shift(&mut self, partition: usize, from: usize, to: usize) {
        self.draft.shift(partition, from, to);
    }
}

/// Moves replicas straight from brokers above their goal to brokers below it.
struct Chooser {
    surplus: Vec<usize>,
    room: Vec<usize>,
    with_room: BrokerSet,
    /// The replicas that each broker has of the topic at hand.
    in_topic: Vec<usize>,
    donors: Vec<usize>,
    found: BrokerSet,
}

impl Chooser {
    fn new(loads: &[usize], goals: &[usize]) -> Self {
        let size = loads.len();
        Self {
            surplus: (0..size).map(|at| loads[at].saturating_sub(goals[at])).collect(),
            room: (0..size).map(|at| goals[at].saturating_sub(loads[at])).collect(),
            with_room: BrokerSet::of(size, (0..size).filter(|at| loads[*at] < goals[*at])),
            in_topic: vec![0; size],
            donors: Vec::new(),
            found: BrokerSet::empty(size),
        }
    }

    fn approach_goals(&mut self, replicas: &mut Replicas) {
        // Small topics go first: one replica more or less on a broker matters most to them.
        let mut topics = replicas.draft.topics.clone();
        topics.sort_by_key(Range::len);
        for spread in [Spread::Relieves, Spread::Improves, Spread::Keeps, Spread::Any] {
            // A sweep moves one replica of a partition at most. Moving whole partitions would
            // split the cluster into old and new brokers, which could not trade leaders.
            let mut has_moved = true;
            while has_moved && !self.with_room.is_empty() {
                has_moved = false;
                for topic in &topics {
                    has_moved |= self.sweep(replicas, topic.clone(), spread);
                }
            }
        }
    }

    fn sweep(&mut self, replicas: &mut Replicas, topic: Range<usize>, spread: Spread) -> bool {
        replicas.draft.count(topic.clone(), &mut self.in_topic);
        let share = replicas.draft.after.span(topic.clone()).len().div_ceil(self.in_topic.len());
        let (must_exceed, margin) = match spread {
            Spread::Relieves => (share, Some(2)),
            Spread::Improves => (1, Some(2)),
            Spread::Keeps => (0, Some(1)),
            Spread::Any => (0, None),
        };
        let mut has_moved = false;
        for partition in topic {
            let Some((from, to)) = self.choose(replicas, partition, must_exceed, margin) else {
                continue;
            };
            replicas.shift(partition, from, to);
            self.in_topic[from] -= 1;
            self.in_topic[to] += 1;
            self.surplus[from] -= 1;
            self.room[to] -= 1;
            if self.room[to] == 0 {
                self.with_room.remove(to);
            }
            has_moved = true;
        }
        has_moved
    }

    /// Finds a move off a broker with more than `must_exceed` of the topic's replicas, to one that
    /// has at least `margin` fewer.
    fn choose(
        &mut self,
        replicas: &Replicas,
        partition: usize,
        must_exceed: usize,
        margin: Option<usize>,
    ) -> Option<(usize, usize)> {
        let Self { surplus, room, with_room, in_topic, donors, found } = self;
        let draft = &*replicas.draft;
        let can_give = |at: &&usize| surplus[**at] > 0 && in_topic[**at] > must_exceed;
        donors.clear();
        donors.extend(draft.after[partition].iter().filter(can_give));
        donors.sort_by_key(|&at| {
            let is_cheap = draft.is_new(partition, at) || draft.is_lagging(partition, at);
            Reverse((is_cheap, in_topic[at], surplus[at]))
        });
        donors.iter().find_map(|&from| {
            replicas.targets(partition, from, found);
            found.intersect(with_room);
            let to = found.iter().min_by_key(|&to| (in_topic[to], Reverse(room[to])))?;
            let suits = margin.is_none_or(|margin| in_topic[to] + margin <= in_topic[from]);
            suits.then_some((from, to))
        })
    }
}
