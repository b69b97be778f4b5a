//! Evens out bytes by trading replicas between two brokers, which leaves the counts as even.

use std::collections::BTreeMap;
use std::ops::Range;

use super::draft::Draft;

const MIB: i128 = 1 << 20;
/// A broker is off when it is further from the mean than this part of it, and than the floor.
const TOLERANCE_PERCENT: i128 = 10;
const TOLERANCE_FLOOR: i128 = 256 * MIB;
/// A trade that copies more must narrow the gap by this part of what it copies.
const GAIN_PERCENT: i128 = 25;
/// It must also shift this much, and the gap divided by the heavier broker's replicas or by
/// `STEPS`, whichever is more. Otherwise one giant would set thousands of crumbs moving.
const STEP_FLOOR: i128 = MIB;
const STEPS: usize = 100;
/// Trades that copy no more replicas go on until brokers are this close.
const FREE_TOLERANCE_PERCENT: i128 = 1;

// These bound the search.
/// How many brokers one tries to trade with, in its own rack and again in others.
const PARTNERS: usize = 3;
/// How many replicas are tried on each side of the ideal size.
const NEIGHBOURS: usize = 16;
/// How many replicas the search for free trades may look at.
const FREE_EFFORT: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Round {
    /// Revises which replicas move, without moving more of them or crowding a topic.
    Free,
    /// Moves more replicas, for brokers that are clearly off.
    Paid,
}

