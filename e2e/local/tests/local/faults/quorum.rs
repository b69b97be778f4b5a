//! A cluster forms once, and its voters follow its brokers.

use klamm_client::QuorumMember;
use klamm_local_tests::{Cluster, Node, Role, eventually, eventually_eq};
use klamm_wire::NodeId;

use super::controller;
use super::ledger::Ledger;

const RIVAL: &str = "the quorum was formed twice";

fn ids(members: &[QuorumMember]) -> Vec<i32> {
    members.iter().map(|member| member.id.0).collect()
}

async fn until_members(cluster: &Cluster, voters: &[i32], observers: &[i32]) {
    let admin = cluster.admin();
    eventually_eq(
        "the voters and observers",
        Some((voters.to_vec(), observers.to_vec())),
        async || admin.describe_quorum().await.ok().map(|it| (ids(&it.voters), ids(&it.observers))),
    )
    .await;
}

async fn until_logged(node: &Node, text: &str) {
    eventually(&format!("node {} to say {text:?}", node.id()), async || node.log().contains(text))
        .await;
}

#[tokio::test]
async fn no_cluster_forms_until_every_first_voter_is_there() {
    let cluster = Cluster::builder(3).build();
    cluster.nodes()[..2].iter().for_each(Node::start);
    until_logged(&cluster.nodes()[0], "first voter 3 does not answer").await;
    assert!(!cluster.nodes()[0].is_ready().await);
    cluster.nodes()[2].start();
    cluster.ready().await;
    until_members(&cluster, &[1, 2, 3], &[]).await;
    assert!(cluster.nodes().iter().all(|node| !node.log().contains(RIVAL)));
}

#[tokio::test]
async fn a_wiped_controller_rejoins_as_a_new_voter_and_copies_its_data_back() {
    let cluster = Cluster::start(3).await;
    let mut ledger = Ledger::start(&cluster).await;
    let admin = cluster.admin();
    for _ in 0..2 {
        let (wiped, before) = (controller(&cluster).await, admin.describe_quorum().await.unwrap());
        wiped.kill();
        wiped.wipe();
        wiped.start();
        wiped.ready().await;
        eventually("a new voter in the old one's place", async || {
            let now = admin.describe_quorum().await.ok()?;
            let is_new = |voter: &QuorumMember| {
                before.voters.iter().all(|old| old.directory != voter.directory)
            };
            let new: Vec<_> = now.voters.iter().filter(|it| is_new(it)).map(|it| it.id).collect();
            (new == [wiped.id()] && now.voters.len() == 3 && now.observers.is_empty()).then_some(())
        })
        .await;
        ledger.advances().await;
    }
    ledger.finish_and_verify(&cluster).await;
}

#[tokio::test]
async fn one_broker_grown_to_three_has_three_voters_and_survives_the_loss_of_its_founders_disk() {
    let mut cluster = Cluster::start(1).await;
    let id = cluster.admin().describe_cluster().await.unwrap().cluster_id;
    for _ in 0..2 {
        let node = cluster.add_node(Role::BrokerAndController);
        cluster.node(node).start();
    }
    until_members(&cluster, &[1, 2, 3], &[]).await;

    let founder = cluster.node(NodeId(1));
    founder.kill();
    founder.wipe();
    founder.set(
        "controller.quorum.bootstrap.servers",
        cluster.node(NodeId(2)).controller_address().unwrap(),
    );
    founder.start();
    cluster.ready().await;
    assert_eq!(founder.admin().describe_cluster().await.unwrap().cluster_id, id);
}

#[tokio::test]
async fn a_broker_with_no_controller_role_catches_up_from_a_snapshot_and_never_votes() {
    let snapshot_often =
        Cluster::builder(1).set("metadata.log.max.record.bytes.between.snapshots", 1);
    let mut cluster = snapshot_often.start().await;
    for topic in 0..60 {
        cluster.create_topic(&format!("t{topic}"), 1, &[]).await;
    }
    let late = cluster.add_node(Role::Broker);
    let late = cluster.node(late);
    late.unset("metadata.log.max.record.bytes.between.snapshots");
    late.start();
    cluster.ready().await;
    assert!(late.data_dir().join("metadata/snapshot").exists());
    until_members(&cluster, &[1], &[2]).await;

    cluster.nodes().iter().for_each(Node::kill);
    cluster.nodes().iter().for_each(Node::start);
    cluster.ready().await;
    assert_eq!(late.admin().list_topics().await.unwrap().len(), 60);
}

