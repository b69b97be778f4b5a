//! Leader epochs: fencing stale requests, and finding where two logs part.

use std::cmp::Ordering;

use klamm_wire::{ErrorCode, LeaderEpoch};

/// Compares the epoch that a request names, if any, with the current one (KIP-320).
pub fn check_leader_epoch(requested: LeaderEpoch, current: LeaderEpoch) -> Result<(), ErrorCode> {
    if requested == LeaderEpoch::NONE {
        return Ok(());
    }
    match requested.cmp(&current) {
        Ordering::Less => Err(ErrorCode::FENCED_LEADER_EPOCH),
        Ordering::Equal => Ok(()),
        Ordering::Greater => Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
    }
}

/// The offset at which a log's records of `epoch` and earlier ones end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpochEnd {
    pub epoch: LeaderEpoch,
    pub end_offset: i64,
}

/// Whether a fetcher holds records that the leader does not (KIP-101, KIP-279).
///
/// `on_leader` is the leader's largest epoch up to `last_fetched`, and where that ends. A leader
/// that has no such epoch answers with `last_fetched` itself and the start of its log.
pub fn divergence(
    last_fetched: LeaderEpoch,
    fetch_offset: i64,
    on_leader: EpochEnd,
) -> Option<EpochEnd> {
    let diverges = on_leader.epoch < last_fetched || on_leader.end_offset < fetch_offset;
    (last_fetched != LeaderEpoch::NONE && diverges).then_some(on_leader)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_epochs_are_fenced_and_newer_ones_unknown() {
        for (requested, expected) in [
            (-1, Ok(())),
            (4, Err(ErrorCode::FENCED_LEADER_EPOCH)),
            (5, Ok(())),
            (6, Err(ErrorCode::UNKNOWN_LEADER_EPOCH)),
        ] {
            assert_eq!(check_leader_epoch(LeaderEpoch(requested), LeaderEpoch(5)), expected);
        }
    }

    #[test]
    fn a_fetcher_diverges_past_the_end_of_its_epoch_or_in_an_epoch_the_leader_lacks() {
        for (last_fetched, offset, (epoch, end_offset), diverges) in [
            (3, 10, (3, 10), false),
            (3, 7, (3, 10), false),
            (3, 11, (3, 10), true),
            (3, 7, (2, 10), true),
            (-1, 11, (-1, 0), false),
        ] {
            let on_leader = EpochEnd { epoch: LeaderEpoch(epoch), end_offset };
            let found = divergence(LeaderEpoch(last_fetched), offset, on_leader);
            assert_eq!(found, diverges.then_some(on_leader), "{last_fetched} at {offset}");
        }
    }
}
