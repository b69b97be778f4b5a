//! Under load, nodes are drained in turn and two at once, and evictions race with a roll.
//!
//! A broker's volume binds it to its node, so it returns only once that is uncordoned.

use std::pin::pin;

use anyhow::{Context, Result, bail, ensure};
use futures::future::{Either, select};
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::KafkaCluster;
use kube::ResourceExt;
use serde_json::json;

use crate::harness::{
    Fault, Namespace, NodeFaults, Restarts, WatchedLoad, budget,
    command::kubectl,
    eventually,
    manifest::{CLIENT_LABEL, CLUSTER},
    node_fault_scenario,
};

/// Evicts every pod but the load's, and so the operator too. Returns what kubectl complained of.
async fn drain(faults: &NodeFaults, node: &str) -> Result<String> {
    faults.inflict(node, Fault::Cordoned).await?;
    let spare_the_load = format!("--pod-selector=!{CLIENT_LABEL}");
    let flags = ["--ignore-daemonsets", "--delete-emptydir-data", "--timeout=4m", &spare_the_load];
    let output = kubectl(&["drain", node]).args(&flags).spawn()?.wait_with_output().await?;
    let complaints = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "draining {node}: {complaints}");
    Ok(complaints)
}

#[tokio::test]
async fn no_eviction_takes_a_second_broker_down() -> Result<()> {
    node_fault_scenario("drained", async |namespace, faults| {
        let client = WatchedLoad::prepare(namespace, json!({"replicas": 3})).await?;
        let load = WatchedLoad::start(&client, 0).await?;
        let restarts = Restarts::watch(namespace).await?;

        // As a tool that upgrades nodes would, this leaves all waiting to the budget.
        let brokers = namespace.brokers().await?;
        let mut nodes = Vec::new();
        for broker in &brokers {
            nodes.push(namespace.node_of(broker).await?);
        }
        for node in &nodes {
            drain(faults, node).await?;
            load.goes_on_for(2).await?;
            faults.heal().await?;
        }
        let roll = restarts.until_rest(3).await?;
        roll.assert_one_at_a_time();
        assert_eq!(roll.stopped, brokers);

        two_drains_take_turns(namespace, faults, &load, &restarts, [&nodes[0], &nodes[1]]).await?;
        evictions_race_with_a_roll(namespace, &restarts).await?;
        load.finish().await.map(drop)
    })
    .await
}

async fn two_drains_take_turns(
    namespace: &Namespace,
    faults: &NodeFaults,
    load: &WatchedLoad<'_>,
    restarts: &Restarts<'_>,
    nodes: [&str; 2],
) -> Result<()> {
    let drain = async |node| drain(faults, node).await.map(|complaints| (node, complaints));
    let (one, other) = (pin!(drain(nodes[0])), pin!(drain(nodes[1])));
    let (first, second) = select(one, other).await.into_inner();
    let (first, _) = first?;

    // kubectl asks again every five seconds.
    let held = pin!(async {
        budget::until_closed(namespace).await?;
        load.goes_on_for(12).await
    });
    let Either::Left((held, second)) = select(held, second).await else {
        bail!("the second drain ended while {first} was still cordoned");
    };
    held?;
    assert_eq!(restarts.so_far().len(), 1);

    kubectl(&["uncordon", first]).run().await?;
    let (_, complaints) = second.await?;
    assert!(complaints.contains(budget::REFUSAL), "{complaints}");
    faults.heal().await?;
    let roll = restarts.until_rest(2).await?;
    roll.assert_one_at_a_time();
    roll.assert_each_once(&namespace.brokers().await?[..2]);
    Ok(())
}

/// The first evictions come before the operator has seen the edit, so one of them may pass.
async fn evictions_race_with_a_roll(namespace: &Namespace, restarts: &Restarts<'_>) -> Result<()> {
    let old = namespace.of_the_cluster::<Pod>().await?;
    let edit = json!({"resources": {"requests": {"cpu": "50m", "memory": "200Mi"}}});
    namespace.edit::<KafkaCluster>(CLUSTER, edit).await?;
    let mut refusals = 0;
    eventually("every old pod has stopped", async || {
        let stopped = restarts.so_far();
        let left: Vec<_> = old.iter().filter(|pod| !stopped.contains(&pod.name_any())).collect();
        for pod in &left {
            refusals += u32::from(budget::refuses_to_evict(namespace, pod).await?);
        }
        ensure!(left.is_empty(), "only {stopped:?} have");
        Ok(())
    })
    .await?;
    assert!(refusals > 0);
    restarts.until_rest(3).await?.assert_one_at_a_time();
    for pod in namespace.of_the_cluster::<Pod>().await? {
        let resources = json!(pod.spec.context("no spec")?.containers[0].resources);
        assert_eq!(resources["requests"]["memory"], "200Mi");
    }
    Ok(())
}
