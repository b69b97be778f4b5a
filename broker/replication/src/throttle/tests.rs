use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const BURST: Duration = Duration::from_millis(200);
const MOST: usize = 10 << 20;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A thousand bytes a millisecond, from time zero.
fn bucket() -> TokenBucket {
    let mut bucket = TokenBucket::new(BURST);
    bucket.set_rate(Some(1_000_000), ms(0));
    bucket
}

/// Makes one whole fetch, of `used` bytes. Returns the size of its grant, or when to ask again.
fn fetch(bucket: &mut TokenBucket, peer: i32, used: usize, at: u64) -> Result<usize, u128> {
    let grant = bucket.claim(NodeId(peer), MOST, ms(at)).map_err(|retry| retry.0.as_millis())?;
    let bytes = grant.bytes;
    bucket.settle(grant, used, ms(at));
    Ok(bytes)
}

#[test]
fn a_grant_is_a_quantum_and_what_has_gathered_up_to_the_burst() {
    for (at, bytes) in [(0, 20_000), (50, 70_000), (200, 220_000), (60_000, 220_000)] {
        assert_eq!(fetch(&mut bucket(), 1, 0, at), Ok(bytes));
    }
    assert_eq!(bucket().claim(NodeId(1), 5, ms(0)).unwrap().bytes, 5);
}

#[test]
fn the_next_grant_waits_for_what_the_last_one_really_took() {
    for (used, next) in [
        (0, Ok(20_000)),
        (5_000, Err(5)),
        (20_000, Err(20)),
        (700_000, Err(700)),
        (9_000_000, Err(1_000)),
    ] {
        let mut bucket = bucket();
        fetch(&mut bucket, 1, used, 0).unwrap();
        assert_eq!(fetch(&mut bucket, 1, 0, 0), next);
    }
}

#[test]
fn a_new_rate_applies_at_once_to_a_debt() {
    for (rate, next) in [
        (Some(4_000_000), Err(200)),
        (Some(500_000), Err(900)),
        (Some(0), Err(1_100)),
        (None, Ok(MOST)),
    ] {
        let mut bucket = bucket();
        fetch(&mut bucket, 1, 500_000, 0).unwrap();
        bucket.set_rate(rate, ms(100));
        assert_eq!(fetch(&mut bucket, 1, 0, 100), next);
    }
}

#[test]
fn neither_debt_nor_credit_outlives_a_limit() {
    for used in [0, 9_000_000] {
        let mut bucket = bucket();
        fetch(&mut bucket, 1, used, 0).unwrap();
        bucket.set_rate(None, ms(500));
        bucket.set_rate(Some(1_000_000), ms(900));
        assert_eq!(fetch(&mut bucket, 1, 0, 900), Ok(20_000));
    }
}

#[test]
fn a_peer_that_waits_goes_first_but_holds_nobody_up_by_leaving() {
    let mut bucket = bucket();
    fetch(&mut bucket, 1, 100_000, 0).unwrap();
    assert_eq!(fetch(&mut bucket, 2, 0, 1), Err(100));
    assert_eq!(fetch(&mut bucket, 1, 0, 100), Err(120));
    assert_eq!(fetch(&mut bucket, 1, 20_000, 120), Ok(20_000));
    assert_eq!(fetch(&mut bucket, 1, 20_000, 140), Ok(20_000));
}

#[test]
fn large_batches_are_paid_for_before_they_arrive() {
    let mut bucket = bucket();
    fetch(&mut bucket, 1, 500_000, 0).unwrap();
    let in_flight = bucket.claim(NodeId(1), MOST, ms(500)).unwrap();
    assert_eq!(fetch(&mut bucket, 2, 0, 600), Err(1_000));
    assert!(bucket.settle(in_flight, 0, ms(600)));
    assert!(fetch(&mut bucket, 2, 0, 600).is_ok());
}

