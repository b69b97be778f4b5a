//! A cluster from nothing but Kafka's own files.

use klamm_local_tests::{Cluster, eventually_eq};

use crate::clients::driver::Client;
use crate::clients::record::{contents, numbered};

/// What remains is a file that Apache Kafka 4 runs from too, with a relative `log.dirs`.
#[tokio::test]
async fn kafkas_server_properties_work_with_no_format_step() {
    let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let cluster = Cluster::builder(3).set("replica.selector.class", selector).build();
    for node in cluster.nodes() {
        node.unset("metrics.listener");
        node.unset("offsets.topic.replication.factor");
        node.unset("offsets.topic.num.partitions");
        node.unset("group.initial.rebalance.delay.ms");
        assert!(!node.data_dir().exists());
        node.start();
    }
    let admin = cluster.admin();
    let brokers = async || admin.describe_cluster().await.unwrap().brokers.len();
    eventually_eq("three brokers", 3, brokers).await;

    // An idle broker is small, and one dependency with large tables is enough to end that.
    for node in cluster.nodes() {
        assert!(node.memory_bytes("RssAnon") < 16 << 20, "{}", node.memory_bytes("RssAnon"));
    }

    let (kcat, written) = (Client::Kcat.on(&cluster, "first"), numbered("key", 10));
    kcat.clone().set("enable.idempotence", true).produce(&written).await;
    assert_eq!(contents(&kcat.consume("readers", 10).await), written);

    for (name, partitions) in [("first", 1), ("__consumer_offsets", 50)] {
        let shape = async || {
            let topic = admin.describe_topic(name).await.unwrap()?;
            Some((topic.partitions.len(), topic.replication_factor()))
        };
        eventually_eq(name, Some((partitions, 3)), shape).await;
    }
    assert!(cluster.nodes().iter().all(|node| node.data_dir().is_dir()));
}
