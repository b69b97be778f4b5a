//! Mistakes in a `ConsumerGroup` and in its application are reported, and heal.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::{ConsumerGroup, GroupProtocol};
use klamm_e2e::journal;
use kube::{ResourceExt, api::ListParams};
use serde_json::{Value, json};

use crate::harness::{
    consumers::{self, Group, Groups, Mark, SESSION_TIMEOUT},
    scenario,
};

const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";

#[tokio::test]
async fn mistakes_are_named_and_corrected() -> Result<()> {
    scenario("consumer-mistakes", async |namespace| {
        let client = consumers::cluster(namespace).await?;
        let all = async |group: &Group<'_>| {
            missing_topic(group).await?;
            not_static(group).await?;
            bad_templates(group).await?;
            scale_subresource(group).await?;
            settings(group).await
        };
        Groups::prepare(namespace, &client, 2).await?.each(all).await
    })
    .await
}

async fn missing_topic(group: &Group<'_>) -> Result<()> {
    let mut manifest = group.manifest(0, &[]);
    manifest["spec"]["topics"] = json!(["misspelt"]);
    group.namespace.apply(manifest).await?;
    let message = group.not_ready("TopicNotFound").await?;
    assert!(message.contains("misspelt"), "{message}");
    Ok(())
}

/// The corrected application also has a variable of its own, which must win.
async fn not_static(group: &Group<'_>) -> Result<()> {
    group.namespace.apply(group.manifest(2, &["--set=group.instance.id="])).await?;
    group.settled(Mark::START, 2).await?;
    let note = group.warning("NotStatic").await?;
    assert!(note.contains("group.instance.id"), "{note}");

    let (mark, mut manifest) = (group.mark(), group.manifest(2, &[]));
    let container = &mut manifest["spec"]["workload"]["template"]["spec"]["containers"][0];
    container["env"] = json!([{"name": "KAFKA_CLIENT_RACK", "value": "own"}]);
    group.namespace.apply(manifest).await?;
    group.settled(mark, 2).await?;
    for member in journal::members(&group.since(mark)).values() {
        assert_eq!(member.settings["client.rack"], "own");
    }
    group.ready().await.map(drop)
}

/// The pods that run are left alone.
async fn bad_templates(group: &Group<'_>) -> Result<()> {
    let pods = group.pod_uids().await?;
    for (field, value, cause) in [
        ("nodeSelektor", json!({"a": "b"}), "nodeSelektor"),
        ("dnsPolicy", json!("Sometimes"), "dnsPolicy"),
        ("tolerations", json!("all"), "tolerations"),
        ("hostPID", json!(true), "PodSecurity"),
    ] {
        group.edit_pods(json!({field: value})).await?;
        let message = group.not_ready("InvalidTemplate").await?;
        assert!(message.contains(cause), "{message}");
        group.edit_pods(json!({field: null})).await?;
    }
    group.ready().await?;
    assert_eq!(group.pod_uids().await?, pods);
    Ok(())
}

/// It has what a HorizontalPodAutoscaler reads.
async fn scale_subresource(group: &Group<'_>) -> Result<()> {
    let scale = group.namespace.api::<ConsumerGroup>().get_scale(&group.name).await?;
    let status = scale.status.context("no status")?;
    assert_eq!((scale.spec.and_then(|spec| spec.replicas), status.replicas), (Some(2), 2));
    let selector = ListParams::default().labels(&status.selector.context("no selector")?);
    let pods = group.namespace.api::<Pod>().list(&selector).await?;
    let pods: BTreeSet<_> = pods.iter().map(ResourceExt::name_any).collect();
    assert_eq!(pods, [group.pod_name(0), group.pod_name(1)].into());

    // Whoever leaves the count to one leaves it out of the manifest.
    group.edit(json!({"workload": {"replicas": null}})).await?;
    let scale = group.namespace.api::<ConsumerGroup>().get_scale(&group.name).await?;
    assert_eq!(scale.spec.and_then(|spec| spec.replicas), Some(1));
    Ok(())
}

async fn settings(group: &Group<'_>) -> Result<()> {
    let broker = group.namespace.brokers().await?.remove(0);
    let until_set = async |name: &str, value: Option<&str>| {
        let check = async || {
            let describe = ["configs", "describe", "--group", &group.name, "--output=json"];
            let all: Value =
                serde_json::from_str(&group.namespace.klamm(&broker, &describe).await?)?;
            ensure!(all[name]["value"].as_str() == value, "{all}");
            Ok(())
        };
        group.until(&format!("{name} is {value:?}"), check).await
    };

    group.edit(json!({"config": {"consumer.hartbeat.ms": 6000}})).await?;
    let message = group.not_ready("InvalidConfig").await?;
    assert!(message.contains("consumer.hartbeat.ms"), "{message}");
    group.edit(json!({"config": {"consumer.hartbeat.ms": null, HEARTBEAT: 6000}})).await?;
    until_set(HEARTBEAT, Some("6000")).await?;

    let drift = ["configs", "set", "--group", &group.name, &format!("{HEARTBEAT}=7000")];
    group.namespace.klamm(&broker, &drift).await?;
    until_set(HEARTBEAT, Some("6000")).await?;
    group.edit(json!({"config": null})).await?;
    until_set(HEARTBEAT, None).await?;

    if group.protocol == GroupProtocol::Consumer {
        let timeout = SESSION_TIMEOUT.as_millis().to_string();
        until_set("consumer.session.timeout.ms", Some(&timeout)).await?;
        group.edit(json!({"workload": {"sessionTimeout": "1h"}})).await?;
        let message = group.not_ready("InvalidConfig").await?;
        assert!(message.contains("session.timeout.ms"), "{message}");
    }
    Ok(())
}
