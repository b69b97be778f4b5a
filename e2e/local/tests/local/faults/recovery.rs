//! `klamm quorum recover`, after a majority of the voters is lost.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use klamm_local_tests::{
    Cluster, Node, Program, Role, Scratch, eventually, eventually_eq, klamm_binary,
};
use klamm_wire::ErrorCode;

use super::reopen;
use crate::protocol::groups::{commit_request, coordinator};
use crate::raw::{Ask, Partition, batch, only, values};

const TOPIC: &str = "payments";
const GROUP: &str = "billing";

/// What the command printed, as `Ok` if it succeeded.
async fn recover(node: &Node, flags: &[&str]) -> Result<String, String> {
    let scratch = Scratch::new("recover");
    let output = scratch.path().join("output");
    let program = Program::new(klamm_binary())
        .args(["quorum", "recover", "--config", "server.properties"])
        .args(flags)
        .current_dir(node.data_dir().parent().unwrap());
    let status = program.spawn(&output, &output).wait().await;
    let printed = fs::read_to_string(output).unwrap();
    if status.success() { Ok(printed) } else { Err(printed) }
}

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let contents = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => BTreeMap::from([(path.clone(), fs::read(path).unwrap())]),
    };
    fs::read_dir(dir).unwrap().flat_map(|entry| contents(entry.unwrap().path())).collect()
}

fn three(cluster: &Cluster) -> [&Node; 3] {
    [0, 1, 2].map(|index| &cluster.nodes()[index])
}

/// Three brokers that all hold the records "a" and "b", and a group's offset of 1.
async fn cluster_with_data() -> Cluster {
    // An empty disk waits out the session of the one that it replaces.
    let cluster = Cluster::builder(3).steady().set("broker.session.timeout.ms", 6000).start().await;
    let mut partition = Partition::create(&cluster, TOPIC, &[]).await;
    partition.append(batch(&["a", "b"])).await;
    let (_, mut connection) = coordinator(&cluster, GROUP).await;
    let committed = connection.ask(&commit_request(GROUP, &partition, 1, "")).await;
    assert_eq!(only(only(committed.topics).partitions).error_code, ErrorCode::NONE);
    cluster
}

/// Waits for three voters and full ISRs, and then reads and writes.
async fn assert_whole(cluster: &Cluster, records: &[&str]) {
    for node in three(cluster) {
        let admin = node.admin();
        eventually_eq("three voters", Some((vec![1, 2, 3], 0)), async || {
            let quorum = admin.describe_quorum().await.ok()?;
            Some((quorum.voters.iter().map(|it| it.id.0).collect(), quorum.observers.len()))
        })
        .await;
        eventually("full ISRs under the recovered metadata", async || {
            let topics = admin.list_topics().await.ok()?;
            let mut partitions = topics.iter().flat_map(|topic| &topic.partitions);
            partitions.all(|it| it.isr.len() == 3 && it.leader_epoch.0 > 1_000_000).then_some(())
        })
        .await;
        node.ready().await;
    }
    let mut partition = reopen(cluster, &cluster.nodes()[2], TOPIC, |_| true).await;
    assert_eq!(values(&partition.fetch(0).await), records);
    assert_eq!(partition.append(batch(&["new"])).await, i64::try_from(records.len()).unwrap());
    let offsets = cluster.nodes()[2].admin().committed_offsets(GROUP).await.unwrap();
    assert_eq!(offsets.into_values().collect::<Vec<_>>(), [1]);
}

/// Stops node 3, and then writes "c", which only the other two have.
async fn leave_the_third_behind(cluster: &Cluster) {
    let [first, _, third] = three(cluster);
    third.stop().await;
    reopen(cluster, first, TOPIC, |leader| leader != third.id()).await.append(batch(&["c"])).await;
}

#[tokio::test]
async fn one_survivor_and_two_empty_replacements_become_a_whole_cluster() {
    let cluster = cluster_with_data().await;
    let [early, late, survivor] = three(&cluster);
    let id = cluster.admin().describe_cluster().await.unwrap().cluster_id;
    for lost in [early, late] {
        lost.kill();
        lost.wipe();
    }
    // As on Kubernetes, where a replacement is up before anyone has looked.
    early.start();
    eventually("a replacement to join the old quorum", async || {
        early.log().rsplit("---- start ----").next().unwrap().contains("joining cluster")
    })
    .await;
    survivor.kill();

    assert!(recover(survivor, &["--execute"]).await.unwrap().contains("is now the only voter"));
    let once = files(&survivor.data_dir());
    assert!(recover(survivor, &["--execute"]).await.unwrap().contains("nothing to recover"));
    assert!(files(&survivor.data_dir()) == once, "a second run has changed the disk");
    survivor.start();
    eventually("the survivor to lead", async || {
        survivor.gauge("klamm_active_controller").await == Some(1)
    })
    .await;
    late.start();
    assert_whole(&cluster, &["a", "b"]).await;
    assert_eq!(late.admin().describe_cluster().await.unwrap().cluster_id, id);

    // The replacements hold everything by themselves, and keep it over a restart.
    for node in [survivor, early, late] {
        node.kill();
    }
    survivor.wipe();
    cluster.nodes().iter().for_each(Node::start);
    assert_whole(&cluster, &["a", "b", "new"]).await;
}

