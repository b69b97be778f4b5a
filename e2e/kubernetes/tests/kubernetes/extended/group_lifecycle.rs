//! A reset of a group that runs elsewhere, and both deletion policies.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::{ConsumerGroup, ResetPhase};
use serde_json::json;

use crate::harness::{
    consumers::{self, Group, Groups, Mark, previous_offsets},
    manifest::{self, CLUSTER},
    scenario,
};

const RECORDS: u64 = 60;

#[tokio::test]
async fn a_reset_waits_for_an_empty_group_and_offsets_go_only_under_delete() -> Result<()> {
    scenario("group-lifecycle", async |namespace| {
        let client = consumers::cluster(namespace).await?;
        let life = async |group: &Group<'_>| {
            reset_without_a_workload(group).await?;
            delete(group).await
        };
        Groups::prepare(namespace, &client, 3).await?.each(life).await
    })
    .await
}

async fn reset_without_a_workload(group: &Group<'_>) -> Result<()> {
    let (name, servers) = (format!("own-{}", group.name), format!("{CLUSTER}-bootstrap:9092"));
    let flags = [
        &format!("--set=bootstrap.servers={servers}"),
        &format!("--set=group.id={}", group.name),
        &format!("--set=group.protocol={}", group.name),
    ];
    let mut pod = group.pod(&name, &flags.map(String::as_str));
    pod["spec"]["containers"][0]["env"] = json!([
        {"name": "KAFKA_BOOTSTRAP_SERVERS", "value": servers},
        {"name": "KAFKA_TOPICS", "value": group.topic},
        {"name": "KAFKA_CONSUMER_PROPERTIES", "value": "/dev/null"},
    ]);
    group.namespace.apply(pod).await?;
    group.client.produce(&group.topic, 0..RECORDS).await?;
    group.has_read(Mark::START, &group.ends(0), RECORDS).await?;

    let mut manifest = manifest::consumer_group(&group.name, &group.topic);
    manifest["spec"]["offsetReset"] = json!({"id": "again", "to": "Earliest"});
    group.namespace.apply(manifest).await?;
    group.not_ready("ResetWaiting").await?;
    group.until_reset("again", ResetPhase::Waiting).await?;
    // The consumer reads on meanwhile.
    let mark = group.mark();
    group.client.produce(&group.topic, RECORDS..2 * RECORDS).await?;
    group.has_read(mark, &group.ends(RECORDS), 2 * RECORDS).await?;

    group.namespace.remove::<Pod>(&name).await?;
    let reset = group.until_reset("again", ResetPhase::Done).await?;
    assert_eq!(previous_offsets(&reset), group.ends(2 * RECORDS));
    assert_eq!(group.committed().await?, Some(group.ends(0)));
    group.ready().await.map(drop)
}

async fn delete(group: &Group<'_>) -> Result<()> {
    let kept = group.ends(2 * RECORDS).into_iter().map(Some).collect();
    for (policy, left) in [("Retain", kept), ("Delete", vec![None; 3])] {
        let (mark, mut manifest) = (group.mark(), group.manifest(2, &[]));
        manifest["spec"]["deletionPolicy"] = policy.into();
        group.namespace.apply(manifest).await?;
        group.settled(mark, 2).await?;
        group.has_read(Mark::START, &group.ends(0), 2 * RECORDS).await?;
        group.ready().await?;

        group.namespace.remove::<ConsumerGroup>(&group.name).await?;
        let are_gone = async || {
            ensure!(group.pods().await?.is_empty(), "some are left");
            Ok(())
        };
        group.until("the pods are gone", are_gone).await?;
        assert_eq!(group.client.committed(&group.name, &group.topic).await?, left, "{policy}");
    }
    Ok(())
}
