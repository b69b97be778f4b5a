//! A set of brokers by position, cheap enough to work out for every replica.

use std::iter;

const WORD: usize = u64::BITS as usize;

/// Sets that are combined must have been made for the same number of brokers.
#[derive(Debug, Clone)]
pub struct BrokerSet(Vec<u64>);

impl BrokerSet {
    pub fn empty(brokers: usize) -> Self {
        Self(vec![0; brokers.div_ceil(WORD)])
    }

    pub fn of(brokers: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self::empty(brokers);
        members.into_iter().for_each(|broker| set.insert(broker));
        set
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    pub fn contains(&self, broker: usize) -> bool {
        self.0[broker / WORD] & (1 << (broker % WORD)) != 0
    }

    pub fn insert(&mut self, broker: usize) {
        self.0[broker / WORD] |= 1 << (broker % WORD);
    }

    pub fn remove(&mut self, broker: usize) {
        self.0[broker / WORD] &= !(1 << (broker % WORD));
    }

    pub fn assign(&mut self, other: &Self) {
        self.combine(other, |_, theirs| theirs);
    }

    pub fn insert_all(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours | theirs);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours & !theirs);
    }

    pub fn intersect(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours & theirs);
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(at, word)| {
            let mut rest = *word;
            iter::from_fn(move || {
                let lowest = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
                rest &= rest - 1;
                Some(at * WORD + lowest)
            })
        })
    }

    fn combine(&mut self, other: &Self, merge: impl Fn(u64, u64) -> u64) {
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            *ours = merge(*ours, *theirs);
        }
    }
}
