//! Feature levels: which this release can run, and what each writes.

use std::ops::RangeInclusive;

/// Kafka's features that Klamm has, each always on at one level.
pub const KAFKA_FEATURES: [(&str, i16); 4] = [
    ("eligible.leader.replicas.version", 1),
    // The consumer protocol.
    ("group.version", 1),
    // 4.3-IV0. Tools take it for the broker's version, and choose their requests by it.
    ("metadata.version", 30),
    // Producers that can, get a new epoch for each transaction (KIP-890).
    ("transaction.version", 2),
];

/// A new cluster starts here, so that it runs on any mix of the releases that support this level.
pub const LOWEST_LEVEL: i16 = 1;
const HIGHEST_LEVEL: i16 = 1;
/// Stands for the next release in tests of upgrades. No release build supports it.
const TEST_LEVEL: i16 = HIGHEST_LEVEL + 1;

/// The levels of `klamm.version` that this program can run.
pub fn supported_levels() -> RangeInclusive<i16> {
    LOWEST_LEVEL..=if plays_next_release() { TEST_LEVEL } else { HIGHEST_LEVEL }
}

/// The version of the batches and snapshots that are written at `level`.
pub(crate) fn format_version(level: i16) -> i16 {
    i16::from(level >= TEST_LEVEL)
}

#[cfg(debug_assertions)]
fn plays_next_release() -> bool {
    static IS_ASKED_TO: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        std::env::var("KLAMM_TEST_FEATURE_LEVEL").is_ok_and(|it| it.parse() == Ok(TEST_LEVEL))
    });
    *IS_ASKED_TO
}

#[cfg(not(debug_assertions))]
fn plays_next_release() -> bool {
    false
}
