//! No test waits for tokens: a rate of 0 never has any, and at 1 a batch is a debt of a minute.

use futures::FutureExt;
use klamm_metadata::Rebalance;
use klamm_metadata::record::{BrokerRecord, BrokerSettingRecord, RebalanceRecord, RefillRecord};

use super::*;
use crate::api::fetch_plan::{Plan, Target};
use crate::replicas::Quota;
use crate::replicas::orders::Lane;

impl Stage {
    fn set_rate(&mut self, side: &str, rate: u64) {
        let (name, value) = (format!("{side}.replication.throttled.rate"), Some(rate.to_string()));
        self.commit(&[BrokerSettingRecord { node: ME, name, value }.into()]);
    }

    fn throttle_all(&mut self, side: &str, rate: u64) {
        self.set(&format!("{side}.replication.throttled.replicas"), "*");
        self.set_rate(side, rate);
    }

    fn rebalance_at(&mut self, throttle: i64) {
        let rebalance = Some(Rebalance { throttle, ..Rebalance::default() });
        self.commit(&[RebalanceRecord { rebalance }.into()]);
    }

    /// A leader with three committed records.
    async fn with_backlog() -> Self {
        let stage = Self::led_by(ME).await;
        for _ in 0..3 {
            stage.append(record());
        }
        stage.hear_fetch(0, 3);
        stage
    }

    /// Plans the answer to a follower that has nothing of these partitions.
    fn plan(&self, node: NodeId, ids: &[PartitionId]) -> Plan {
        let wanted = FetchPartition { partition_max_bytes: 1 << 20, high_watermark: 0, ..at(0) };
        let target = |&id: &PartitionId| {
            let replica = self.replicas.get(id).unwrap();
            replica.count_fetch(&wanted, node, BrokerEpoch(1), &self.image).unwrap();
            Target { topic: id.topic, wanted: wanted.clone(), replica: Ok(replica) }
        };
        let targets: Vec<_> = ids.iter().map(target).collect();
        let follower = Fetcher::Follower { node, epoch: BrokerEpoch(1) };
        Plan::make(&self.replicas, &targets, follower, 10 << 20, &self.image)
    }

    /// How many batches of each partition that follower gets.
    fn serve(&self, node: NodeId, ids: &[PartitionId]) -> Vec<usize> {
        let plan = self.plan(node, ids);
        let records: Vec<_> =
            plan.answers.iter().map(|it| it.plan.as_ref().unwrap().read().unwrap()).collect();
        let data = |records: &Bytes| PartitionData {
            records: Some(records.clone()),
            ..Default::default()
        };
        plan.charge(&records.iter().map(data).collect::<Vec<_>>());
        records.iter().map(|it| batch::batches(it).count()).collect()
    }

    fn lanes(&self) -> Vec<Lane> {
        let orders = self.replicas.fetch_orders(&self.image, BrokerEpoch(1));
        orders.into_keys().map(|(_, lane)| lane).collect()
    }
}

#[tokio::test]
async fn a_leader_sends_one_batch_as_debt_and_charges_nothing_to_those_in_sync() {
    let mut stage = Stage::with_backlog().await;
    stage.throttle_all("leader", 1);
    assert_eq!(stage.serve(OTHER, &[ID]), [3]);
    assert_eq!(stage.serve(THIRD, &[ID]), [1]);
    assert_eq!(stage.serve(THIRD, &[ID]), [0]);
    assert_eq!(stage.serve(OTHER, &[ID]), [3]);
}

#[tokio::test]
async fn a_throttled_fetch_waits_quietly_until_the_rate_changes() {
    let mut stage = Stage::with_backlog().await;
    stage.throttle_all("leader", 0);
    let mut plan = stage.plan(THIRD, &[ID]);
    assert!(!plan.is_due(1), "the high watermark is no news to a follower that is behind");
    stage.set_rate("leader", 1_000_000);
    assert_eq!(plan.tokens().now_or_never(), Some(()));
    assert_eq!(stage.serve(THIRD, &[ID]), [3]);
}

#[tokio::test]
async fn a_partition_in_sync_does_not_wait_for_a_throttled_one_in_the_same_request() {
    let mut stage = Stage::with_backlog().await;
    stage.add_second(ME, &[ME, THIRD]);
    stage.throttle_all("leader", 0);
    let bytes = record().build().unwrap();
    stage.replicas.get(SECOND).unwrap().append(LeaderEpoch::NONE, &bytes, true).unwrap();
    assert!(stage.plan(THIRD, &[ID, SECOND]).is_due(1));
    assert_eq!(stage.serve(THIRD, &[ID, SECOND]), [0, 1]);
}

#[tokio::test]
async fn the_rebalance_throttles_only_the_replicas_that_it_adds() {
    for (is_managed, throttle, batches) in [(true, 0, 0), (true, -1, 3), (false, 0, 3)] {
        let mut stage = Stage::with_backlog().await;
        stage.rebalance_at(throttle);
        stage.start_move(&[ME, OTHER, NEW], is_managed);
        assert_eq!(stage.serve(NEW, &[ID]), [batches]);
        assert_eq!(stage.serve(THIRD, &[ID]), [3]);
    }
}