pub fn even_out(draft: &mut Draft) {
    let mut market = Market::new(draft);
    market.settle(Round::Free);
    market.settle(Round::Paid);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Replica {
    bytes: u64,
    partition: usize,
    topic: usize,
}

/// A replica that could go to the other broker of a pair.
#[derive(Clone, Copy)]
struct Offer {
    replica: Replica,
    /// What its going would add to the number of replicas to copy: -1, 0 or 1.
    copies: i8,
}

impl Offer {
    fn bytes(&self) -> i128 {
        self.replica.bytes.into()
    }
}

struct Market<'a, 'b> {
    draft: &'a mut Draft<'b>,
    /// The replicas of each broker, smallest first.
    held: Vec<Vec<Replica>>,
    totals: Vec<i128>,
    mean: i128,
    /// Whether each broker gains or loses a replica in the draft.
    is_changing: Vec<bool>,
    /// For each topic, how many more replicas the heavier of the pair at hand has than the lighter.
    lead: Vec<isize>,
    /// Grows whenever what a broker can offer changes.
    versions: Vec<usize>,
    effort: usize,
}

/// Two brokers in the middle of trading.
struct Pair {
    heavy: usize,
    light: usize,
    round: Round,
    may_crowd_topics: bool,
    /// How many more bytes should go from one to the other.
    wanted: i128,
    /// The fewest that one trade may shift.
    step: i128,
}

impl<'a, 'b> Market<'a, 'b> {
    fn new(draft: &'a mut Draft<'b>) -> Self {
        let size = draft.topology.len();
        let mut replicas = Vec::new();
        for (topic, partitions) in draft.topics.iter().enumerate() {
            let replica =
                |at: usize| Replica { bytes: draft.placed[at].bytes, partition: at, topic };
            replicas.extend(partitions.clone().map(replica));
        }
        replicas.sort_unstable();
        let mut held = vec![Vec::new(); size];
        let mut totals = vec![0; size];
        let mut is_changing = vec![false; size];
        for replica in replicas {
            for &broker in &draft.after[replica.partition] {
                held[broker].push(replica);
                totals[broker] += i128::from(replica.bytes);
                is_changing[broker] |= draft.is_new(replica.partition, broker);
            }
            for broker in &draft.before[replica.partition] {
                is_changing[*broker] |= !draft.after[replica.partition].contains(broker);
            }
        }
        let mean = totals.iter().sum::<i128>() / size.max(1) as i128;
        let lead = vec![0; draft.topics.len()];
        Self { draft, held, totals, mean, is_changing, lead, versions: vec![0; size], effort: 0 }
    }

    /// Trades until no broker finds a trade. Each lowers the sum of the squares of the totals.
    fn settle(&mut self, round: Round) {
        // A pair that found no trade is not tried again until something changes for it.
        let mut fruitless = BTreeMap::new();
        let mut has_traded = true;
        while has_traded {
            has_traded = false;
            let mut brokers: Vec<_> = (0..self.totals.len()).collect();
            brokers.sort_by_key(|broker| -(self.totals[*broker] - self.mean).abs());
            for broker in brokers {
                for (heavy, light) in self.pairs(broker, round) {
                    if round == Round::Free && self.effort > FREE_EFFORT {
                        return;
                    }
                    let state = (self.versions[heavy], self.versions[light]);
                    if fruitless.insert((heavy, light), state) != Some(state)
                        && self.trade(self.pair(heavy, light, round))
                    {
                        has_traded = true;
                        break;
                    }
                }
            }
        }
    }

    fn tolerance(&self, round: Round) -> i128 {
        match round {
            Round::Free => self.mean * FREE_TOLERANCE_PERCENT / 100,
            Round::Paid => (self.mean * TOLERANCE_PERCENT / 100).max(TOLERANCE_FLOOR),
        }
    }

    /// If `broker` is off, pairs it with those furthest from it the other way, the heavier first.
    fn pairs(&self, broker: usize, round: Round) -> Vec<(usize, usize)> {
        let tolerance = self.tolerance(round);
        let takes_part = |broker: usize| round == Round::Paid || self.is_changing[broker];
        let excess = self.totals[broker] - self.mean;
        if excess.abs() <= tolerance || !takes_part(broker) {
            return Vec::new();
        }
        let gap = |other: usize| (self.totals[broker] - self.totals[other]) * excess.signum();
        let mut others: Vec<_> = (0..self.totals.len())
            .filter(|other| gap(*other) > tolerance && takes_part(*other))
            .collect();
        others.sort_by_key(|other| -gap(*other));
        // The rack rule often forbids every trade across racks.
        let mut taken = [0; 2];
        others.retain(|other| {
            let taken = &mut taken[usize::from(self.draft.topology.share_rack(broker, *other))];
            *taken += 1;
            *taken <= PARTNERS
        });
        let pair = |other| if excess > 0 { (broker, other) } else { (other, broker) };
        others.into_iter().map(pair).collect()
    }

    fn pair(&self, heavy: usize, light: usize, round: Round) -> Pair {
        let gap = self.totals[heavy] - self.totals[light];
        let mut wanted = (gap + 1) / 2;
        let mut step = gap / self.held[heavy].len().max(STEPS) as i128;
        if round == Round::Paid {
            step = step.max(STEP_FLOOR);
            // Neither broker should go far past the mean, or it would have to trade again.
            let to_mean = (self.totals[heavy] - self.mean).min(self.mean - self.totals[light]);
            if to_mean >= 0 {
                wanted = wanted.min(to_mean.max(self.tolerance(round) / 2));
            }
        }
        Pair { heavy, light, round, may_crowd_topics: false, wanted: wanted.max(step), step }
    }

    /// Returns whether the pair found a trade.
    fn trade(&mut self, mut pair: Pair) -> bool {
        let Pair { heavy, light, .. } = pair;
        let mut large = self.offers(heavy, light, pair.step..i128::MAX);
        let Some(largest) = large.last() else { return false };
        let small = self.offers(light, heavy, 0..largest.bytes() - pair.step + 1);
        self.lead.fill(0);
        self.held[heavy].iter().for_each(|replica| self.lead[replica.topic] += 1);
        self.held[light].iter().for_each(|replica| self.lead[replica.topic] -= 1);
        let before = self.totals[heavy];
        if pair.round == Round::Free {
            // Sorted by cost first, or the few that are free would be lost among the others.
            for copies in [-1, 0, 1] {
                let mut large = large.clone();
                large.retain(|offer| offer.copies + copies <= 0 && self.holds(heavy, offer));
                let small = small.iter().filter(|offer| offer.copies == copies);
                self.trade_all(&mut pair, &mut large, small);
            }
        } else {
            self.trade_all(&mut pair, &mut large, small.iter());
            pair.may_crowd_topics = true;
            self.trade_all(&mut pair, &mut large, small.iter());
        }
        self.totals[heavy] != before
    }

    fn holds(&self, broker: usize, offer: &Offer) -> bool {
        self.draft.after[offer.replica.partition].contains(&broker)
    }

    /// The replicas of these sizes that the rack rule lets go, smallest first.
    fn offers(&mut self, from: usize, to: usize, sizes: Range<i128>) -> Vec<Offer> {
        let (draft, held) = (&*self.draft, &self.held[from]);
        let place = |size| held.partition_point(|replica| i128::from(replica.bytes) < size);
        let offer = |&replica: &Replica| {
            let is_new = |broker| i8::from(draft.is_new(replica.partition, broker));
            let is_allowed = draft.topology.allows(&draft.after[replica.partition], from, to);
            is_allowed.then(|| Offer { replica, copies: is_new(to) - is_new(from) })
        };
        self.effort += held.len();
        held[place(sizes.start)..place(sizes.end)].iter().filter_map(offer).collect()
    }

    /// Takes the smallest replicas in return first, since those copy least.
    fn trade_all<'c>(
        &mut self,
        pair: &mut Pair,
        large: &mut Vec<Offer>,
        small: impl Iterator<Item = &'c Offer>,
    ) {
        // A broker with more replicas can give one away for nothing in return.
        let gift = (self.held[pair.heavy].len() > self.held[pair.light].len()).then_some(None);
        for small in gift.into_iter().chain(small.copied().map(Some)) {
            if pair.wanted < pair.step.max(1) {
                return;
            }
            let Some(at) = self.best_match(pair, large, small) else { continue };
            if small.is_some_and(|small| !self.holds(pair.light, &small)) {
                continue;
            }
            let large = large.remove(at);
            pair.wanted -= large.bytes() - small.map_or(0, |small| small.bytes());
            self.shift(large.replica, pair.heavy, pair.light);
            self.lead[large.replica.topic] -= 2;
            if let Some(small) = small {
                self.shift(small.replica, pair.light, pair.heavy);
                self.lead[small.replica.topic] += 2;
            }
        }
    }

    /// Finds the one of `large` that, traded for `small`, comes nearest to what the pair wants.
    fn best_match(&self, pair: &Pair, large: &[Offer], small: Option<Offer>) -> Option<usize> {
        let returned = small.map_or(0, |small| small.bytes());
        let gap = self.totals[pair.heavy] - self.totals[pair.light];
        let helps = |at: &usize| {
            let shifted = large[*at].bytes() - returned;
            let gain = gap - (gap - 2 * shifted).abs();
            let copied = if pair.round == Round::Free { 0 } else { large[*at].bytes() + returned };
            shifted >= pair.step && gain > 0 && gain * 100 >= copied * GAIN_PERCENT
        };
        let suits = |at: &usize| self.suits(pair, large[*at], small);
        let ideal = returned + pair.wanted;
        let split = large.partition_point(|offer| offer.bytes() <= ideal);
        let below = (0..split).rev().take(NEIGHBOURS).take_while(helps).find(suits);
        let above = (split..large.len())
            .take(NEIGHBOURS)
            .take_while(|at| large[*at].bytes() - returned < gap)
            .find(|at| helps(at) && suits(at));
        below.into_iter().chain(above).min_by_key(|at| (large[*at].bytes() - ideal).abs())
    }

    fn suits(&self, pair: &Pair, large: Offer, small: Option<Offer>) -> bool {
        let crowds_no_topic = small.is_some_and(|small| small.replica.topic == large.replica.topic)
            || (self.lead[large.replica.topic] > 0
                && small.is_none_or(|small| self.lead[small.replica.topic] < 0));
        match pair.round {
            Round::Free => {
                crowds_no_topic
                    && large.copies + small.map_or(0, |small| small.copies) <= 0
                    && !self.spoils_drop(large, pair.heavy, pair.light)
                    && !small.is_some_and(|small| self.spoils_drop(small, pair.light, pair.heavy))
            }
            Round::Paid => crowds_no_topic || pair.may_crowd_topics,
        }
    }

    /// Whether a replica that was to go would stay although it lags, or in place of the leader.
    fn spoils_drop(&self, offer: Offer, from: usize, to: usize) -> bool {
        let (draft, partition) = (&*self.draft, offer.replica.partition);
        !draft.is_new(partition, to)
            && (draft.is_lagging(partition, to) || draft.leads(partition, from))
    }

    fn shift(&mut self, replica: Replica, from: usize, to: usize) {
        self.draft.shift(replica.partition, from, to);
        self.versions[from] += 1;
        self.versions[to] += 1;
        if !self.draft.topology.share_rack(from, to) {
            // That changes where the partition's other replicas may go.
            self.draft.after[replica.partition].iter().for_each(|at| self.versions[*at] += 1);
        }
        self.totals[from] -= i128::from(replica.bytes);
        self.totals[to] += i128::from(replica.bytes);
        if let Ok(at) = self.held[from].binary_search(&replica) {
            self.held[from].remove(at);
        }
        let at = self.held[to].partition_point(|other| *other < replica);
        self.held[to].insert(at, replica);
    }
}
