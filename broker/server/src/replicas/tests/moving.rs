use std::time::Duration;

use futures::FutureExt;
use klamm_log::disk::parent_of;
use klamm_wire::ProducerId;
use tokio::time::Instant;

use super::*;

impl Stage {
    fn has_files(&self) -> bool {
        let dir = self.replicas.dir_of(ID);
        !self.replicas.host.env.disk().list(parent_of(&dir)).unwrap().is_empty()
    }

    fn remove_me(&mut self) -> Vec<Departed> {
        self.change(|it| place(it, &[OTHER, THIRD], OTHER))
    }

    fn add_me(&mut self) {
        self.start_move(&[ME, OTHER], false);
    }
}

/// Ends a move, as the controller does.
fn place(partition: &mut PartitionRecord, replicas: &[NodeId], leader: NodeId) {
    (partition.replicas, partition.isr) = (replicas.to_vec(), replicas.to_vec());
    (partition.leader, partition.reassignment) = (leader, None);
    partition.leader_epoch.0 += 1;
}

fn far_off() -> Instant {
    Instant::now() + Duration::from_hours(1)
}

#[tokio::test]
async fn a_removed_leader_turns_its_requests_away_and_loses_its_files() {
    let mut stage = Stage::led_by(ME).await;
    let (partition, appended) = (stage.partition(), stage.append(record()));
    let follower = Fetcher::Follower { node: OTHER, epoch: BrokerEpoch(1) };
    let fetch = |image: &Image| partition.plan_fetch(&at(0), follower, usize::MAX, true, image);
    let planned = fetch(&stage.image).unwrap().plan.unwrap();

    let departed = stage.remove_me();
    let gone = ErrorCode::NOT_LEADER_OR_FOLLOWER;
    assert_eq!(partition.committed(&appended, far_off()).await, Err(gone));
    assert_eq!(fetch(&stage.image).err(), Some(gone));
    assert_eq!(stage.replicas.find(&stage.image, ID).err(), Some(gone));
    assert!(stage.has_files());
    stage.replicas.remove_files(departed).await;
    assert!(!stage.has_files());
    assert!(partition.read(&planned).err().is_none_or(|error| error == gone));
    assert_eq!(stage.replicas.failed(), []);
}

#[tokio::test]
async fn a_replica_that_returns_at_once_is_opened_only_when_its_old_files_are_gone() {
    let mut stage = Stage::led_by(OTHER).await;
    stage.follow(fetched(0, 0..3, 3)).await;
    let departed = stage.remove_me();
    stage.add_me();
    assert!(stage.replicas.get(ID).is_none());

    stage.replicas.remove_files(departed).await;
    assert!(stage.replicas.disk_work_done.notified().now_or_never().is_some());
    stage.commit(&[]);
    assert_eq!(stage.partition().status().log_end, 0);
    stage.follow(fetched(0, 0..2, 2)).await;
    assert!(stage.has_files());
    assert_eq!(stage.partition().status().log_end, 2);
}

