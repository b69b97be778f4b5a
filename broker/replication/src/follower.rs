//! What a follower does with its leader's answers.

use crate::EpochEnd;

/// Where to cut a log that the leader found to diverge.
///
/// `own` is the follower's own end of the epoch that the leader named. If the follower lacks that
/// epoch, one cut may not be enough: the next fetch names an earlier epoch, until both share one.
/// The high watermark plays no part, since it lags and would cut committed records.
pub fn truncation_point(on_leader: EpochEnd, own: EpochEnd) -> i64 {
    on_leader.end_offset.min(own.end_offset)
}

/// The high watermark after a fetch that did not diverge.
///
/// A new leader's own may lag the one that its predecessor announced, so it never moves back.
pub fn follower_high_watermark(current: i64, on_leader: i64, log_end: i64) -> i64 {
    current.max(on_leader).min(log_end)
}

#[cfg(test)]
mod tests {
    use klamm_wire::LeaderEpoch;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::divergence;

    /// A log is the epoch of each of its records.
    fn end_of_epoch(log: &[i32], wanted: LeaderEpoch) -> EpochEnd {
        let kept = log.partition_point(|&epoch| epoch <= wanted.0);
        let epoch = log[..kept].last().map_or(wanted, |&epoch| LeaderEpoch(epoch));
        EpochEnd { epoch, end_offset: kept as i64 }
    }

    /// Fetches until the leader accepts the follower's log, and returns how many cuts that took.
    fn reconcile(leader: &[i32], follower: &mut Vec<i32>) -> usize {
        for cuts in 0..=follower.len() {
            let last = follower.last().map_or(LeaderEpoch::NONE, |&epoch| LeaderEpoch(epoch));
            let Some(found) = divergence(last, follower.len() as i64, end_of_epoch(leader, last))
            else {
                return cuts;
            };
            let cut = truncation_point(found, end_of_epoch(follower, found.epoch));
            follower.truncate(usize::try_from(cut).unwrap());
        }
        panic!("{follower:?} never agreed with {leader:?}");
    }

    #[test]
    fn truncation_repeats_until_both_sides_share_an_epoch() {
        let mut follower = vec![0, 2, 2, 4];
        assert_eq!(reconcile(&[0, 1, 1, 3, 5], &mut follower), 2);
        assert_eq!(follower, [0]);
    }

    #[test]
    fn the_high_watermark_stays_within_the_log_and_never_falls() {
        assert_eq!(follower_high_watermark(5, 9, 7), 7);
        assert_eq!(follower_high_watermark(5, 3, 7), 5);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// In each epoch one replica leads and writes, and the others copy a part of its log.
        #[test]
        fn a_follower_keeps_exactly_what_it_shares_with_the_leader(
            terms in prop::collection::vec((0..3usize, 0..4usize, any::<[Option<u8>; 3]>()), 1..20),
        ) {
            let mut logs = [Vec::new(), Vec::new(), Vec::new()];
            for (epoch, (leader, writes, copies)) in (0..).zip(terms) {
                logs[leader].extend(std::iter::repeat_n(epoch, writes));
                let leader_log = logs[leader].clone();
                for (log, copied) in logs.iter_mut().zip(copies) {
                    let Some(copied) = copied else { continue };
                    let shared = log.iter().zip(&leader_log).take_while(|(a, b)| a == b).count();
                    reconcile(&leader_log, log);
                    prop_assert_eq!(&log[..], &leader_log[..shared]);
                    log.extend(leader_log[shared..].iter().take(usize::from(copied % 4)));
                }
            }
        }
    }
}
