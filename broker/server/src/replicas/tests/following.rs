use klamm_wire::messages::fetch::EpochEndOffset;

use super::*;

#[tokio::test]
async fn a_follower_that_diverges_truncates_and_does_not_take_the_leaders_high_watermark() {
    let mut stage = Stage::led_by(OTHER).await;
    stage.follow(fetched(0, 0..5, 1)).await;
    stage.elect(OTHER, &[ME, OTHER]);
    let diverging_epoch = EpochEndOffset { epoch: LeaderEpoch(0), end_offset: 3 };
    stage.follow(PartitionData { diverging_epoch, ..fetched(1, 0..0, 9) }).await;
    let status = stage.partition().status();
    assert_eq!((status.log_end, status.high_watermark), (3, 1));
}

#[tokio::test]
async fn an_answer_to_a_fetch_of_an_older_epoch_is_dropped() {
    let mut stage = Stage::led_by(OTHER).await;
    let partition = stage.partition();
    let asked = partition.next_fetch(OTHER).unwrap();
    stage.elect(OTHER, &[ME, OTHER]);
    partition.take_fetched(&asked, &fetched(0, 0..2, 2)).await.unwrap();
    assert_eq!(partition.status().log_end, 0);
    stage.follow(fetched(0, 0..2, 2)).await;
    assert_eq!(partition.status().log_end, 2);
}

#[tokio::test]
async fn a_follower_serves_up_to_its_own_high_watermark_and_only_while_in_the_isr() {
    let mut stage = Stage::led_by(OTHER).await;
    stage.follow(fetched(0, 0..3, 2)).await;
    assert_eq!(stage.consume(), Ok(vec![0, 1]));
    stage.elect(OTHER, &[OTHER]);
    assert_eq!(stage.consume(), Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
}

#[tokio::test]
async fn a_follower_out_of_sync_drops_a_tail_whose_epoch_the_leader_contradicts() {
    let mut stage = Stage::led_by(OTHER).await;
    stage.follow(fetched(0, 0..1, 0)).await;
    stage.elect(OTHER, &[ME, OTHER]);
    stage.follow(fetched(1, 1..2, 0)).await;
    let partition = stage.partition();
    let asked = partition.next_fetch(OTHER).unwrap();
    assert!(partition.take_fetched(&asked, &fetched(0, 2..3, 0)).await.is_err());
    assert_eq!(partition.status().log_end, 2);

    stage.elect(OTHER, &[OTHER]);
    stage.follow(fetched(0, 2..3, 0)).await;
    stage.follow(fetched(0, 1..3, 0)).await;
    assert_eq!(partition.status().log_end, 3);
}
