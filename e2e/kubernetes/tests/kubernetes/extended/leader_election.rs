//! Of two operators one acts, and the other takes over when it goes.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{coordination::v1::Lease, events::v1::Event};
use klamm_crds::Topic;
use kube::{Api, api::ListParams};
use serde_json::json;

use crate::harness::{Namespace, chart, chart_scenario, command::kubectl, eventually, manifest};

async fn leader_among(namespace: &Namespace, pods: &[String]) -> Result<String> {
    let leases = Api::<Lease>::namespaced(namespace.client.clone(), chart::NAMESPACE);
    eventually(&format!("one of {pods:?} holds the Lease"), async || {
        let holder = leases.get(chart::OPERATOR).await?.spec.and_then(|spec| spec.holder_identity);
        let holder = holder.context("nobody does")?;
        ensure!(pods.contains(&holder), "{holder} does");
        Ok(holder)
    })
    .await
}

/// Gives the operators a new resource, and returns those that report on it.
async fn who_acts(namespace: &Namespace, topic: &str) -> Result<Vec<String>> {
    namespace.apply(manifest::topic(topic, json!({}))).await?;
    namespace.not_ready::<Topic>(topic, "ClusterNotFound").await?;
    let about_it = ListParams::default().fields(&format!("regarding.name={topic}"));
    eventually("an event names its operator", async || {
        let events = namespace.api::<Event>().list(&about_it).await?.items;
        let mut names: Vec<_> = events.into_iter().filter_map(|e| e.reporting_instance).collect();
        ensure!(!names.is_empty(), "there is none");
        names.dedup();
        Ok(names)
    })
    .await
}

#[tokio::test]
async fn only_the_leader_acts_and_it_is_succeeded() -> Result<()> {
    chart_scenario("leader-election", async |namespace| {
        chart::install(&["replicas=2"]).await?;
        let pods = chart::operator_pods().await?;
        assert_eq!(pods.len(), 2);
        let first = leader_among(namespace, &pods).await?;
        assert_eq!(who_acts(namespace, "before").await?, [first.as_str()]);

        kubectl(&["delete", "pod", "--namespace", chart::NAMESPACE, &first]).run().await?;
        let rollout = ["rollout", "status", "deployment", chart::OPERATOR, "--timeout=4m"];
        kubectl(&["--namespace", chart::NAMESPACE]).args(&rollout).run().await?;
        let second = leader_among(namespace, &chart::operator_pods().await?).await?;
        assert_ne!(second, first);
        assert_eq!(who_acts(namespace, "after").await?, [second]);
        Ok(())
    })
    .await
}