#[tokio::test]
async fn a_dry_run_changes_nothing_and_a_running_broker_or_a_wrong_directory_is_refused() {
    let cluster = cluster_with_data().await;
    let node = &cluster.nodes()[2];
    let id = cluster.admin().describe_cluster().await.unwrap().cluster_id;
    assert!(recover(node, &["--execute"]).await.unwrap_err().contains("stop it first"));
    node.stop().await;

    let (data, before) = (node.data_dir(), files(&node.data_dir()));
    let report = recover(node, &[]).await.unwrap();
    for fact in ["node:        3", &id, "voters:      1, 2, 3", "generation 0, term ", "Nothing"] {
        assert!(report.contains(fact), "{fact:?} is not in:\n{report}");
    }
    let refusal = async |setting| recover(node, &["--execute", "--override", setting]).await;
    assert!(refusal("node.id=2").await.unwrap_err().contains("belongs to node 3"));
    assert!(refusal("log.dirs=typo").await.unwrap_err().contains("holds no metadata"));
    assert!(!data.with_file_name("typo").exists());
    assert!(files(&data) == before, "the disk has changed");

    // Until the broker starts, a recovery can be taken back.
    recover(node, &["--execute"]).await.unwrap();
    fs::copy(data.join("metadata/identity"), data.join("identity")).unwrap();
    assert_eq!(recover(node, &[]).await.unwrap(), report);
}

#[tokio::test]
async fn recovering_on_a_stale_survivor_destroys_nothing_that_a_newer_one_holds() {
    let cluster = cluster_with_data().await;
    let [lost, newer, stale] = three(&cluster);
    leave_the_third_behind(&cluster).await;
    let mut unknown = Partition::create(&cluster, "unknown", &[]).await;
    unknown.append(batch(&["only in the unknown topic"])).await;
    lost.kill();
    lost.wipe();

    recover(stale, &["--execute"]).await.unwrap();
    stale.start();
    lost.start();
    assert_whole(&cluster, &["a", "b", "c"]).await;

    assert!(newer.log().contains("metadata is newer than what was recovered"));
    assert_eq!(newer.admin().describe_topic("unknown").await.unwrap(), None);
    let kept = files(&newer.data_dir().join("set-aside"));
    assert!(kept.values().any(|it| String::from_utf8_lossy(it).contains("only in the unknown")));
}

#[tokio::test]
async fn an_old_majority_that_was_not_replaced_gives_way_and_brings_its_records() {
    let cluster = cluster_with_data().await;
    leave_the_third_behind(&cluster).await;
    recover(&cluster.nodes()[2], &["--execute"]).await.unwrap();
    cluster.nodes()[2].start();
    assert_whole(&cluster, &["a", "b", "c"]).await;
}

#[tokio::test]
async fn an_old_majority_that_was_replaced_is_turned_away_with_its_data() {
    let mut cluster = cluster_with_data().await;
    let ghosts = [(); 2].map(|()| cluster.add_node(Role::BrokerAndController));
    let ghosts = ghosts.map(|id| cluster.node(id));
    cluster.nodes()[..3].iter().for_each(Node::kill);
    for (ghost, lost) in ghosts.iter().zip(cluster.nodes()) {
        fs::rename(lost.data_dir(), ghost.data_dir()).unwrap();
        ghost.set("node.id", lost.id());
    }
    recover(&cluster.nodes()[2], &["--execute"]).await.unwrap();
    cluster.nodes()[..3].iter().for_each(Node::start);
    assert_whole(&cluster, &["a", "b"]).await;

    let admin = cluster.nodes()[2].admin();
    let voters = async || {
        let voters = admin.describe_quorum().await.unwrap().voters;
        voters.iter().map(|voter| voter.directory).collect::<Vec<_>>()
    };
    let (before, disks) =
        (voters().await, ghosts.map(|it| files(&it.data_dir().join("partitions"))));
    ghosts.iter().for_each(|ghost| ghost.start());
    for (ghost, disk) in ghosts.into_iter().zip(disks) {
        assert!(!ghost.exited().await.success());
        assert!(ghost.log().contains("another disk has taken over node"));
        let now = files(&ghost.data_dir().join("partitions"));
        let mut segments = disk.iter().filter(|(path, _)| path.extension() == Some("log".as_ref()));
        assert!(
            segments.all(|(path, bytes)| now[path].starts_with(bytes)),
            "a segment has changed"
        );
    }
    assert_eq!(voters().await, before);
    assert_whole(&cluster, &["a", "b", "new"]).await;
}
