//! Under load, a consumer does not come back from a roll, or is killed.

use anyhow::{Context, Result, ensure};
use klamm_crds::GroupProtocol;
use klamm_e2e::journal::{self, Event};
use serde_json::json;

use crate::harness::{
    Killer,
    consumers::{self, Group, Groups, Mark},
    manifest, scenario,
};

/// What Spring makes of the instance id, for its first thread.
const LIKE_SPRING: &[&str] = &["--set=group.instance.id=$(KAFKA_GROUP_INSTANCE_ID)-0"];

#[tokio::test]
async fn a_bad_image_stops_the_roll_and_its_revert_moves_nothing() -> Result<()> {
    scenario("consumer-image", async |namespace| {
        let client = consumers::cluster(namespace).await?;
        Groups::prepare(namespace, &client, 6).await?.each(bad_image).await
    })
    .await
}

async fn bad_image(group: &Group<'_>) -> Result<()> {
    let load = group.start_load().await?;
    group.namespace.apply(group.manifest(3, LIKE_SPRING)).await?;
    let before = group.settled(Mark::START, 3).await?;
    let members = group.ready().await?.members;
    assert_eq!(members.len(), 3);
    for member in members {
        assert_eq!(member.instance_id, Some(format!("{}-0", member.pod.context("no pod")?)));
    }

    let (mark, pods) = (group.mark(), group.pod_uids().await?);
    let mut containers = group.pod("app", LIKE_SPRING)["spec"]["containers"].take();
    containers[0]["image"] = manifest::broker_image("-missing").into();
    group.edit_pods(json!({"containers": containers})).await?;
    let message = group.not_ready("RollStalled").await?;
    let stuck = group.status().await?.roll.and_then(|roll| roll.pod).context("no pod is named")?;
    assert!(message.contains(&stuck), "{message}");

    group.namespace.apply(group.manifest(3, LIKE_SPRING)).await?;
    assert_eq!(group.ready().await?.roll, None);
    assert_eq!(group.settled(Mark::START, 3).await?, before);
    group.finish_load(load).await?;
    before.holds_through(&group.since(mark))?;
    assert_eq!(group.pod_uids().await?.intersection(&pods).count(), 2);
    Ok(())
}

#[tokio::test]
async fn a_killed_consumer_is_succeeded_before_its_session_expires() -> Result<()> {
    scenario("consumer-killed", async |namespace| {
        let client = consumers::cluster(namespace).await?;
        Groups::prepare(namespace, &client, 6).await?.each(killed).await
    })
    .await
}

async fn killed(group: &Group<'_>) -> Result<()> {
    let load = group.start_load().await?;
    group.namespace.apply(group.manifest(3, &[])).await?;
    let before = group.settled(Mark::START, 3).await?;
    group.ready().await?;

    let victim = group.pod_name(1);
    let pod = group.namespace.pod_ready(&victim).await?;
    let killer = Killer::stand_by(group.namespace, &pod).await?;
    let mark = group.mark();
    killer.kill().await?;
    let has_joined = async || {
        let successor = journal::members(&group.since(mark)).remove(&victim);
        ensure!(successor.as_ref().is_some_and(|it| !it.partitions.is_empty()), "{successor:?}");
        Ok(())
    };
    group.until("a successor has partitions", has_joined).await?;
    let after = group.settled(Mark::START, 3).await?;
    group.ready().await?;
    group.finish_load(load).await?;

    let entries = group.since(mark);
    ensure!(entries.iter().all(|entry| entry.event != Event::Stopping), "one stopped in order");
    match group.protocol {
        // The successor fences the dead member by itself.
        GroupProtocol::Classic => before.holds_through(&entries)?,
        GroupProtocol::Consumer => {
            let note = group.warning("DeadMemberRemoved").await?;
            assert!(note.contains(&victim), "{note}");
            assert!(after.generation > before.generation, "{before:?}, {after:?}");
        }
    }
    Ok(())
}
