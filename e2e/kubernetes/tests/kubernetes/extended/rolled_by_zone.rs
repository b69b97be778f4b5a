//! Under load, six brokers restart in three steps.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::{KafkaCluster, RESTART_ANNOTATION, ZONE_LABEL};
use kube::ResourceExt;
use serde_json::json;

use crate::harness::{Restarts, WatchedLoad, manifest::CLUSTER, node_fault_scenario, status};

#[tokio::test]
async fn a_whole_zone_restarts_at_once() -> Result<()> {
    node_fault_scenario("by-zone", async |namespace, _| {
        let spec = json!({"replicas": 6, "roll": {"by": "Zone"}});
        let client = WatchedLoad::prepare(namespace, spec).await?;
        let load = WatchedLoad::start(&client, 0).await?;
        let restarts = Restarts::watch(namespace).await?;
        let mut zones = BTreeMap::<_, BTreeSet<_>>::new();
        for pod in namespace.of_the_cluster::<Pod>().await? {
            zones.entry(pod.labels()[ZONE_LABEL].clone()).or_default().insert(pod.name_any());
        }

        namespace.annotate::<KafkaCluster>(CLUSTER, RESTART_ANNOTATION, Some("1")).await?;
        status::roll(namespace, "the status names a zone's pods", |roll| {
            zones.values().any(|zone| zone.iter().eq(&roll.pods))
        })
        .await?;
        let roll = restarts.until_rest(6).await?;
        roll.assert_each_once(&namespace.brokers().await?);
        roll.assert_controller_among_the_last(2);
        assert!(zones.values().all(|zone| roll.outages.contains(zone)), "{roll:#?}");
        for down in &roll.outages {
            assert!(zones.values().any(|zone| down.is_subset(zone)), "{roll:#?}");
        }
        load.finish().await.map(drop)
    })
    .await
}
