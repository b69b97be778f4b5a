//! A move that cannot end.

use std::fs;

use klamm_client::TopicDescription;
use klamm_local_tests::{Cluster, Role, Scratch, eventually};
use klamm_wire::NodeId;
use serde_json::{Value, json};

use super::{command, fails_saying, klamm, settled, start, status_where};
use crate::clients::installed::Run;
use crate::faults::ledger::Ledger;
use crate::faults::partition_where;

#[tokio::test]
async fn a_move_that_writes_outrun_says_so_and_is_cancelled_and_rolled_back() {
    let mut cluster = Cluster::builder(1).steady().start().await;
    let ledger = Ledger::start_bulky(&cluster, 1).await;
    cluster.create_topic("quiet", 1, &[]).await;
    let other = cluster.add_node(Role::Broker);
    cluster.node(other).start();
    cluster.ready().await;
    let (before, dir) = (settled(&cluster).await, Scratch::new("files"));
    let execute = |options: &str| {
        let program = command(&cluster, &format!("reassign execute {options}"));
        Run::start("klamm", program.current_dir(dir.path()))
    };

    let to_other = |topic| json!({ "topic": topic, "partition": 0, "replicas": [other.0] });
    let moves = json!({ "version": 1, "partitions": [to_other("ledger"), to_other("quiet")] });
    fs::write(dir.path().join("moves.json"), moves.to_string()).unwrap();
    let mover = execute("--file moves.json --throttle 1Ki --rollback-file back.json");
    eventually("a warning", async || mover.errors().contains("the moves will not end")).await;
    let status = status_where(&cluster, "the same in status", |it| it["outpaced"] == true).await;
    assert_eq!(status["seconds_left"], Value::Null);

    let mut watcher = start(&cluster, "reassign status --wait");
    eventually("a line of progress", async || watcher.errors().contains(" left")).await;
    watcher.process.terminate().await;
    fails_saying(watcher, "the moves go on").await;

    let founder = cluster.node(NodeId(1));
    partition_where(founder, "quiet", "the quiet topic to move", |it| it.replicas == [other]).await;
    assert_eq!(klamm(&cluster, "reassign cancel").await["cancelled"], 1);
    fails_saying(mover, "cancelled or changed").await;
    let places = |topics: Vec<TopicDescription>| {
        Vec::from_iter(topics.into_iter().flat_map(|it| it.partitions).map(|it| it.replicas))
    };
    let before = places(before);
    assert_ne!(places(settled(&cluster).await), before);

    execute("--file back.json").output().await;
    partition_where(founder, "quiet", "it to return", |it| it.replicas == [founder.id()]).await;
    assert_eq!(places(settled(&cluster).await), before);
    ledger.finish_and_verify(&cluster).await;
}
