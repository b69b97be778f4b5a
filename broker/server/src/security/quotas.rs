//! How much of their quotas the clients of this broker have used.
//!
//! A request is served in full, and what it took beyond the quota is a debt. The response says how
//! long that takes to pay off (KIP-219), and the next request under that quota waits until then.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_metadata::access::{Direction, Quota};
use klamm_wire::quota::Entity;
use parking_lot::Mutex;

/// What a client that has been idle may use at once.
const BURST: Duration = Duration::from_secs(1);
/// Clients choose their own ids. Those that find no room share an account.
const MAX_ACCOUNTS: usize = 50_000;
/// Of a client id, in the name of an account.
const MAX_ID_BYTES: usize = 512;

#[derive(Default)]
pub(crate) struct Usage(Mutex<Accounts>);

#[derive(Default)]
struct Accounts {
    open: BTreeMap<(Direction, Entity), Account>,
    swept_at: Duration,
}

#[derive(Clone, Copy)]
struct Account {
    /// When all that was used is paid for, at `rate`.
    even_at: Duration,
    rate: u64,
}

impl Usage {
    /// Returns how long the client has to wait. With no `bytes`, it only asks.
    pub fn charge(
        &self,
        quota: &Quota,
        direction: Direction,
        bytes: usize,
        now: Duration,
    ) -> Duration {
        let (mut accounts, rate) = (self.0.lock(), quota.bytes_per_second);
        let mut key = (direction, quota.sharers.clone());
        if let Some(id) = key.1.client_id.as_mut().and_then(|it| it.name.as_mut()) {
            *id = id[..id.floor_char_boundary(MAX_ID_BYTES)].to_owned();
        }
        if now >= accounts.swept_at + BURST {
            accounts.open.retain(|_, account| account.even_at > now);
            accounts.swept_at = now;
        }
        if accounts.open.len() >= MAX_ACCOUNTS && !accounts.open.contains_key(&key) {
            key.1.client_id = None;
        }
        let account = accounts.open.entry(key).or_insert(Account { even_at: now, rate });
        // In bytes, so that a quota that is raised frees its clients at once.
        let owed =
            account.even_at.saturating_sub(now).as_secs_f64() * account.rate as f64 + bytes as f64;
        let debt = Duration::try_from_secs_f64(owed / rate as f64).unwrap_or(Duration::MAX);
        *account = Account { even_at: now.saturating_add(debt), rate };
        debt.saturating_sub(BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota(user: &str, bytes_per_second: u64) -> Quota {
        Quota { bytes_per_second, sharers: Entity::user(user) }
    }

    #[test]
    fn a_client_that_waits_as_it_is_told_gets_its_rate_and_one_burst() {
        let (usage, mut now) = (Usage::default(), Duration::from_secs(100));
        for _ in 0..40 {
            now += usage.charge(&quota("a", 1000), Direction::Produce, 250, now);
        }
        assert_eq!(now, Duration::from_secs(100 + 10) - BURST);
    }

    #[test]
    fn a_debt_is_one_clients_in_one_direction_and_shrinks_with_a_higher_quota() {
        let (usage, now) = (Usage::default(), Duration::from_secs(100));
        let wait = |user, rate, direction, bytes| {
            usage.charge(&quota(user, rate), direction, bytes, now).as_secs()
        };
        assert_eq!(wait("a", 100, Direction::Fetch, 10_000), 99);
        assert_eq!(wait("a", 100, Direction::Produce, 0), 0);
        assert_eq!(wait("b", 100, Direction::Fetch, 0), 0);
        assert_eq!(wait("a", 2000, Direction::Fetch, 0), 4);
    }
}
