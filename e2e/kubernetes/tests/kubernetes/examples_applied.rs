//! Every file in examples/ works as a user would apply it.

use std::fs;

use anyhow::{Context, Result};
use klamm_crds::KafkaCluster;
use kube::{ResourceExt, api::ListParams};

use crate::harness::{
    KafkaClient,
    manifest::{self, CLUSTER},
    project_path, scenario,
};

#[tokio::test]
async fn every_example_becomes_ready() -> Result<()> {
    scenario("examples", async |namespace| {
        let mut applied = String::new();
        for entry in fs::read_dir(project_path("examples"))? {
            // A workload names its image, and on another cluster ours has another name.
            let example = fs::read_to_string(entry?.path())?
                .replace("localhost/klamm-broker:dev", &manifest::broker_image(""));
            let apply = namespace.kubectl(&["apply", "-o", "name", "-f", "-"]);
            applied += &apply.run_with_input(&example).await?;
        }
        for object in applied.lines() {
            let wait = ["wait", "--for=condition=Ready", "--timeout=4m", object];
            namespace.kubectl(&wait).run().await?;
        }

        let table = namespace.kubectl(&["get", "klamm"]).run().await?;
        for object in applied.lines() {
            let mut rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
            assert!(rows.any(|row| row.starts_with(&[object, "True"])), "{object} in\n{table}");
        }
        for cluster in namespace.api::<KafkaCluster>().list(&ListParams::default()).await? {
            let service = format!("{}-bootstrap.{}", cluster.name_any(), namespace.name);
            let address = cluster.status.and_then(|status| status.bootstrap_servers);
            let address = address.context("no bootstrapServers in the status")?;
            assert!(address.starts_with(&service) && address.ends_with(":9092"), "{address}");
        }

        let client = KafkaClient::start(namespace, CLUSTER).await?;
        assert_eq!(client.in_sync("payments").await?.len(), 6);
        let settings = [("retention.ms", "86400000"), ("min.insync.replicas", "2")];
        client.has_settings("payments", &settings).await?;

        // A topic with no resource takes the cluster's `topicDefaults` and `config`.
        client.create_topic("plain", 1).await?;
        assert_eq!(client.in_sync("plain").await?[0].replicas.len(), 3);
        let settings = [("retention.ms", "259200000"), ("min.insync.replicas", "2")];
        client.has_settings("plain", &settings).await
    })
    .await
}
