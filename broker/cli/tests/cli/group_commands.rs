//! `klamm groups`.

use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use serde_json::{Value, json};

use crate::harness::{
    Run, ask, call_every_broker, eventually, json_when, klamm, klamm_alone, numbers,
};

/// A topic whose partitions hold `counts` records.
fn fill(topic: &str, counts: &[u32]) {
    klamm(&format!("topics create {topic} --partitions {}", counts.len())).run().success();
    for (index, count) in counts.iter().enumerate() {
        let produce = format!("produce -t {topic} --partition {index}");
        klamm(&produce).run_with(numbers(0..*count)).success();
    }
}

fn committed(group: &str) -> Vec<i64> {
    ask(async |admin| admin.committed_offsets(group).await).into_values().collect()
}

fn describe_when(group: &str, condition: impl FnMut(&Value) -> bool) -> Value {
    eventually("the group exists", || {
        ask(async |admin| admin.describe_group(group).await).is_some()
    });
    json_when(klamm(&format!("groups describe {group}")), condition)
}

#[test]
fn offsets_are_reset_only_on_execute_and_never_outside_the_log() {
    fill("reset", &[10, 4]);
    let reset = |how: &str| klamm(&format!("groups reset-offsets reset {how}")).run();
    assert!(reset("-t reset --to-latest").success().contains("Group reset is new"));
    assert!(committed("reset").is_empty());
    reset("-t reset --shift-by 1").fails_saying("no offset to shift");
    reset("--all-topics --to-latest").fails_saying("has no offsets");
    reset("-t reset:2 --to-latest").fails_saying("no partition 2");

    for (how, expected) in [
        ("-t reset --to-latest", [10, 4]),
        ("--all-topics --shift-by -6", [4, 0]),
        ("-t reset:1 --to-offset 3", [4, 3]),
        ("-t reset --to-offset 7", [7, 4]),
        ("-t reset --to-earliest", [0, 0]),
        ("-t reset --to-datetime 2999-01-01T00:00:00Z", [10, 4]),
        ("-t reset:0 --to-datetime 2001-01-01T00:00+02:00", [0, 4]),
        ("-t reset --by-duration 24h", [0, 0]),
    ] {
        reset(&format!("{how} --execute")).success();
        assert_eq!(committed("reset"), expected, "{how}");
    }
    let plan = reset("-t reset --to-offset 7 -o json").json();
    assert_eq!([0, 1].map(|index| &plan["partitions"][index]["clamped"]), [false, true]);
    assert_eq!(committed("reset"), [0, 0]);
}

#[test]
fn a_reset_with_an_id_runs_once() {
    fill("once", &[10]);
    let reset = |how: &str| klamm(&format!("groups reset-offsets once -t once {how}")).run();
    assert!(reset("--to-offset 3 --id first").success().contains("dry run"));
    reset("--to-offset 4 --id first --execute").success();
    reset("--to-offset 7 --id second --execute").success();

    assert!(reset("--to-latest --id first --execute").success().contains("does not run again"));
    let again = reset("--to-latest --id second --execute -o json").json();
    assert_eq!(
        (&again["executed"], &again["partitions"][0]["old_offset"]),
        (&json!(false), &json!(4))
    );
    assert_eq!(committed("once"), [7]);
    reset(&format!("--to-latest --id {}", "x".repeat(256))).fails_saying("1 to 255 bytes");
}

#[test]
fn lag_is_shown_fresh_and_with_no_consumer() {
    fill("behind", &[2, 90, 2]);
    klamm("groups reset-offsets behind -t behind --to-offset 1 --execute").run().success();
    let measured = |it: &Value| it["lag"]["records"].is_u64() && it["lag"]["seconds"].is_u64();
    let group = describe_when("behind", measured);
    assert_eq!((&group["lag"]["records"], &group["skew_percent"]), (&json!(91), &json!(96)));
    let partitions = &group["topics"][0]["partitions"];
    assert_eq!([0, 1, 2].map(|index| &partitions[index]["hot"]), [false, true, false]);
    assert!(group["lag"]["seconds_to_loss"].as_u64() > Some(3600), "{group}");

    klamm("produce -t behind").run_with(numbers(0..9)).success();
    assert_eq!(describe_when("behind", measured)["lag"]["records"], 100);
    json_when(klamm("groups list"), |groups| {
        let mut groups = groups.as_array().into_iter().flatten();
        groups.any(|it| it["group"] == "behind" && it["lag"]["records"] == 100)
    });

    let also = ["behind".to_owned(), "no-such-topic".to_owned()];
    let unborn = ask(async |admin| admin.settled_group_lag("unborn", &also).await);
    assert_eq!((unborn.state, unborn.lag.total()), (None, Some(103)));
    assert_eq!(unborn.missing_topics, also[1..]);
}