#[tokio::test]
async fn a_leader_throttles_only_if_it_is_listed_and_writes_can_go_on() {
    for (list, min_isr, batches) in [("0:1", "2", 0), ("0:3,1:1", "2", 3), ("0:1", "3", 3)] {
        let mut stage = Stage::with_backlog().await;
        stage.set_rate("leader", 0);
        stage.set("leader.replication.throttled.replicas", list);
        stage.set("min.insync.replicas", min_isr);
        assert_eq!(stage.serve(THIRD, &[ID]), [batches]);
    }
}

#[tokio::test]
async fn a_copy_has_a_lane_of_its_own_until_it_is_in_sync() {
    let mut stage = Stage::lagging().await;
    assert_eq!(stage.lanes(), [Lane::Main]);
    stage.set("leader.replication.throttled.replicas", "0:2");
    assert_eq!(stage.lanes(), [Lane::Copy(None)]);
    stage.throttle_all("follower", 1);
    assert_eq!(stage.lanes(), [Lane::Copy(Some(Quota::Settings))]);

    let departed = stage.change(|it| it.replicas = vec![OTHER, THIRD]);
    stage.replicas.remove_files(departed).await;
    stage.rebalance_at(1);
    stage.start_move(&[ME, OTHER], true);
    assert_eq!(stage.lanes(), [Lane::Copy(Some(Quota::Rebalance))]);
    stage.set("min.insync.replicas", "2");
    assert_eq!(stage.lanes(), [Lane::Copy(None)]);
    stage.change(|it| it.isr.push(ME));
    assert_eq!(stage.lanes(), [Lane::Main]);
}

#[tokio::test]
async fn a_refill_is_throttled_only_where_no_write_waits_for_it() {
    let mut stage = Stage::lagging().await;
    let rate = |value: Option<&str>| {
        let (name, value) = ("replica.refill.throttled.rate".into(), value.map(Into::into));
        Record::from(BrokerSettingRecord { node: ME, name, value })
    };
    stage.commit(&[BrokerRecord { node: ME, ..BrokerRecord::default() }.into(), rate(Some("1"))]);
    assert_eq!(stage.lanes(), [Lane::Main], "a broker that only lags is not refilling");
    stage.commit(&[RefillRecord { node: ME, is_refilling: true }.into()]);
    stage.add_second(OTHER, &[OTHER, ME]);
    assert_eq!(stage.lanes(), [Lane::Main, Lane::Copy(Some(Quota::Refill))]);
    assert_eq!(stage.fetcher().plan().max_bytes, 1);
    stage.commit(&[rate(None)]);
    assert_eq!(stage.lanes(), [Lane::Main, Lane::Copy(None)]);
    stage.commit(&[rate(Some("1"))]);
    stage.set("min.insync.replicas", "2");
    assert_eq!(stage.lanes(), [Lane::Main, Lane::Copy(None)]);
}

#[tokio::test]
async fn a_follower_in_debt_fetches_only_what_has_caught_up() {
    let mut stage = Stage::lagging().await;
    stage.add_second(OTHER, &[OTHER]);
    stage.throttle_all("follower", 1);
    let mut fetcher = stage.fetcher();
    let round = fetcher.plan();
    assert_eq!((asked(&round), round.max_bytes), (vec![0, 1], 1));
    fetcher.take(round, response(1, fetched(0, 0..2, 2))).await;

    let round = fetcher.plan();
    assert_eq!(asked(&round), [1]);
    assert!(round.max_bytes > 1 << 20);
    fetcher.take(round, response(1, fetched(0, 2..3, 9))).await;
    assert_eq!(asked(&fetcher.plan()), []);
}

#[tokio::test]
async fn copies_take_turns() {
    let mut stage = Stage::lagging().await;
    stage.add_second(OTHER, &[OTHER]);
    stage.throttle_all("follower", 1 << 40);
    let mut fetcher = stage.fetcher();
    let round = fetcher.plan();
    fetcher.take(round, response(0, fetched(0, 0..1, 9))).await;
    assert_eq!(asked(&fetcher.plan()), [1, 0]);
}

#[tokio::test]
async fn a_replica_that_has_caught_up_goes_first_and_is_not_charged() {
    let mut stage = Stage::lagging().await;
    stage.add_second(OTHER, &[OTHER]);
    stage.throttle_all("follower", 1);
    let mut fetcher = stage.fetcher();
    let round = fetcher.plan();
    fetcher.take(round, response(1, fetched(0, 0..0, 0))).await;
    let (round, data) = (fetcher.plan(), fetched(0, 0..5, 0));
    let bytes = i32::try_from(data.records.as_ref().unwrap().len()).unwrap();
    fetcher.take(round, response(1, data)).await;
    let round = fetcher.plan();
    assert_eq!(round.max_bytes, 1 + 2 * bytes);
    assert_eq!(asked(&round), [1, 0]);
}

#[tokio::test]
async fn a_copy_is_on_disk_before_its_next_fetch() {
    let mut stage = Stage::lagging().await;
    stage.throttle_all("follower", 1);
    stage.follow(fetched(0, 0..3, 3)).await;
    assert!(stage.partition().has_unsynced_records());
    let mut fetcher = stage.fetcher();
    fetcher.flush().await;
    assert!(!stage.partition().has_unsynced_records());

    stage.follow(fetched(0, 3..4, 4)).await;
    let round = fetcher.plan();
    assert!(!fetcher.is_flushed(&round), "another lane's append came after the flush");
}
