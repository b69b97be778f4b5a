//! The life of a workload under each group protocol: it rolls, shrinks and replays.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use klamm_crds::{
    CONSUMER_GROUP_LABEL, ConsumerGroup, DEFAULT_TOPOLOGY_KEY, GroupProtocol, OffsetResetStatus,
    ResetPhase,
};
use klamm_e2e::journal::{self, Assignment, Entry, Event, Partitions, Record};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::harness::{
    consumers::{self, Group, Groups, Mark, SESSION_TIMEOUT, previous_offsets},
    scenario,
};

const PARTITIONS: usize = 6;

#[tokio::test]
async fn they_roll_without_a_rebalance_scale_in_at_once_and_replay_once() -> Result<()> {
    scenario("consumers", async |namespace| {
        let client = consumers::cluster(namespace).await?;
        let groups = Groups::prepare(namespace, &client, PARTITIONS).await?;
        let life = async |group: &Group<'_>| {
            let load = group.start_load().await?;
            let assignment = deploy(group).await?;
            let zones = read_from_their_own_zones(group).await?;
            ensure!(zones[0] != zones[1] && zones[1] != zones[2], "they are in {zones:?}");
            roll_into(group, &zones[0], &assignment).await?;
            assert_eq!(read_from_their_own_zones(group).await?, vec![zones[0].clone(); 3]);
            scale_in(group, &assignment).await?;
            let records = group.finish_load(load).await?;
            replay(group, records).await
        };
        groups.each(life).await
    })
    .await
}

/// Starts a consumer in each zone.
async fn deploy(group: &Group<'_>) -> Result<Assignment> {
    let mut manifest = group.manifest(3, &[]);
    manifest["spec"]["workload"]["template"]["spec"]["topologySpreadConstraints"] = json!([{
        "topologyKey": DEFAULT_TOPOLOGY_KEY,
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {CONSUMER_GROUP_LABEL: group.name}},
    }]);
    group.namespace.apply(manifest).await?;
    let assignment = group.settled(Mark::START, 3).await?;
    shows(group, &assignment).await?;

    let is_classic = group.protocol == GroupProtocol::Classic;
    let timeout = is_classic.then(|| SESSION_TIMEOUT.as_millis().to_string());
    for (pod, member) in journal::members(&group.since(Mark::START)) {
        assert_eq!(member.settings["group.instance.id"], pod);
        assert_eq!(member.settings.get("group.protocol"), (!is_classic).then_some(&group.name));
        assert_eq!(member.settings.get("session.timeout.ms"), timeout.as_ref());
    }
    Ok(assignment)
}

/// Waits until the resource is at rest, and says what the consumers themselves say.
async fn shows(group: &Group<'_>, assignment: &Assignment) -> Result<()> {
    group
        .until("the status agrees with the consumers", async || {
            let status = group.status().await?;
            let index =
                |name: &String| name.strip_prefix(&group.topic)?.strip_prefix('-')?.parse().ok();
            let shares = status.members.iter().map(|member| {
                let share: Option<Partitions> = member.partitions.iter().map(index).collect();
                member.pod.clone().zip(share)
            });
            let shown = status.generation.zip(shares.collect());
            let shown = shown.map(|(generation, shares)| Assignment { generation, shares });
            ensure!(shown.as_ref() == Some(assignment) && status.roll.is_none(), "{status:?}");
            ensure!(status.protocol == Some(group.protocol), "{status:?}");
            Ok(())
        })
        .await?;
    group.ready().await.map(drop)
}

/// Returns the zone of each pod.
async fn read_from_their_own_zones(group: &Group<'_>) -> Result<Vec<String>> {
    let brokers = group.client.describe().await?.brokers;
    let nodes = Api::<Node>::all(group.namespace.client.clone());
    let mut zones = Vec::new();
    for pod in (0..3).map(|ordinal| group.pod_name(ordinal)) {
        let node = nodes.get(&group.namespace.node_of(&pod).await?).await?;
        let zone = node.labels().get(DEFAULT_TOPOLOGY_KEY).context("the node has no zone")?;
        let is_near = |id| brokers.get(&id).is_some_and(|it| it.rack.as_ref() == Some(zone));
        let check = async || {
            let member = journal::members(&group.since(Mark::START)).remove(&pod);
            let member = member.context("it does not run")?;
            ensure!(member.sources.keys().eq(&member.partitions), "{member:?}");
            ensure!(member.sources.values().all(|id| is_near(*id)), "{member:?}, {brokers:?}");
            Ok(())
        };
        group.until(&format!("{pod} reads from the broker in {zone}"), check).await?;
        let variable = ["exec", &pod, "--", "sh", "-c", "echo $KAFKA_CLIENT_RACK"];
        assert_eq!(group.namespace.kubectl(&variable).run().await?.trim_end(), zone);
        zones.push(zone.clone());
    }
    Ok(zones)
}

