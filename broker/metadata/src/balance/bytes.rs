//! Evens out bytes by trading replicas between two brokers, which leaves the counts as even.

use std::collections::BTreeMap;

use super::draft::Draft;

const MIB: i128 = 1 << 20;
/// A broker is off when it is further from the mean than this part of it, and than the floor.
const TOLERANCE_PERCENT: i128 = 10;
const TOLERANCE_FLOOR: i128 = 256 * MIB;
/// A trade that copies more must narrow the gap by this part of what it copies, and by the floor.
const GAIN_PERCENT: i128 = 25;
const GAIN_FLOOR: i128 = MIB;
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
enum Terms {
    /// Revises which replicas move, without moving more of them or crowding a topic.
    Free,
    /// Copies more, but crowds no topic.
    Tidy,
    Any,
}

pub fn even_out(draft: &mut Draft) {
    let mut market = Market::new(draft);
    market.settle(&[Terms::Free]);
    market.settle(&[Terms::Tidy, Terms::Any]);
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
    effort: usize,
}

/// Two brokers in the middle of trading.
struct Pair {
    heavy: usize,
    light: usize,
    terms: Terms,
    /// How many more bytes should go from one to the other.
    wanted: i128,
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
        Self { draft, held, totals, mean, is_changing, lead, effort: 0 }
    }

    /// Trades until no broker finds a trade. Each lowers the sum of the squares of the totals.
    fn settle(&mut self, terms: &[Terms]) {
        let is_free = terms == [Terms::Free];
        // A pair that found no trade is not tried again until one of the two has traded.
        let mut trades = vec![0_usize; self.totals.len()];
        let mut fruitless = BTreeMap::new();
        let mut has_traded = true;
        while has_traded {
            has_traded = false;
            let mut brokers: Vec<_> = (0..self.totals.len()).collect();
            brokers.sort_by_key(|broker| -(self.totals[*broker] - self.mean).abs());
            for broker in brokers {
                for (heavy, light) in self.pairs(broker, is_free) {
                    if is_free && self.effort > FREE_EFFORT {
                        return;
                    }
                    let state = (trades[heavy], trades[light]);
                    if fruitless.insert((heavy, light), state) != Some(state)
                        && self.trade(heavy, light, terms)
                    {
                        trades[heavy] += 1;
                        trades[light] += 1;
                        has_traded = true;
                        break;
                    }
                }
            }
        }
    }

    fn tolerance(&self, is_free: bool) -> i128 {
        if is_free {
            self.mean * FREE_TOLERANCE_PERCENT / 100
        } else {
            (self.mean * TOLERANCE_PERCENT / 100).max(TOLERANCE_FLOOR)
        }
    }

    /// If `broker` is off, pairs it with those furthest from it the other way, the heavier first.
    fn pairs(&self, broker: usize, is_free: bool) -> Vec<(usize, usize)> {
        let tolerance = self.tolerance(is_free);
        let excess = self.totals[broker] - self.mean;
        if excess.abs() <= tolerance || (is_free && !self.is_changing[broker]) {
            return Vec::new();
        }
        let gap = |other: usize| (self.totals[broker] - self.totals[other]) * excess.signum();
        let mut others: Vec<_> = (0..self.totals.len())
            .filter(|other| gap(*other) > tolerance && (!is_free || self.is_changing[*other]))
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

    /// Trades on the first of `terms` that allows any. Returns whether one did.
    fn trade(&mut self, heavy: usize, light: usize, terms: &[Terms]) -> bool {
        let mut large = self.offers(heavy, light);
        if large.is_empty() {
            return false;
        }
        let small = self.offers(light, heavy);
        self.lead.fill(0);
        self.held[heavy].iter().for_each(|replica| self.lead[replica.topic] += 1);
        self.held[light].iter().for_each(|replica| self.lead[replica.topic] -= 1);
        let before = self.totals[heavy];
        terms.iter().any(|&terms| {
            let mut pair = Pair { heavy, light, terms, wanted: self.wanted(heavy, light, terms) };
            // A broker with more replicas can give one away for nothing in return.
            if self.held[heavy].len() > self.held[light].len() {
                self.trade_one(&mut pair, &mut large, None);
            }
            if terms == Terms::Free {
                for copies in [-1, 0, 1] {
                    let still_here = |offer: &Offer| self.holds(heavy, offer.replica);
                    let mut large = large.clone();
                    large.retain(|offer| offer.copies + copies <= 0 && still_here(offer));
                    let small = small.iter().filter(|offer| offer.copies == copies);
                    small.for_each(|small| self.trade_one(&mut pair, &mut large, Some(*small)));
                }
            } else {
                small.iter().for_each(|small| self.trade_one(&mut pair, &mut large, Some(*small)));
            }
            self.totals[heavy] != before
        })
    }

    /// Neither broker should go far past the mean, or it would have to trade again.
    fn wanted(&self, heavy: usize, light: usize, terms: Terms) -> i128 {
        let half_gap = (self.totals[heavy] - self.totals[light] + 1) / 2;
        let to_mean = (self.totals[heavy] - self.mean).min(self.mean - self.totals[light]);
        if to_mean < 0 || terms == Terms::Free {
            return half_gap;
        }
        half_gap.min(to_mean.max(self.tolerance(false) / 2))
    }

    fn holds(&self, broker: usize, replica: Replica) -> bool {
        self.draft.after[replica.partition].contains(&broker)
    }

    fn offers(&mut self, from: usize, to: usize) -> Vec<Offer> {
        self.effort += self.held[from].len();
        let draft = &*self.draft;
        let offer = |&replica: &Replica| {
            let is_new = |broker| i8::from(draft.is_new(replica.partition, broker));
            let is_allowed = draft.topology.allows(&draft.after[replica.partition], from, to);
            is_allowed.then(|| Offer { replica, copies: is_new(to) - is_new(from) })
        };
        self.held[from].iter().filter_map(offer).collect()
    }

    /// Trades `small` for the one of `large` that comes nearest to what the pair wants, if any helps.
    fn trade_one(&mut self, pair: &mut Pair, large: &mut Vec<Offer>, small: Option<Offer>) {
        if pair.wanted <= 0 {
            return;
        }
        let returned = small.map_or(0, |small| small.bytes());
        let gap = self.totals[pair.heavy] - self.totals[pair.light];
        let helps = |at: &usize| {
            let gain = gap - (gap - 2 * (large[*at].bytes() - returned)).abs();
            let copied = large[*at].bytes() + returned;
            match pair.terms {
                Terms::Free => gain > 0,
                Terms::Tidy | Terms::Any => {
                    gain >= GAIN_FLOOR && gain * 100 >= copied * GAIN_PERCENT
                }
            }
        };
        let suits = |at: &usize| helps(at) && self.suits(pair, large[*at], small);
        let ideal = returned + pair.wanted;
        let split = large.partition_point(|offer| offer.bytes() <= ideal);
        let below = (0..split).rev().take(NEIGHBOURS).take_while(helps).find(suits);
        let above = (split..large.len())
            .take(NEIGHBOURS)
            .take_while(|at| large[*at].bytes() - returned < gap)
            .find(suits);
        let nearest = below.into_iter().chain(above);
        let Some(at) = nearest.min_by_key(|at| (large[*at].bytes() - ideal).abs()) else { return };
        let large = large.remove(at);
        pair.wanted -= large.bytes() - returned;
        self.shift(large.replica, pair.heavy, pair.light);
        self.lead[large.replica.topic] -= 2;
        if let Some(small) = small {
            self.shift(small.replica, pair.light, pair.heavy);
            self.lead[small.replica.topic] += 2;
        }
    }

    fn suits(&self, pair: &Pair, large: Offer, small: Option<Offer>) -> bool {
        let crowds_no_topic = small.is_some_and(|small| small.replica.topic == large.replica.topic)
            || (self.lead[large.replica.topic] > 0
                && small.is_none_or(|small| self.lead[small.replica.topic] < 0));
        match pair.terms {
            Terms::Free => {
                crowds_no_topic
                    && large.copies + small.map_or(0, |small| small.copies) <= 0
                    && !self.spoils_drop(large, pair.heavy, pair.light)
                    && !small.is_some_and(|small| self.spoils_drop(small, pair.light, pair.heavy))
            }
            Terms::Tidy => crowds_no_topic,
            Terms::Any => true,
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
        self.totals[from] -= i128::from(replica.bytes);
        self.totals[to] += i128::from(replica.bytes);
        if let Ok(at) = self.held[from].binary_search(&replica) {
            self.held[from].remove(at);
        }
        let at = self.held[to].partition_point(|other| *other < replica);
        self.held[to].insert(at, replica);
    }
}
