//! Deleting a `KafkaCluster` keeps its data, unless its spec says otherwise.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use klamm_crds::KafkaCluster;
use serde_json::json;

use crate::harness::{
    KafkaClient, Namespace, eventually,
    manifest::{self, CLUSTER},
    scenario, security,
};

/// Creates the cluster, and returns its id.
async fn create(namespace: &Namespace) -> Result<String> {
    namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
    let status = namespace.ready::<KafkaCluster>(CLUSTER).await?.status;
    status.and_then(|status| status.cluster_id).context("no cluster id in the status")
}

async fn delete(namespace: &Namespace) -> Result<()> {
    namespace.remove::<KafkaCluster>(CLUSTER).await?;
    namespace.until_brokers_are_gone().await
}

#[tokio::test]
async fn a_cluster_of_the_same_name_finds_its_data() -> Result<()> {
    scenario("recreated", async |namespace| {
        let id = create(namespace).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        client.create_topic("notes", 3).await?;
        client.produce("notes", 0..3000).await?;
        client.consume("readers", "notes", 0..3000).await?;
        let first_claims = namespace.uids::<PersistentVolumeClaim>().await?;
        assert_eq!(first_claims.len(), 3);
        let authorities = async || security::secret(namespace, "main-authorities").await;
        let first_authorities = authorities().await?;

        delete(namespace).await?;
        assert_eq!(create(namespace).await?, id);
        assert_eq!(namespace.uids::<PersistentVolumeClaim>().await?, first_claims);
        ensure!(authorities().await? == first_authorities, "clients would have to trust anew");
        assert_eq!(client.describe().await?.id, id);
        assert_eq!(client.committed("readers", "notes").await?, [Some(1000); 3]);
        client.consume("newcomers", "notes", 0..3000).await?;

        namespace.edit::<KafkaCluster>(CLUSTER, json!({"storage": {"deleteClaims": true}})).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        delete(namespace).await?;
        eventually("the claims are gone", async || {
            let left = namespace.uids::<PersistentVolumeClaim>().await?.len();
            ensure!(left == 0, "{left} are left");
            Ok(())
        })
        .await?;

        // Nothing of the old cluster may stand in the way of an empty one.
        assert_ne!(create(namespace).await?, id);
        ensure!(authorities().await? != first_authorities, "the old keys were kept");
        assert!(client.describe().await?.topics.is_empty());
        Ok(())
    })
    .await
}