#[tokio::test]
async fn a_second_broker_cannot_take_a_live_node_id() {
    let mut cluster = Cluster::start(1).await;
    let impostor = cluster.add_node(Role::Broker);
    let impostor = cluster.node(impostor);
    impostor.set("node.id", 1);
    impostor.start();
    until_logged(impostor, "Another broker with node.id=1 is running").await;
    let brokers = cluster.nodes()[0].admin().describe_cluster().await.unwrap().brokers;
    assert_eq!(brokers[0].address.port, cluster.nodes()[0].address().port());
}

#[tokio::test]
async fn a_broker_whose_node_id_was_taken_exits_and_its_disk_can_take_it_back() {
    // Long enough for the usurper to keep its session on a busy machine.
    let cluster = Cluster::builder(3).steady().set("broker.session.timeout.ms", 6000);
    let mut cluster = cluster.start().await;
    let ledger = Ledger::start(&cluster).await;
    let usurper = cluster.add_node(Role::BrokerAndController);
    let (usurper, rightful) = (cluster.node(usurper), cluster.node(NodeId(3)));
    let admin = cluster.node(NodeId(1)).admin();
    let third_voter = async || {
        let quorum = admin.describe_quorum().await.ok().filter(|it| it.observers.is_empty())?;
        quorum.voters.iter().find(|it| it.id == rightful.id()).map(|it| it.directory)
    };
    let disk = eventually("a third voter", third_voter).await;

    rightful.pause().await;
    usurper.set("node.id", 3);
    usurper.start();
    eventually("another disk in the seat", async || third_voter().await.filter(|it| *it != disk))
        .await;
    rightful.resume();
    assert!(!rightful.exited().await.success());
    assert!(rightful.log().contains("Another broker with node.id=3 is running"));

    usurper.kill();
    rightful.start();
    rightful.ready().await;
    eventually_eq("the first disk in its seat", Some(disk), third_voter).await;
    ledger.finish_and_verify(&cluster).await;
}

#[tokio::test]
async fn a_survivor_keeps_out_of_a_cluster_that_was_formed_anew_under_its_id() {
    let one_id = Cluster::builder(1).set("cluster.id", "q1Sh-9_ISia_zwGINzRvyQ");
    let mut cluster = one_id.start().await;
    let survivor = cluster.add_node(Role::Broker);
    let (survivor, voter) = (cluster.node(survivor), cluster.node(NodeId(1)));
    survivor.start();
    survivor.ready().await;
    voter.kill();
    voter.wipe();
    voter.start();
    voter.ready().await;
    until_logged(survivor, RIVAL).await;
    assert_eq!(voter.admin().describe_cluster().await.unwrap().brokers.len(), 1);
}

#[tokio::test]
async fn a_disk_is_refused_under_another_node_id_or_cluster_id_or_with_its_raft_log_gone() {
    let mut cluster = Cluster::start(1).await;
    let node = cluster.add_node(Role::Broker);
    let node = cluster.node(node);
    node.start();
    node.ready().await;
    node.stop().await;
    let refuses = async |cause: &str| {
        node.start();
        assert!(!node.exited().await.success());
        assert!(node.log().contains(cause), "{cause}");
    };
    node.set("node.id", 9);
    refuses("belongs to node 2, but node.id is 9").await;
    node.set("node.id", 2);
    node.set("cluster.id", "q1Sh-9_ISia_zwGINzRvyQ");
    refuses("but cluster.id is q1Sh-9_ISia_zwGINzRvyQ").await;
    node.unset("cluster.id");
    std::fs::remove_file(node.data_dir().join("metadata/raft.log")).unwrap();
    refuses("raft.log is missing").await;
}
