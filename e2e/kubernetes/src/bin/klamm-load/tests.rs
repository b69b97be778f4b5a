//! Each check notices what it is there for, against librdkafka's mock brokers.

use klamm_e2e::report::Consumed;
use rdkafka::{
    mocking::MockCluster,
    producer::DefaultProducerContext,
    types::{RDKafkaApiKey, RDKafkaRespErr},
};

use super::*;

fn start() -> (MockCluster<'static, DefaultProducerContext>, Bootstrap) {
    let mock = MockCluster::new(3).unwrap();
    mock.create_topic("t", 3, 3).unwrap();
    let bootstrap = Bootstrap(mock.bootstrap_servers());
    (mock, bootstrap)
}

fn options<T: Args>(line: &str) -> T {
    let command = T::augment_args(clap::Command::new("test").no_binary_name(true));
    T::from_arg_matches(&command.get_matches_from(line.split(' '))).unwrap()
}

fn consume(bootstrap: &Bootstrap, line: &str) -> Result<Consumed> {
    Group::join(bootstrap, &options(line))?.read()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, complaint: &str) {
    let error = result.err().unwrap().to_string();
    assert!(error.contains(complaint), "{error}");
}

#[test]
fn what_is_produced_verifies_and_a_repeat_does_not() {
    let (_mock, bootstrap) = start();
    let hundred = options("--topic t --first 0 --end 100");

    produce::run(&bootstrap, &hundred).unwrap();
    let consumed = consume(&bootstrap, "--topic t --first 0 --end 100 --group a").unwrap();
    assert_eq!(consumed.records_by_partition, [34, 33, 33]);
    assert_eq!(consumed.end_offsets, [34, 33, 33]);
    let committed = consume::committed(&bootstrap, "a", "t").unwrap();
    assert_eq!(committed, [Some(34), Some(33), Some(33)]);

    produce::run(&bootstrap, &hundred).unwrap();
    assert_fails(consume(&bootstrap, "--topic t --first 0 --end 200 --group b"), "was due");
}

#[test]
fn a_strict_producer_lets_no_retry_hide_a_lack_of_replicas() {
    use RDKafkaRespErr::*;
    let (mock, bootstrap) = start();
    let produce_after = |error, flag: &str| {
        mock.request_errors(RDKafkaApiKey::Produce, &[error]);
        produce::run(&bootstrap, &options(&format!("--topic t --first 0 --end 3{flag}")))
    };
    produce_after(RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION, " --strict").unwrap();
    for error in
        [RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS, RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND]
    {
        produce_after(error, "").unwrap();
        assert_fails(produce_after(error, " --strict"), "in-sync replicas");
    }
}

#[test]
fn static_members_notice_a_rebalance() {
    let (mock, bootstrap) = start();
    let options = options("--topic t --first 0 --end 1 --group a --static-members");
    let group = Group::join(&bootstrap, &options).unwrap();
    let rebalance = RDKafkaRespErr::RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS;
    mock.request_errors(RDKafkaApiKey::Heartbeat, &[rebalance]);
    assert_fails(group.read(), "the group rebalanced");
}

#[test]
fn the_watch_notices_too_few_replicas_and_a_missing_topic() {
    let (mock, bootstrap) = start();
    mock.create_topic("single", 1, 1).unwrap();
    let watch = |line| watch::run(&bootstrap, &options(line), || true);
    watch("--min-in-sync 2 t").unwrap();
    assert_fails(watch("--min-in-sync 2 t single"), "single-0 has only");
    assert_fails(watch("--min-in-sync 2 t other"), "no topic other");
}
