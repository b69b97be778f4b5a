use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;

use super::*;

/// This broker leads, with three committed records and one more.
async fn with_records() -> Stage {
    let stage = Stage::led_by(ME).await;
    for _ in 0..4 {
        stage.append(record());
    }
    stage.hear_fetch(0, 3);
    stage
}

fn reply(partition: &Partition, offset: i64) -> Option<Result<i64, ErrorCode>> {
    partition.deleted(offset, Instant::now() + Duration::from_hours(1)).now_or_never()
}

#[tokio::test]
async fn a_deletion_is_answered_once_the_leader_and_its_followers_have_stored_it() {
    for follower_is_first in [true, false] {
        let stage = with_records().await;
        let partition = stage.partition();
        let hear_follower = || {
            let wanted = FetchPartition { log_start_offset: 2, ..at(3) };
            partition.count_fetch(&wanted, OTHER, BrokerEpoch(1), &stage.image).unwrap();
        };
        assert_eq!(partition.delete_below(Some(2)), Ok(2));
        assert!(partition.checkpoint_is_due());
        if follower_is_first {
            hear_follower()
        } else {
            partition.checkpoint().await
        }
        assert_eq!(reply(&partition, 2), None);
        if follower_is_first {
            partition.checkpoint().await
        } else {
            hear_follower()
        }
        assert_eq!(reply(&partition, 2), Some(Ok(2)));
    }
}

#[tokio::test]
async fn only_committed_records_are_deleted_and_only_by_a_leader_that_knows_which() {
    let mut stage = with_records().await;
    let partition = stage.partition();
    assert_eq!(partition.delete_below(Some(4)), Err(ErrorCode::OFFSET_OUT_OF_RANGE));
    assert_eq!(partition.delete_below(None), Ok(3));
    stage.elect(ME, &[ME, OTHER]);
    assert_eq!(partition.delete_below(None), Err(ErrorCode::LEADER_NOT_AVAILABLE));
    stage.elect(OTHER, &[ME, OTHER]);
    assert_eq!(reply(&partition, 3), Some(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)));
    assert_eq!(partition.delete_below(Some(1)), Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
}

#[tokio::test]
async fn a_follower_reports_a_new_start_only_once_it_is_stored() {
    let stage = Stage::led_by(OTHER).await;
    stage.follow(PartitionData { log_start_offset: 2, ..fetched(0, 0..3, 3) }).await;
    let partition = stage.partition();
    assert_eq!(partition.next_fetch(OTHER).unwrap().log_start_offset, 0);
    partition.checkpoint().await;
    assert_eq!(partition.next_fetch(OTHER).unwrap().log_start_offset, 2);
}
