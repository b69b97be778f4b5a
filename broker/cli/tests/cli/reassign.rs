//! `klamm reassign`. Moves under load, and drains, are in `e2e/local`.

use serde_json::{Value, json};

use crate::harness::{Run, json_when, klamm, numbers};

/// The only test that moves partitions in the shared cluster, which has one rebalance at a time.
#[test]
fn a_plan_goes_through_kafkas_json_and_is_rolled_back() {
    let dir = tempfile::tempdir().unwrap();
    let reassign = |line: &str| klamm(&format!("reassign {line}")).current_dir(&dir).run();
    let replicas_with_factor = |factor: u32| {
        let topic =
            json_when(klamm("topics describe mover"), |it| it["replication_factor"] == factor);
        let partitions = topic["partitions"].as_array().unwrap().iter();
        Value::from_iter(partitions.map(|partition| partition["replicas"].clone()))
    };
    klamm("topics create mover --partitions 1 --replication-factor 1").run().success();
    klamm("produce -t mover").run_with(numbers(0..100)).success();
    let before = replicas_with_factor(1);

    let plan = reassign("plan --topic mover --replication-factor 3 --to-file plan.json").success();
    assert!(plan.contains("changes 1 partition") && plan.contains("2 new replicas"), "{plan}");
    assert_eq!(reassign("status -o json").json()["active"], false);
    let planned = reassign("plan --file plan.json -o json").json();

    let execute = "execute --file plan.json --throttle 10MB --rollback-file back.json";
    assert!(reassign(execute).success().contains("No partition is moving."));
    assert_eq!(replicas_with_factor(3), json!([planned["partitions"][0]["replicas"]]));
    reassign(execute).fails_saying("cannot create the new file back.json");

    let rollback = std::fs::read(dir.path().join("back.json")).unwrap();
    klamm("reassign execute --file -").run_with(rollback).success();
    assert_eq!(replicas_with_factor(1), before);
    let read = klamm("consume -t mover --from-beginning --max-messages 100").run().success();
    assert_eq!(read, numbers(0..100));
    reassign("throttle 1MB").fails_saying("no rebalance is running");
}

#[test]
fn a_goal_that_cannot_be_reached_is_refused_with_the_reason() {
    for (line, reason) in [
        ("plan --drain 9", "Broker 9 is not registered"),
        ("plan --undrain 9", "broker 9 is not registered"),
        ("plan --drain 1 --undrain 1", "both --drain and --undrain"),
        ("plan --drain 1,2,3", "has to stay"),
        ("plan --topic nowhere --replication-factor 2", "nowhere"),
        ("plan --replication-factor 2", "--topic"),
        ("plan --file nowhere.json", "cannot read reassignments from nowhere.json"),
        ("execute --throttle 50", "add a unit"),
    ] {
        klamm(&format!("reassign {line}")).run().fails_saying(reason);
    }
    let stray = r#"{"partitions":[{"topic":"nowhere","partition":7,"replicas":[1]}]}"#;
    klamm("reassign plan --file -").run_with(stray).fails_saying("nowhere-7: No such topic");
}
