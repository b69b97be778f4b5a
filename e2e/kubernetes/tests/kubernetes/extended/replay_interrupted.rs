//! The operator gets SIGKILL twice in the middle of a replay, which still runs exactly once.

use anyhow::{Result, ensure};
use klamm_crds::ResetPhase;
use klamm_e2e::journal;
use serde_json::json;

use crate::harness::{
    Killer, chart,
    consumers::{self, Group, Groups, Mark, previous_offsets},
    node_fault_scenario,
};

const RECORDS: u64 = 600;
/// A pod does not stop while it has this file.
const HOLD: &str = "/dev/shm/hold";

#[tokio::test]
async fn the_next_operator_finishes_a_replay_and_does_not_repeat_it() -> Result<()> {
    node_fault_scenario("replay-killed", async |namespace, _| {
        let client = consumers::cluster(namespace).await?;
        let groups = Groups::prepare(namespace, &client, 6).await?;
        let operator = chart::operator_pod(&namespace.client).await?;

        let killer = Killer::stand_by(namespace, &operator).await?;
        groups.each(begin_and_hold_up).await?;
        killer.kill().await?;
        killer.confirm().await?;

        // This one comes about when the offsets are moved.
        let killer = Killer::stand_by(namespace, &operator).await?;
        groups.each(release).await?;
        killer.kill().await?;
        killer.confirm().await?;

        groups.each(has_replayed_once).await
    })
    .await
}

async fn begin_and_hold_up(group: &Group<'_>) -> Result<()> {
    let mut manifest = group.manifest(2, &[]);
    let pod = &mut manifest["spec"]["workload"]["template"]["spec"];
    let wait = ["sh", "-c", &format!("while [ -e {HOLD} ]; do sleep 0.2; done")];
    pod["containers"][0]["lifecycle"] = json!({"preStop": {"exec": {"command": wait}}});
    pod["terminationGracePeriodSeconds"] = json!(200);
    group.namespace.apply(manifest).await?;
    group.settled(Mark::START, 2).await?;
    group.client.produce(&group.topic, 0..RECORDS).await?;
    group.has_read(Mark::START, &group.ends(0), RECORDS).await?;

    group.namespace.kubectl(&["exec", &group.pod_name(0), "--", "touch", HOLD]).run().await?;
    group.edit(json!({"offsetReset": {"id": "replay", "to": "Earliest"}})).await?;
    group.until_reset("replay", ResetPhase::Stopping).await?;
    let check = async || {
        let members = journal::members(&group.since(Mark::START));
        ensure!(members.len() == 1, "{members:?}");
        Ok(())
    };
    group.until("the other consumer has stopped", check).await
}

async fn release(group: &Group<'_>) -> Result<()> {
    // Nothing may move under a consumer that still runs.
    assert_eq!(group.committed().await?, Some(group.ends(RECORDS)));
    let pods = group.pod_uids().await?;
    // The container may end before `rm` has reported.
    _ = group.namespace.kubectl(&["exec", &group.pod_name(0), "--", "rm", HOLD]).run().await;
    let are_gone = async || {
        ensure!(group.pod_uids().await?.is_disjoint(&pods), "one is left");
        Ok(())
    };
    group.until("the old pods are gone", are_gone).await
}

async fn has_replayed_once(group: &Group<'_>) -> Result<()> {
    let reset = group.until_reset("replay", ResetPhase::Done).await?;
    assert_eq!(previous_offsets(&reset), group.ends(RECORDS));
    group.ready().await?;
    // The replay comes before these, in every partition.
    let more = RECORDS + 6;
    group.client.produce(&group.topic, RECORDS..more).await?;
    let repeats = group.has_read(Mark::START, &group.ends(0), more).await?;
    assert_eq!(repeats as u64, RECORDS);

    // Their long grace period would hold up the namespace's deletion.
    group.edit(json!({"workload": {"replicas": 0}})).await?;
    let are_gone = async || {
        ensure!(group.pod_uids().await?.is_empty(), "one is left");
        Ok(())
    };
    group.until("its pods are gone", are_gone).await
}