#[tokio::test]
async fn a_leader_that_missed_its_removal_and_return_follows_from_the_log_that_it_has() {
    let mut stage = Stage::led_by(ME).await;
    let (partition, appended) = (stage.partition(), stage.append(record()));
    stage.change(|it| {
        place(it, &[OTHER, THIRD], OTHER);
        it.replicas.push(ME);
    });
    let outcome = partition.committed(&appended, far_off()).await;
    assert_eq!(outcome, Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    let next = partition.next_fetch(OTHER).unwrap();
    assert_eq!((next.fetch_offset, next.last_fetched_epoch), (1, LeaderEpoch(0)));
}

#[tokio::test]
async fn a_failed_replica_that_is_moved_away_is_not_repaired_back() {
    for is_repaired_first in [false, true] {
        let mut stage = Stage::led_by(ME).await;
        stage.append(record());
        stage.hear_fetch(0, 1);
        stage.disk.fail_after(0);
        assert_eq!(stage.consume(), Err(ErrorCode::KAFKA_STORAGE_ERROR));
        stage.elect(OTHER, &[OTHER]);
        let stale = stage.image.clone();
        if is_repaired_first {
            stage.replicas.try_repair(&stale, ID, false);
        }
        let departed = stage.remove_me();
        stage.replicas.remove_files(departed).await;
        stage.replicas.try_repair(&stale, ID, false);
        stage.commit(&[]);
        assert!(!stage.has_files());
        assert_eq!(stage.replicas.failed(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_removal_that_fails_at_any_step_is_made_good_later() {
    for calls in 0..3 {
        let mut stage = Stage::led_by(ME).await;
        stage.append(record());
        let departed = stage.remove_me();
        stage.disk.fail_after(calls);
        stage.replicas.remove_files(departed).await;
        stage.commit(&[]);
        assert!(stage.has_files());
        tokio::time::advance(Duration::from_mins(1)).await;
        stage.commit(&[]);
        assert!(!stage.has_files());
    }
}

#[tokio::test]
async fn a_start_removes_what_was_moved_away_meanwhile_and_nothing_else() {
    let mut stage = Stage::led_by(ME).await;
    stage.append(record());
    stage.restart().await;
    assert_eq!(stage.partition().status().log_end, 1);
    let moved = stage.changed(|it| place(it, &[OTHER, THIRD], OTHER));
    stage.image.apply(&[moved]);
    stage.restart().await;
    assert!(!stage.has_files());
}

#[tokio::test]
async fn a_write_outlasts_the_end_of_a_move_but_not_a_spell_as_follower() {
    let mut stage = Stage::led_by(ME).await;
    let (partition, appended) = (stage.partition(), stage.append(record()));
    let reply = || partition.committed(&appended, far_off()).now_or_never();
    stage.change(|it| place(it, &[ME, OTHER], ME));
    assert_eq!(reply(), None);
    stage.hear_fetch(0, 1);
    assert_eq!(reply(), Some(Ok(())));

    stage.elect(OTHER, &[ME, OTHER]);
    stage.elect(ME, &[ME]);
    assert_eq!(reply(), Some(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)));
}

#[tokio::test]
async fn a_leader_serves_exactly_the_replicas_of_the_moment() {
    let mut stage = Stage::led_by(ME).await;
    let is_served = |stage: &Stage, node| {
        let follower = Fetcher::Follower { node, epoch: BrokerEpoch(1) };
        stage.partition().plan_fetch(&at(0), follower, 1, true, &stage.image).is_ok()
    };
    let served = |stage: &Stage| [THIRD, NEW].map(|node| is_served(stage, node));
    assert_eq!(served(&stage), [true, false]);
    stage.start_move(&[ME, OTHER, NEW], false);
    assert_eq!(served(&stage), [true, true]);
    stage.change(|it| place(it, &[ME, OTHER, NEW], ME));
    assert_eq!(served(&stage), [false, true]);
}

#[tokio::test]
async fn a_new_replica_starts_at_its_leaders_start_and_knows_its_producers() {
    let leader = Stage::led_by(ME).await;
    for sequence in 0..2 {
        leader.append(record().producer(ProducerId(9), 0, sequence));
    }
    leader.hear_fetch(0, 2);
    leader.partition().delete_below(None).unwrap();
    let follower = Fetcher::Follower { node: THIRD, epoch: BrokerEpoch(1) };
    let answer = leader.partition().plan_fetch(&at(0), follower, 1, true, &leader.image).unwrap();

    let new = Stage::led_by(OTHER).await;
    new.follow(PartitionData {
        error_code: answer.error_code,
        log_start_offset: answer.log_start_offset,
        records: answer.producers,
        ..PartitionData::default()
    })
    .await;
    let next = new.partition().next_fetch(OTHER).unwrap();
    assert_eq!((next.log_start_offset, next.fetch_offset), (2, 2));
    assert!(new.partition().knows_producer(ProducerId(9)));
}

#[tokio::test]
async fn a_growing_factor_holds_up_neither_writes_nor_readiness() {
    let mut stage = Stage::led_by(ME).await;
    stage.set("min.insync.replicas", "2");
    assert!(stage.image.lags(THIRD));
    stage.change(|it| place(it, &[ME], ME));
    stage.start_move(&[ME, OTHER, THIRD], false);
    let appended = stage.append(record());
    assert_eq!(stage.partition().committed(&appended, far_off()).await, Ok(()));
    assert!(!stage.image.lags(THIRD));
}
