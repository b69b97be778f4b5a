//! The calls of `kafka-metadata-quorum`, `kafka-features` and `kafka-log-dirs`.

use klamm_local_tests::{Cluster, eventually};

use super::JavaAdmin;
use crate::raw::{Partition, batch};

#[tokio::test]
async fn the_cluster_and_its_quorum_are_described() {
    let cluster = Cluster::shared().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    let id = cluster.admin().describe_cluster().await.unwrap().cluster_id;
    let nodes = cluster.nodes().iter();
    let nodes: Vec<_> =
        nodes.map(|it| format!("{}@{}/{}", it.id(), it.address(), it.rack())).collect();
    let expected = format!("{id} controller-is-listed=true {}", nodes.join(" "));
    admin.check("describe-cluster", &expected).await;

    eventually("the active controller to be named as the leader", async || {
        let described = admin.ask("describe-quorum").await;
        for node in cluster.nodes() {
            let id = node.id();
            if described == format!("leader={id} has-committed=true voters=[1 2 3] observers=[]")
                && node.gauge("klamm_active_controller").await == Some(1)
            {
                return Ok(());
            }
        }
        Err(described)
    })
    .await;
}

#[tokio::test]
async fn only_the_features_that_are_built_are_claimed() {
    let cluster = Cluster::shared().await;
    let features = "eligible.leader.replicas.version=1(1..1) group.version=1(1..1) \
                    klamm.version=1(1..1) metadata.version=30(30..30) \
                    transaction.version=2(2..2) has-epoch=true";
    JavaAdmin::start(&cluster).await.check("describe-features", features).await;
}

#[tokio::test]
async fn each_broker_gives_its_directory_and_the_size_of_its_replicas() {
    let cluster = Cluster::shared().await;
    let records = batch(&["a", "b"]);
    Partition::create(&cluster, "admin-dirs", &[]).await.append(records.clone()).await;
    let mut admin = JavaAdmin::start(&cluster).await;
    for node in cluster.nodes() {
        let (id, dir) = (node.id(), node.data_dir().canonicalize().unwrap());
        let (dir, size) = (dir.display(), records.len());
        let expected = format!("{dir} has-room=true admin-dirs-0:size={size},lag=0");
        admin.check(&format!("describe-log-dirs {id} admin-dirs"), &expected).await;
        admin.check(&format!("describe-replica-dir {id} admin-dirs"), &dir.to_string()).await;
    }
}