/// Two of the three come back with another `client.rack`, which must move nothing either.
async fn roll_into(group: &Group<'_>, zone: &str, before: &Assignment) -> Result<()> {
    let mark = group.mark();
    let selector = json!({DEFAULT_TOPOLOGY_KEY: zone});
    group.edit_pods(json!({"topologySpreadConstraints": null, "nodeSelector": selector})).await?;
    assert_eq!(&group.settled(mark, 3).await?, before);
    shows(group, before).await?;

    let entries = group.since(mark);
    before.holds_through(&entries)?;
    let is_turn = |entry: &&Entry| matches!(entry.event, Event::Stopping | Event::Started(_));
    let turns: Vec<_> = entries.iter().filter(is_turn).map(|entry| &entry.pod).collect();
    let is_one_at_a_time = turns.len() == 6 && turns.chunks(2).all(|pair| pair[0] == pair[1]);
    ensure!(is_one_at_a_time, "they stopped and started in the order {turns:?}");
    Ok(())
}

async fn scale_in(group: &Group<'_>, before: &Assignment) -> Result<()> {
    let (mark, leaver) = (group.mark(), group.pod_name(2));
    let scale = ["scale", "consumergroups.klamm.dev", &group.name, "--replicas=2"];
    group.namespace.kubectl(&scale).run().await?;
    let rebalanced = async || {
        let after = Assignment::of(&group.since(Mark::START), 2, PARTITIONS)?;
        ensure!(after.generation > before.generation, "no heartbeat names a new generation");
        Ok(after)
    };
    let after = group.until("2 consumers share the partitions", rebalanced).await?;
    shows(group, &after).await?;

    let entries = group.since(mark);
    let exit = entries.iter().find(|entry| entry.pod == leaver && entry.event == Event::Stopped);
    let takeover = entries.iter().rfind(|entry| match &entry.event {
        Event::Assigned(partitions) => !partitions.is_disjoint(&before.shares[&leaver]),
        _ => false,
    });
    let (exit, takeover) = (exit.context("no exit")?, takeover.context("no takeover")?);
    let idle = Duration::from_millis(takeover.millis.saturating_sub(exit.millis));
    println!("the partitions of {leaver} were taken over {idle:.1?} after its exit");
    ensure!(idle < SESSION_TIMEOUT / 2, "they waited for its session to expire");
    Ok(())
}

/// Goes back to the middle of the load, and afterwards to where the group was.
async fn replay(group: &Group<'_>, records: u64) -> Result<()> {
    let read: Vec<Record> = journal::records(&group.since(Mark::START)).copied().collect();
    let second = read[read.len() / 2].timestamp / 1000;
    let mut starts = group.ends(records);
    for record in read.iter().filter(|record| record.timestamp >= second * 1000) {
        let start = &mut starts[usize::try_from(record.partition)?];
        *start = record.offset.min(*start);
    }
    let mut manifest = group.manifest(2, &[]);
    let time = Timestamp::from_second(second)?.to_string();
    manifest["spec"]["offsetReset"] = json!({"id": "replay", "to": "Time", "time": time});

    let mark = group.mark();
    group.namespace.apply(manifest.clone()).await?;
    let reset = group.until_reset("replay", ResetPhase::Done).await?;
    assert_eq!(previous_offsets(&reset), group.ends(records));
    group.settled(mark, 2).await?;
    group.has_read(mark, &starts, records).await?;

    let mark = group.mark();
    apply_again(group, &manifest, &reset).await?;
    // A second replay would come before these, in every partition.
    let more = records + 2 * PARTITIONS as u64;
    group.client.produce(&group.topic, records..more).await?;
    group.has_read(mark, &group.ends(records), more).await?;

    let mark = group.mark();
    let offsets = reset.previous_offsets;
    let undo = json!({"id": "undo", "to": "Offsets", "time": null, "offsets": offsets});
    group.edit(json!({"offsetReset": undo})).await?;
    assert_eq!(
        previous_offsets(&group.until_reset("undo", ResetPhase::Done).await?),
        group.ends(more)
    );
    group.has_read(mark, &group.ends(records), more).await.map(drop)
}

/// First after the reset has been taken out of the spec, and then as a restored backup would.
async fn apply_again(group: &Group<'_>, manifest: &Value, done: &OffsetResetStatus) -> Result<()> {
    let (mark, pods) = (group.mark(), group.pod_uids().await?);
    group.edit(json!({"offsetReset": null})).await?;
    group.ready().await?;
    group.namespace.apply(manifest.clone()).await?;
    assert_eq!(group.ready().await?.offset_reset.as_ref(), Some(done));
    assert_eq!(group.pod_uids().await?, pods);

    group.namespace.remove::<ConsumerGroup>(&group.name).await?;
    group.namespace.apply(manifest.clone()).await?;
    group.settled(mark, 2).await?;
    assert_eq!(group.ready().await?.offset_reset.as_ref(), Some(done));
    Ok(())
}
