//! Two releases side by side. The same program plays the next one, at a level for tests only.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use klamm_local_tests::{Cluster, Node, Program, Role, eventually};

use super::restart;
use crate::clients::installed::{Run, java};
use crate::faults::cli::{fails_saying, klamm, start};
use crate::faults::ledger::Ledger;

fn start_next_release(node: &Node) {
    node.start_under(Program::new("env").arg("KLAMM_TEST_FEATURE_LEVEL=2"));
}

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let contents = paths.map(|path| match path.is_dir() {
        true => files(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    });
    contents.flatten().collect()
}

async fn old_release_is_refused(node: &Node, cause: &str) {
    node.start();
    assert_eq!(node.exited().await.code(), Some(1));
    assert!(node.log().contains(cause), "{cause}");
}

#[tokio::test]
async fn a_rollback_works_until_the_level_is_finalized_and_then_the_old_release_stays_out() {
    let mut cluster = Cluster::builder(3).steady().build();
    let [one, two, three] = cluster.nodes() else { unreachable!() };
    start_next_release(one);
    start_next_release(two);
    three.start();
    cluster.ready().await;
    let mut ledger = Ledger::start(&cluster).await;
    let mut java =
        Run::start("admin", java("AdminDriver").await.arg(cluster.bootstrap()).interactive());
    fails_saying(start(&cluster, "cluster finalize"), "broker 3 supports only levels 1 to 1").await;

    restart(&cluster, three, start_next_release).await;
    let trial = "update-feature klamm.version 2 UPGRADE dry-run";
    eventually("a dry run", async || java.ask(trial).await == "ok").await;
    assert_eq!(klamm(&cluster, "cluster").await["feature_level"], 1);
    restart(&cluster, one, Node::start).await;
    assert_eq!(java.ask(trial).await, "InvalidUpdateVersionException");
    restart(&cluster, one, start_next_release).await;

    assert_eq!(klamm(&cluster, "cluster finalize").await["feature_level"], 2);
    assert_eq!(java.ask("update-feature klamm.version 2 UPGRADE").await, "ok");
    let downgrade = java.ask("update-feature klamm.version 1 UNSAFE_DOWNGRADE").await;
    assert_eq!(downgrade, "InvalidUpdateVersionException");
    cluster.create_topic("written-at-level-2", 1, &[]).await;

    two.stop().await;
    let before = files(&two.data_dir());
    old_release_is_refused(two, "the cluster is at feature level 2, and this release supports")
        .await;
    assert!(files(&two.data_dir()) == before, "the old release has changed the disk");
    start_next_release(two);
    two.ready().await;
    ledger.advances().await;

    let newcomer = cluster.add_node(Role::Broker);
    old_release_is_refused(cluster.node(newcomer), "broker 4 supports only levels 1 to 1").await;
    ledger.finish_and_verify(&cluster).await;
}
