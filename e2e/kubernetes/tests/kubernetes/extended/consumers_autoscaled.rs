//! A backlog adds consumers, up to one for each partition, and its end takes them away again.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use crate::harness::{
    consumers::{self, Group, Groups, Mark},
    scenario,
};

const PARTITIONS: usize = 3;
/// At 20 records a second, it outlasts any wait.
const BACKLOG: u64 = 30_000;

#[tokio::test]
async fn a_backlog_scales_the_group_up_and_down_again() -> Result<()> {
    scenario("autoscaled", async |namespace| {
        let client = consumers::cluster(namespace).await?;
        Groups::prepare(namespace, &client, PARTITIONS).await?.each(up_and_down).await
    })
    .await
}

async fn up_and_down(group: &Group<'_>) -> Result<()> {
    let mut manifest = group.manifest(1, &["--delay-ms=50"]);
    manifest["spec"]["workload"]["autoscale"] =
        json!({"minReplicas": 1, "maxReplicas": 8, "targetLag": "5s", "cooldown": "10s"});
    group.namespace.apply(manifest).await?;
    group.settled(Mark::START, 1).await?;

    group.client.produce(&group.topic, 0..BACKLOG).await?;
    group.settled(Mark::START, PARTITIONS).await?;

    // Without the delay, they catch up.
    let mark = group.mark();
    group.edit_pods(json!({"containers": group.pod("app", &[])["spec"]["containers"]})).await?;
    group.has_read(Mark::START, &group.ends(0), BACKLOG).await?;
    group.settled(mark, 1).await?;
    assert_eq!(group.ready().await?.replicas, Some(1));

    let pods: BTreeSet<_> = group.since(Mark::START).into_iter().map(|entry| entry.pod).collect();
    assert_eq!(pods.len(), PARTITIONS, "{pods:?}");
    Ok(())
}
