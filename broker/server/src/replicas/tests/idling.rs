//! Nothing looks at a partition that does not change, and nothing misses one that does.

use std::time::Duration;

use tokio::time::advance;

use super::*;
use crate::replicas::{Sight, Watch};

const AN_HOUR: Duration = Duration::from_secs(3600);

impl Stage {
    /// Does the upkeep that is due an hour from now, and returns whether there was any.
    async fn keep_up(&self) -> bool {
        advance(AN_HOUR).await;
        let due = self.replicas.host.upkeep.take_due(self.replicas.host.env.now());
        if !due.is_empty() && self.partition().checkpoint_is_due() {
            self.partition().checkpoint().await;
        }
        !due.is_empty()
    }

    fn is_settled(&self, wanted: &FetchPartition) -> bool {
        let follower = Fetcher::Follower { node: OTHER, epoch: BrokerEpoch(1) };
        self.partition()
            .plan_fetch(wanted, follower, 1 << 20, true, &self.image)
            .unwrap()
            .is_settled
    }
}

fn in_session(partition_index: i32, data: PartitionData) -> FetchResponse {
    FetchResponse { session_id: 7, ..response(partition_index, data) }
}

#[tokio::test(start_paused = true)]
async fn a_log_is_synced_and_closed_and_then_left_alone_until_the_next_write() {
    let stage = Stage::led_by(ME).await;
    for end in 1..=2 {
        stage.append(record());
        stage.hear_fetch(0, end);
        assert!(stage.keep_up().await && !stage.partition().has_unsynced_records());
        assert!(stage.keep_up().await);
        assert_eq!(stage.partition().state.lock().log.open_files(), 0);
        assert!(!stage.keep_up().await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_after_a_long_rest_is_taken_if_the_follower_has_fetched_anything() {
    let mut stage = Stage::led_by(ME).await;
    stage.commit(&[BrokerRecord { node: OTHER, ..BrokerRecord::default() }.into()]);
    stage.set("min.insync.replicas", "2");
    stage.hear_fetch(-1, 0);
    advance(AN_HOUR).await;
    assert!(stage.partition().lacks_replicas());
    stage.replicas.note_fetch_by(OTHER, &stage.image);
    assert_eq!([stage.append(record()).end_offset, stage.append(record()).end_offset], [1, 2]);
}

#[tokio::test]
async fn only_a_follower_is_woken_for_records_that_are_not_committed() {
    let mut stage = Stage::led_by(ME).await;
    let watch = Watch::default();
    let consumer = watch.add(&stage.partition(), 1, Sight::Committed);
    let _follower = watch.add(&stage.partition(), 2, Sight::Everything);
    stage.append(record());
    assert_eq!(watch.take(), [2].into());
    stage.hear_fetch(0, 1);
    assert_eq!(watch.take(), [1, 2].into());
    stage.hear_fetch(0, 1);
    assert_eq!(watch.take(), [].into());
    drop(consumer);
    stage.change(|it| it.isr.push(THIRD));
    assert_eq!(watch.take(), [2].into());
}

#[tokio::test]
async fn a_late_fetch_from_an_abandoned_connection_wakes_the_followers_session() {
    let stage = Stage::led_by(ME).await;
    stage.append(record());
    stage.hear_fetch(0, 1);
    let (watch, level) = (Watch::default(), FetchPartition { high_watermark: 1, ..at(1) });
    let _watching = watch.add(&stage.partition(), 0, Sight::Everything);
    assert!(stage.is_settled(&level));
    stage.hear_fetch(-1, 0);
    assert!(!watch.take().is_empty() && !stage.is_settled(&level));
}

#[tokio::test]
async fn a_follower_outside_the_isr_never_sleeps_since_any_fetch_may_let_it_join() {
    let mut stage = Stage::led_by(ME).await;
    stage.elect(ME, &[ME]);
    stage.hear_fetch(-1, 0);
    assert!(!stage.is_settled(&at(0)));
    stage.change(|it| it.isr.push(OTHER));
    assert!(stage.is_settled(&at(0)));
}

#[tokio::test(start_paused = true)]
async fn a_follower_in_a_session_names_only_what_has_changed() {
    let mut stage = Stage::lagging().await;
    stage.add_second(OTHER, &[OTHER, ME]);
    let mut fetcher = stage.fetcher();
    let round = fetcher.plan();
    assert_eq!(asked(&round), [0, 1]);
    fetcher.take(round, in_session(1, fetched(0, 0..2, 0))).await;
    let round = fetcher.plan();
    assert_eq!(asked(&round), [1]);

    // An answer needs no question of its own.
    fetcher.take(round, in_session(0, fetched(1, 0..1, 0))).await;
    let round = fetcher.plan();
    assert_eq!((asked(&round), round.asked[0].1.fetch_offset), (vec![0], 1));

    let refusal =
        PartitionData { error_code: ErrorCode::FENCED_LEADER_EPOCH, ..fetched(0, 0..0, 0) };
    fetcher.take(round, in_session(1, refusal)).await;
    let round = fetcher.plan();
    assert_eq!((asked(&round), &*round.forgotten), (vec![], &[SECOND][..]));
    fetcher.take(round, in_session(0, fetched(1, 1..1, 0))).await;
    advance(AN_HOUR).await;
    assert_eq!(asked(&fetcher.plan()), [1]);
    assert_eq!(asked(&fetcher.plan()).len(), 2, "a round that is lost takes the session along");
}
