use std::net::TcpListener;

use serde_json::{Value, json};

use crate::harness::{Run, eventually, klamm, klamm_alone};

fn is_listed(name: &str) -> bool {
    klamm("topics list").run().success().lines().any(|line| line.split(' ').next() == Some(name))
}

fn describe(name: &str) -> Value {
    klamm(&format!("topics describe {name} -o json")).run().json()
}

#[test]
fn a_topic_is_created_described_altered_and_deleted() {
    let created = klamm("topics create life --partitions 2 --config retention.ms=5000000 -o json")
        .run()
        .json();
    assert_eq!(created["replication_factor"], 3);
    let topic = describe("life");
    assert_eq!((&topic["id"], &topic["partition_count"]), (&created["id"], &json!(2)));
    assert_eq!(topic["partitions"][1]["replicas"].as_array().map(Vec::len), Some(3));
    assert_eq!(
        topic["configs"],
        json!({ "retention.ms": { "value": "5000000", "source": "topic" } })
    );
    assert!(is_listed("life"));

    let alter = "topics alter life --partitions 4 --config max.message.bytes=5000 --delete-config retention.ms";
    klamm(alter).run().success();
    eventually("the topic has grown", || describe("life")["partition_count"] == 4);
    assert_eq!(
        describe("life")["configs"],
        json!({ "max.message.bytes": { "value": "5000", "source": "topic" } })
    );
    assert!(
        klamm("topics describe --topic life --all-configs")
            .run()
            .success()
            .contains("retention.ms")
    );

    klamm("topics delete life").run().success();
    eventually("the topic is gone", || !is_listed("life"));
    klamm("topics delete life").run().fails_saying("topic life does not exist");
    klamm("topics delete life --if-exists").run().success();
}

#[test]
fn what_the_cluster_refuses_is_explained() {
    klamm("topics create taken --partitions 2").run().success();
    klamm("topics create taken").run().fails_saying("--if-not-exists");
    assert_eq!(klamm("topics create taken --if-not-exists -o json").run().json()["created"], false);
    klamm("topics create wide --replication-factor 4").run().fails_saying("live brokers");
    klamm("topics create a/b").run().fails_saying("letters, digits");
    klamm("topics alter taken --partitions 1").run().fails_saying("none can be removed");

    klamm("topics alter taken --partitions 3 --config retention.ms=soon")
        .run()
        .fails_saying("retention.ms");
    assert_eq!(describe("taken")["partition_count"], 2);
}

#[test]
fn looking_at_a_missing_topic_does_not_create_it() {
    klamm("topics describe absent").run().fails_saying("klamm topics create");
    klamm("consume --topic absent").run().fails_saying("topic absent does not exist");
    assert!(!is_listed("absent"));
}

#[test]
fn a_broker_that_does_not_answer_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let finished =
        klamm_alone(&format!("topics list --retry-timeout 200ms --bootstrap-server {address}"))
            .run();
    assert!(finished.stderr.contains(&address.to_string()), "{finished:?}");
    finished.fails_saying("check --bootstrap-server");
}

#[test]
fn bad_arguments_are_refused_before_any_connection() {
    klamm_alone("topics list --bootstrap-server nowhere").run().fails_saying("write HOST:PORT");
    klamm_alone("topics alter t").run().fails_saying("--partitions");
    klamm_alone("topics create t --config retention.ms").run().fails_saying("write KEY=VALUE");
    klamm_alone("consume").run().fails_saying("--topic");
    klamm_alone("consume --topic t --instance-id a").run().fails_saying("needs a group");
}