#[test]
fn extreme_rates_and_times_do_not_overflow() {
    for rate in [1, u64::MAX] {
        let mut bucket = TokenBucket::new(BURST);
        bucket.set_rate(Some(rate), ms(0));
        let late = Duration::from_secs(u64::MAX / 2);
        let grant = bucket.claim(NodeId(1), usize::MAX, late).unwrap();
        assert!(grant.bytes > 0);
        bucket.settle(grant, usize::MAX, late);
        assert!(bucket.claim(NodeId(1), 1, late).is_err());
    }
}

/// A peer with no end of batches to fetch.
#[derive(Debug, Default)]
struct Peer {
    due_at: Duration,
    in_flight: Option<Grant>,
    bytes: usize,
    fetches: usize,
    claims: usize,
}

fn run(rate: u64, peers: usize, batch: usize, round_trip: Duration, end: Duration) -> Vec<Peer> {
    let mut bucket = TokenBucket::new(BURST);
    bucket.set_rate(Some(rate), ms(0));
    let mut peers: Vec<_> = (0..peers).map(|_| Peer::default()).collect();
    loop {
        let (id, peer) = (0..).zip(&mut peers).min_by_key(|(_, peer)| peer.due_at).unwrap();
        let now = peer.due_at;
        if now > end {
            return peers;
        }
        if let Some(grant) = peer.in_flight.take() {
            let used = (grant.bytes / batch).max(1) * batch;
            (peer.bytes, peer.fetches) = (peer.bytes + used, peer.fetches + 1);
            if bucket.settle(grant, used, now) {
                let waiting = peers.iter_mut().filter(|peer| peer.in_flight.is_none());
                waiting.for_each(|peer| peer.due_at = now);
            }
            continue;
        }
        peer.claims += 1;
        match bucket.claim(NodeId(id), MOST, now) {
            Ok(grant) => (peer.in_flight, peer.due_at) = (Some(grant), now + round_trip),
            Err(RetryAt(time)) => peer.due_at = time,
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn peers_share_the_rate_evenly_and_without_spinning(
        rate in prop_oneof![Just(4_000_000u64), 4_000_000..200_000_000u64],
        count in 1..6usize,
        batch in prop_oneof![Just(1usize << 10), Just(1 << 20), 1usize << 10..1 << 20],
        round_trip in 1..30u64,
    ) {
        let peers = run(rate, count, batch, ms(round_trip), ms(10_000));
        let total: usize = peers.iter().map(|peer| peer.bytes).sum();
        let share = total as f64 / (rate * 10) as f64;
        prop_assert!((0.97..=1.03).contains(&share), "{share}");
        for peer in &peers {
            prop_assert!(peer.bytes * count * 2 >= total, "{peers:?}");
        }
        let fetches: usize = peers.iter().map(|peer| peer.fetches).sum();
        prop_assert!(fetches <= 1_050, "{fetches}");
        prop_assert!(peers.iter().all(|peer| peer.claims <= 4 * fetches + 20), "{peers:?}");
    }

    /// Whatever is asked when, only the last response can be beyond what the rates have paid for.
    #[test]
    fn no_grant_is_made_on_credit(
        steps in prop::collection::vec(
            (0..300u64, 0..4i32, 0..2_000_000usize, prop::option::weighted(0.1, 0..9_000u64)),
            1..100,
        ),
    ) {
        let (mut bucket, mut per_ms) = (bucket(), 1_000);
        let (mut now, mut earned, mut spent) = (0, 0, 0);
        for (pause, peer, used, new_rate) in steps {
            (now, earned) = (now + pause, earned + pause * per_ms);
            per_ms = new_rate.unwrap_or(per_ms);
            bucket.set_rate(Some(per_ms * 1_000), ms(now));
            if fetch(&mut bucket, peer, used, now).is_ok() {
                prop_assert!(spent <= earned);
                spent += used as u64;
            }
        }
    }
}
