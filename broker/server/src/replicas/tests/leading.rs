use std::time::Duration;

use futures::FutureExt;
use klamm_wire::ProducerId;
use tokio::time::Instant;

use super::*;
use crate::replicas::OffsetQuery;

#[tokio::test]
async fn a_new_leader_names_no_latest_offset_until_its_high_watermark_reaches_its_epoch() {
    let mut stage = Stage::led_by(OTHER).await;
    stage.follow(fetched(0, 0..3, 1)).await;
    stage.elect(ME, &[ME, OTHER]);
    let latest = async || {
        let found = stage
            .partition()
            .find_offset(LeaderEpoch::NONE, OffsetQuery::Latest, Isolation::ReadUncommitted)
            .await;
        found.map(|it| it.unwrap().offset)
    };
    stage.hear_fetch(0, 2);
    assert_eq!(latest().await, Err(ErrorCode::OFFSET_NOT_AVAILABLE));
    stage.hear_fetch(0, 3);
    assert_eq!(latest().await, Ok(3));
}

#[tokio::test]
async fn the_offset_of_a_diverging_fetch_commits_nothing() {
    let mut stage = Stage::led_by(ME).await;
    stage.append(record());
    stage.elect(ME, &[ME, OTHER]);
    stage.append(record());
    stage.hear_fetch(0, 2);
    assert_eq!(stage.partition().status().high_watermark, 0);
    stage.hear_fetch(1, 2);
    assert_eq!(stage.partition().status().high_watermark, 2);
}

#[tokio::test]
async fn the_reply_to_a_duplicate_waits_for_the_high_watermark() {
    let stage = Stage::led_by(ME).await;
    let (partition, once) = (stage.partition(), || record().producer(ProducerId(9), 0, 0));
    stage.append(once());
    let duplicate = stage.append(once());
    assert_eq!((duplicate.base_offset, partition.status().log_end), (0, 1));
    let reply = || partition.committed(&duplicate, Instant::now() + Duration::from_hours(1));
    assert_eq!(reply().now_or_never(), None);
    stage.hear_fetch(0, 1);
    assert_eq!(reply().now_or_never(), Some(Ok(())));
}

#[tokio::test]
async fn a_follower_is_not_told_to_start_anew_while_the_producers_cannot_be_read() {
    let mut stage = Stage::led_by(ME).await;
    stage.elect(ME, &[ME]);
    for sequence in 0..2 {
        stage.append(record().producer(ProducerId(9), 0, sequence));
    }
    let partition = stage.partition();
    partition.update(|state| state.log.advance_start(1)).unwrap();
    let follower = Fetcher::Follower { node: OTHER, epoch: BrokerEpoch(1) };
    let ask = || {
        let answer = partition.plan_fetch(&at(0), follower, usize::MAX, true, &stage.image);
        answer.map(|it| (it.error_code, it.producers.is_some()))
    };
    stage.disk.fail_after(0);
    assert_eq!(ask(), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    assert_eq!(ask(), Ok((ErrorCode::OFFSET_OUT_OF_RANGE, true)));
}