#[test]
fn a_group_with_a_member_is_protected_until_the_member_is_removed() {
    fill("busy", &[3]);
    fill("busy-before", &[3]);
    let groups = |line: &str| klamm(&format!("groups {line}")).run();
    groups("reset-offsets busy -t busy-before --to-latest --execute").success();
    let consume = "consume -t busy -g busy --from-beginning --max-messages 2 --instance-id pod-0 \
        --session-timeout-ms 600000";
    klamm(consume).run().success();
    let member = &describe_when("busy", |it| it["state"] == "Stable")["members"][0];
    assert_eq!(member["instance_id"], "pod-0");
    assert_eq!(member["assignment"], json!([{ "topic": "busy", "partition": 0 }]));

    for refused in
        ["reset-offsets busy -t busy --to-earliest", "delete busy", "delete busy -t busy"]
    {
        groups(refused).fails_saying("stop the group's consumers");
    }
    groups("delete busy -t busy-before").success();
    groups("delete busy -t busy-before").fails_saying("no offsets in busy-before");
    assert_eq!(committed("busy"), [2]);

    groups("remove-member busy --instance-id pod-1").fails_saying("no member with instance id");
    groups("remove-member busy --instance-id pod-0").success();
    describe_when("busy", |it| it["state"] == "Empty");
    groups("delete busy").success();
    groups("describe busy").fails_saying("klamm groups list");
    groups("delete busy").fails_saying("does not exist");
    assert_eq!(groups("delete busy --if-exists -o json").json()["deleted"], false);
}

#[test]
fn bad_arguments_are_refused_before_any_connection() {
    for (line, advice) in [
        ("reset-offsets g -t t", "--to-earliest"),
        ("reset-offsets g --to-latest", "--all-topics"),
        ("reset-offsets g -t t --to-latest --shift-by 1", "cannot be used with"),
        ("reset-offsets g -t t --to-datetime 2026-05-01T09:30:00", "with its zone"),
        ("delete g -t t:x", "NAME:0,1,2"),
    ] {
        klamm_alone(&format!("groups {line}")).run().fails_saying(advice);
    }
}

#[test]
fn a_group_of_the_consumer_protocol_is_shown_and_managed_alike() {
    fill("modern", &[5]);
    klamm("groups reset-offsets modern -t modern --to-offset 1 --execute").run().success();
    let join = ConsumerGroupHeartbeatRequest {
        group_id: "modern".into(),
        member_id: "the-member".into(),
        instance_id: Some("pod-0".into()),
        rebalance_timeout_ms: 600_000,
        subscribed_topic_names: Some(vec!["modern".into()]),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    };
    // Only the coordinator accepts it. Joining again also keeps the session alive.
    let has_joined = || call_every_broker(&join).iter().any(|it| it.error_code.is_ok());
    let group = describe_when("modern", |it| {
        has_joined() && it["members"][0]["assignment"][0].is_object() && it["lag"]["records"] == 4
    });
    assert_eq!((&group["type"], &group["assignor"]), (&json!("consumer"), &json!("uniform")));
    assert_eq!(group["topics"][0]["partitions"][0]["owner"], "the-member");

    let reset = || klamm("groups reset-offsets modern --all-topics --to-latest --execute").run();
    reset().fails_saying("has members");
    klamm("groups remove-member modern --instance-id pod-0").run().success();
    reset().success();
    assert_eq!(committed("modern"), [5]);
}
