//! A token bucket that the fetches of several brokers share.
//!
//! A fetch claims a grant, sizes its response by it, and then settles what it really took. A batch
//! is never split, so that may be more, and the difference is a debt that later claims wait out.

#[cfg(test)]
mod tests;

use std::time::Duration;

use klamm_wire::NodeId;

/// A grant is worth at least this much time, which bounds how often a throttled fetch is made.
const QUANTUM: Duration = Duration::from_millis(20);
/// A peer that waits asks again this often, however far off its turn is.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// One that has not asked for this long loses its place.
const PATIENCE: Duration = Duration::from_secs(3);

/// Billionths of a byte, so that a rate times a duration is exact.
type Tokens = i128;
const BYTE: Tokens = 1_000_000_000;

#[derive(Debug)]
pub struct TokenBucket {
    /// Bytes a second; `None` for no limit.
    rate: Option<u64>,
    /// The longest pause that is made up for afterwards.
    burst: Duration,
    level: Tokens,
    filled_at: Duration,
    /// The peers that were turned away, first come first, with the time at which each last asked.
    waiting: Vec<(NodeId, Duration)>,
    /// The size of the last response, if it went beyond its grant. The next is likely to as well.
    oversize: usize,
}

/// Leave to send or fetch `bytes`, or else one larger batch.
#[derive(Debug, PartialEq, Eq)]
#[must_use = "its tokens stay taken until it is settled"]
pub struct Grant {
    pub bytes: usize,
    taken: usize,
}

/// When to ask again, unless the rate changes or tokens come back before then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryAt(pub Duration);

impl TokenBucket {
    /// Starts with no limit.
    pub fn new(burst: Duration) -> Self {
        Self {
            rate: None,
            burst,
            level: 0,
            filled_at: Duration::ZERO,
            waiting: Vec::new(),
            oversize: 0,
        }
    }

    pub fn is_limited(&self) -> bool {
        self.rate.is_some()
    }

    /// A new limit starts with an empty bucket. A changed one keeps its debt.
    pub fn set_rate(&mut self, rate: Option<u64>, now: Duration) {
        self.fill(now);
        if self.rate.is_none() {
            *self = Self { filled_at: self.filled_at, ..Self::new(self.burst) };
        }
        self.rate = rate;
        self.add(0);
    }

    /// Asks for up to `most` bytes, for the fetch to or from `peer`.
    pub fn claim(&mut self, peer: NodeId, most: usize, now: Duration) -> Result<Grant, RetryAt> {
        let Some(rate) = self.rate else { return Ok(Grant { bytes: most, taken: 0 }) };
        self.fill(now);
        let place = self.line_up(peer, now);
        // Each peer leaves a quantum for each one before it. So they take turns, and yet one that
        // has gone away holds nobody up.
        let quantum = self.worth(QUANTUM);
        let kept = quantum.saturating_mul(place as Tokens).min(self.worth(self.burst));
        if rate == 0 {
            return Err(RetryAt(now + LONGEST_WAIT));
        }
        if self.level < kept {
            let nanos = (kept - self.level).unsigned_abs().div_ceil(rate.into());
            let wait = u64::try_from(nanos).map_or(LONGEST_WAIT, Duration::from_nanos);
            return Err(RetryAt(now + wait.min(LONGEST_WAIT)));
        }
        self.waiting.remove(place);
        let bytes = usize::try_from((self.level - kept + quantum) / BYTE).unwrap_or(usize::MAX);
        let bytes = bytes.max(1).min(most);
        let taken = bytes.max(self.oversize);
        self.add(-tokens(taken));
        Ok(Grant { bytes, taken })
    }

    /// Charges `used` bytes in the grant's place. Returns whether that gave tokens back.
    pub fn settle(&mut self, grant: Grant, used: usize, now: Duration) -> bool {
        self.fill(now);
        self.add(tokens(grant.taken) - tokens(used));
        if used > 0 {
            self.oversize = if used > grant.bytes { used } else { 0 };
        }
        used < grant.taken
    }

    /// Returns how many peers are before this one.
    fn line_up(&mut self, peer: NodeId, now: Duration) -> usize {
        self.waiting.retain(|&(_, asked_at)| now.saturating_sub(asked_at) <= PATIENCE);
        let place = self.waiting.iter().position(|&(node, _)| node == peer);
        match place {
            Some(place) => self.waiting[place].1 = now,
            None => self.waiting.push((peer, now)),
        }
        place.unwrap_or(self.waiting.len() - 1)
    }

    fn fill(&mut self, now: Duration) {
        self.add(self.worth(now.saturating_sub(self.filled_at)));
        self.filled_at = self.filled_at.max(now);
    }

    fn add(&mut self, tokens: Tokens) {
        self.level = self.level.saturating_add(tokens).min(self.worth(self.burst));
    }

    fn worth(&self, time: Duration) -> Tokens {
        let nanos = Tokens::try_from(time.as_nanos()).unwrap_or(Tokens::MAX);
        nanos.saturating_mul(self.rate.unwrap_or(0).into())
    }
}

fn tokens(bytes: usize) -> Tokens {
    bytes as Tokens * BYTE
}
