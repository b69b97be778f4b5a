use serde_json::json;

use super::world::{World, container, crashing, parse, ready, replaced};
use crate::cluster::step::Step;

fn image(world: &World) -> serde_json::Value {
    world.template("main-a")["spec"]["containers"][0]["image"].clone()
}

#[test]
fn upgrading_the_operator_changes_nothing_that_runs() {
    let mut world = World::running(json!({"replicas": 3}));
    let status = world.cluster.status.clone();
    world.options.broker_image = "broker:2".into();
    world.options.broker_image_pull_policy = "Always".into();
    assert_eq!(world.settle(), []);
    assert_eq!(world.cluster.status, status);
}

#[test]
fn nothing_that_the_operator_does_by_itself_asks_for_a_restart() {
    let spec = |replicas: i32| json!({"replicas": replicas, "config": {"a": 1}});
    let mut world = World::new(spec(3));
    world.settle();
    // The id is recorded and the settings are checked, with one broker still to come.
    world.set_pod("main-a-0", ready());
    world.set_pod("main-b-1000", ready());
    world.settle();
    world.options.broker_image = "broker:2".into();
    world.options.broker_image_pull_policy = "Always".into();
    assert_eq!(world.settle(), []);
    world.start_all();
    world.edit(spec(7));
    world.start_all();
    assert_eq!(world.reason(), "Running");
    assert!(world.events.iter().all(|event| event.reason != "Rolling"));
}

#[test]
fn a_wrong_default_image_is_not_kept_by_a_cluster_that_never_ran() {
    let mut world = World::new(json!({"replicas": 1}));
    world.settle();
    world.options.broker_image = "broker:2".into();
    assert_eq!(replaced(&world.settle()), ["main-a-0"]);
    assert_eq!(image(&world), "broker:2");
}

#[test]
fn removing_the_image_after_an_upgrade_is_no_downgrade() {
    let mut world = World::running(json!({"replicas": 1}));
    world.edit(json!({"replicas": 1, "image": "broker:2"}));
    world.finish_roll();
    assert_eq!(world.edit(json!({"replicas": 1})), []);
}

#[test]
fn an_edit_is_not_ready_until_it_is_known_what_must_restart() {
    let mut world = World::running(json!({"replicas": 3}));
    world.cluster.spec.image = Some("broker:2".into());
    world.pass();
    world.assert_not_ready("Updating", "StatefulSets");
    world.settle();
    assert_eq!(world.reason(), "Rolling");
}

#[test]
fn no_pod_is_replaced_on_a_stale_revision_and_only_one_in_a_pass() {
    let mut world = World::running(json!({"replicas": 3}));
    world.edit(json!({"replicas": 3, "image": "broker:2"}));
    world.cluster.spec.image = Some("broker:3".into());
    for name in world.pod_names() {
        world.set_pod(&name, crashing("error"));
    }
    assert!(world.pass().iter().all(|step| matches!(step, Step::Apply(_))));
    // The sets are written, but their controller has not run.
    assert_eq!(world.pass(), []);

    world.cluster.spec.image = Some("broker:2".into());
    world.pass();
    for set in world.observed.children.values_mut() {
        set.data["status"]["observedGeneration"] = json!(set.metadata.generation);
    }
    assert_eq!(replaced(&world.pass()), ["main-a-0"]);
}

#[test]
fn a_pod_that_stays_terminating_is_reported_and_never_forced() {
    let mut world = World::running(json!({"replicas": 3}));
    world.set_pod("main-c-2000", crashing("error"));
    let pod = world.observed.pods.get_mut("main-c-2000").unwrap();
    pod.metadata.deletion_timestamp = parse(json!("1970-01-02T00:00:00Z"));
    assert_eq!(replaced(&world.edit(json!({"replicas": 3, "image": "broker:2"}))), [""; 0]);
    world.assert_not_ready("Rolling", "Terminating: main-c-2000. A pod on a dead node");
    world.second += 1_000_000;
    assert_eq!(world.settle(), []);
    assert_eq!(world.cluster.status.unwrap().ready_replicas, Some(2));
}

#[test]
fn why_a_pod_is_down_reaches_the_ready_message() {
    let unscheduled = json!({"type": "PodScheduled", "status": "False", "message": "no memory"});
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    let broken = json!({"waiting": {"reason": "RunContainerError", "message": "no klamm"}});
    for (status, reason, words) in [
        (json!({"conditions": [unscheduled]}), "Unschedulable", "main-a-0: no memory"),
        (container(killed.clone(), json!({})), "BrokerFailed", "OOMKilled, exit code 137"),
        (container(json!({"running": {}}), killed), "BrokerFailed", "OOMKilled"),
        (container(broken, json!({})), "BrokerFailed", "no klamm"),
        (crashing("one\nthe last line"), "BrokerFailed", "main-a-0: the last line"),
        (crashing(""), "BrokerFailed", "exit code 1"),
    ] {
        let mut world = World::running(json!({"replicas": 3}));
        world.set_pod("main-a-0", status);
        assert_eq!(replaced(&world.settle()), [""; 0]);
        world.assert_not_ready(reason, words);
    }
}
