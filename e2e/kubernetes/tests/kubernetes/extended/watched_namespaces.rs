//! Given a list of namespaces, the operator works in each of them, and has no rights elsewhere.

use anyhow::Result;
use klamm_crds::{KafkaCluster, Topic};
use serde_json::json;

use crate::harness::{
    Namespace, chart, chart_scenario,
    manifest::{self, CLUSTER},
};

/// What the operator's service account may do in a namespace, as a table.
async fn rights_in(namespace: &Namespace) -> Result<String> {
    let account = format!("--as=system:serviceaccount:{}:{}", chart::NAMESPACE, chart::OPERATOR);
    namespace.kubectl(&["auth", "can-i", "--list", &account]).run().await
}

#[tokio::test]
async fn only_the_listed_namespaces_are_served() -> Result<()> {
    chart_scenario("watched", async |first| {
        let second = first.sibling("too", "restricted").await?;
        let unlisted = first.sibling("not", "restricted").await?;
        chart::install(&[&format!("watchNamespaces={{{},{}}}", first.name, second.name)]).await?;

        // The unlisted one goes first, so it has had its chance by the time the others are ready.
        for namespace in [&unlisted, first, &second] {
            namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
            namespace.apply(manifest::topic("notes", json!({}))).await?;
        }
        for namespace in [first, &second] {
            namespace.ready::<KafkaCluster>(CLUSTER).await?;
            namespace.ready::<Topic>("notes").await?;
        }
        assert_eq!(unlisted.api::<KafkaCluster>().get(CLUSTER).await?.status, None);
        assert_eq!(unlisted.api::<Topic>().get("notes").await?.status, None);

        let (listed, elsewhere) = (rights_in(first).await?, rights_in(&unlisted).await?);
        for resource in ["kafkaclusters.klamm.dev", "statefulsets.apps", "pods", "services"] {
            let allows =
                |table: &str| table.lines().any(|row| row.split(' ').next() == Some(resource));
            assert!(allows(&listed), "{resource} is not in\n{listed}");
            assert!(!allows(&elsewhere), "{resource} is in\n{elsewhere}");
        }
        Ok(())
    })
    .await
}
