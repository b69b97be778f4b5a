//! The calls of `kafka-topics` and `kafka-leader-election`.

use klamm_local_tests::{Cluster, eventually};

use super::JavaAdmin;

#[tokio::test]
async fn topics_are_created_described_grown_and_deleted() {
    let cluster = Cluster::shared().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    let healthy = |count| {
        let partitions = (0..count).map(|index| format!("{index}:replicas=3,isr=3,led=true"));
        partitions.collect::<Vec<_>>().join(" ")
    };

    admin.check("create-topic admin-topic 2 -1", "2x3").await;
    admin.soon("describe-topic admin-topic", &healthy(2)).await;
    eventually("a listing", async || admin.lists("list-topics", "admin-topic").await).await;
    admin.check("create-topic admin-topic 2 3", "TopicExistsException").await;
    admin.check("create-topic admin-wide 1 4", "InvalidReplicationFactorException").await;
    admin.check("create-topic admin/slash 1 1", "InvalidTopicException").await;
    admin
        .check("create-topic admin-odd 1 1 retention.mss=1", "InvalidConfigurationException")
        .await;

    admin.check("list-reassignments admin-topic", "{}").await;
    admin.check("reassign admin-topic 9", "InvalidReplicaAssignmentException").await;

    admin.check("grow-topic admin-topic 4", "ok").await;
    admin.soon("describe-topic admin-topic", &healthy(4)).await;
    admin.check("grow-topic admin-topic 3", "InvalidPartitionsException").await;

    admin.check("delete-topic admin-topic", "ok").await;
    admin.soon("describe-topic admin-topic", "UnknownTopicOrPartitionException").await;
    admin.check("delete-topic admin-topic", "UnknownTopicOrPartitionException").await;
}

#[tokio::test]
async fn a_preferred_election_gives_a_restarted_broker_its_partition_back() {
    let builder = Cluster::builder(3).steady().set("auto.leader.rebalance.enable", false);
    let cluster = builder.start().await;
    let preferred = cluster.create_topic("elected", 1, &[]).await.partitions[0].replicas[0];
    let mut admin = JavaAdmin::start(&cluster).await;
    admin.check("elect PREFERRED elected", "ElectionNotNeededException").await;
    admin.check("elect UNCLEAN elected", "ElectionNotNeededException").await;
    admin.check("elect PREFERRED missing", "UnknownTopicOrPartitionException").await;

    let node = cluster.node(preferred);
    node.stop().await;
    node.start();
    cluster.ready().await;
    let own_view = node.admin();
    let leader = async || own_view.describe_topic("elected").await.ok()??.partitions[0].leader;
    assert_ne!(leader().await, Some(preferred));
    eventually("the preferred leader", async || {
        let outcome = admin.ask("elect PREFERRED").await;
        if leader().await == Some(preferred) { Ok(()) } else { Err(outcome) }
    })
    .await;
}
