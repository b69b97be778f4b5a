//! Under load, brokers get empty disks: for a deleted claim, by annotation, and off a dead node.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use klamm_crds::{KafkaCluster, REPLACE_ANNOTATION, RESTART_ANNOTATION, Topic};
use kube::ResourceExt;
use serde_json::json;

use crate::harness::{
    Fault, KafkaClient, Namespace, Restarts, WatchedLoad, budget, chart,
    manifest::{self, CLUSTER},
    node_fault_scenario, status,
};

type Claim = PersistentVolumeClaim;

async fn replace(namespace: &Namespace, broker: &str, value: &str) -> Result<()> {
    namespace.annotate::<Claim>(&format!("data-{broker}"), REPLACE_ANNOTATION, Some(value)).await
}

/// Which of the brokers have another claim than before.
async fn replaced(namespace: &Namespace, before: &[Option<String>]) -> Result<Vec<bool>> {
    let now = namespace.uids::<Claim>().await?;
    Ok(now.iter().zip(before).map(|(now, before)| now != before).collect())
}

#[tokio::test]
async fn every_disk_is_replaced_in_turn() -> Result<()> {
    node_fault_scenario("replaced", async |namespace, _| {
        let client = WatchedLoad::prepare(namespace, json!({"replicas": 3})).await?;
        let load = WatchedLoad::start(&client, 60_000).await?;
        let restarts = Restarts::watch(namespace).await?;
        let (brokers, claims) = (namespace.brokers().await?, namespace.uids::<Claim>().await?);

        a_slow_refill_holds_a_restart_up(namespace, &load, &restarts, &brokers).await?;
        assert_eq!(replaced(namespace, &claims).await?, [true, false, false]);

        for broker in &brokers[1..] {
            replace(namespace, broker, "true").await?;
        }
        let roll = restarts.until_rest(2).await?;
        roll.assert_one_at_a_time();
        assert_eq!(replaced(namespace, &claims).await?, [true; 3]);

        an_only_copy_is_given_up_only_when_asked(namespace, &client, &restarts).await?;
        load.finish().await.map(drop)
    })
    .await
}

/// A throttle far below the rate of writes keeps the new disk behind, however slow the machine is.
async fn a_slow_refill_holds_a_restart_up(
    namespace: &Namespace,
    load: &WatchedLoad<'_>,
    restarts: &Restarts<'_>,
    brokers: &[String],
) -> Result<()> {
    let (emptied, waiting) = (&brokers[0], &brokers[1]);
    namespace.throttle("4Ki").await?;
    namespace.kubectl(&["delete", "pvc", &format!("data-{emptied}"), "--wait=false"]).run().await?;
    namespace.not_ready::<KafkaCluster>(CLUSTER, "Refilling").await?;
    budget::until_closed(namespace).await?;

    namespace.annotate::<Pod>(waiting, RESTART_ANNOTATION, Some("now")).await?;
    status::held_up(namespace, waiting, WatchedLoad::TOPIC).await?;
    load.goes_on_for(10).await?;
    namespace.not_ready::<KafkaCluster>(CLUSTER, "Refilling").await?;
    assert!(!restarts.so_far().contains(waiting));

    namespace.throttle("50Mi").await?;
    let roll = restarts.until_rest(2).await?;
    roll.assert_one_at_a_time();
    assert_eq!(roll.stopped.last(), Some(waiting));
    Ok(())
}

async fn an_only_copy_is_given_up_only_when_asked(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
    restarts: &Restarts<'_>,
) -> Result<()> {
    const ONCE: &str = "once";
    namespace
        .apply(manifest::topic(ONCE, json!({"partitions": 1, "replicationFactor": 1})))
        .await?;
    namespace.ready::<Topic>(ONCE).await?;
    client.produce(ONCE, 0..100).await?;
    let holder = format!("-{}", client.in_sync(ONCE).await?[0].leader);
    let holder = namespace.brokers().await?.into_iter().find(|pod| pod.ends_with(&holder));
    let (holder, claims) = (holder.context("no such pod")?, namespace.uids::<Claim>().await?);

    replace(namespace, &holder, "true").await?;
    namespace.until_told::<KafkaCluster>(CLUSTER, "discard-data").await?;
    client.consume("first", ONCE, 0..100).await?;
    status::after_a_pass(namespace).await?;
    assert_eq!((restarts.so_far(), namespace.uids::<Claim>().await?), (vec![], claims));

    replace(namespace, &holder, "discard-data").await?;
    restarts.until_rest(1).await?.assert_one_at_a_time();
    status::event(namespace, "Warning", "DataDiscarded", ONCE).await?;
    client.in_sync(ONCE).await?;
    // It starts again at offset 0.
    client.produce(ONCE, 0..10).await?;
    client.consume("second", ONCE, 0..10).await.map(drop)
}

#[tokio::test]
async fn a_broker_leaves_its_dead_node_only_when_asked() -> Result<()> {
    node_fault_scenario("dead-node", async |namespace, faults| {
        // All nodes are then one zone, so the broker has somewhere to go.
        let rack = json!({"topologyKey": "kubernetes.io/os"});
        let soon = json!({
            "key": "node.kubernetes.io/unreachable",
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": 1,
        });
        let spec = json!({"replicas": 3, "rack": rack, "pod": {"tolerations": [soon]}});
        let client = WatchedLoad::prepare(namespace, spec).await?;
        let load = WatchedLoad::start(&client, 6_000).await?;
        let restarts = Restarts::watch(namespace).await?;
        let (victim, node) = broker_alone_on_its_node(namespace, &client).await?;
        let (name, claims) = (victim.name_any(), namespace.uids::<Claim>().await?);

        faults.inflict(&node, Fault::Killed).await?;
        restarts.until_stops(1).await?;
        namespace.not_ready::<KafkaCluster>(CLUSTER, "PodTerminating").await?;
        // Longer than the pod's grace period.
        load.goes_on_for(35).await?;
        status::after_a_pass(namespace).await?;
        assert_eq!(namespace.api::<Pod>().get(&name).await?.uid(), victim.uid());

        replace(namespace, &name, "true").await?;
        restarts.until_rest(1).await?.assert_one_at_a_time();
        assert_ne!(namespace.node_of(&name).await?, node);
        let is_victim = namespace.brokers().await?.into_iter().map(|broker| broker == name);
        assert_eq!(replaced(namespace, &claims).await?, Vec::from_iter(is_victim));
        client.in_sync(WatchedLoad::TOPIC).await?;

        // The old disk is back, and must disturb nothing.
        faults.heal().await?;
        load.goes_on_for(5).await?;
        assert_eq!(restarts.until_rest(0).await?.stopped, [""; 0]);
        load.finish().await.map(drop)
    })
    .await
}

/// A broker and its node, which has neither the client nor the operator. Brokers of one zone must
/// have spread over its nodes.
async fn broker_alone_on_its_node(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
) -> Result<(Pod, String)> {
    let node_of = |pod: &Pod| pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
    let brokers = namespace.of_the_cluster::<Pod>().await?;
    let mut nodes: Vec<_> = brokers.iter().map(node_of).collect();
    nodes.sort();
    ensure!(nodes.windows(2).all(|pair| pair[0] != pair[1]), "brokers share a node: {nodes:?}");

    let operator = chart::operator_pod(&namespace.client).await?;
    let taken = [Some(client.node().await?), node_of(&operator)];
    let victim = brokers.into_iter().find(|pod| !taken.contains(&node_of(pod)));
    let victim = victim.context("every broker has a neighbour")?;
    let node = node_of(&victim).context("the pod has no node")?;
    Ok((victim, node))
}
