//! What 1,000 `Topic` resources cost: time, memory, and writes to the API server.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use klamm_crds::{
    KafkaCluster, Topic,
    condition::{self, READY},
};
use kube::{
    ResourceExt,
    api::PostParams,
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::harness::{
    Namespace, chart, chart_scenario,
    command::kubectl,
    manifest::{self, CLUSTER},
};

const TOPICS: usize = 1000;
const CREATED_AT_ONCE: usize = 8;
/// Takes in two checks for drift.
const QUIET_TIME: Duration = Duration::from_secs(65);

/// All that the operator may write, but for its Lease.
const WRITABLE: [&str; 10] = [
    "configmaps",
    "consumergroups",
    "events",
    "kafkaclusters",
    "persistentvolumeclaims",
    "poddisruptionbudgets",
    "pods",
    "services",
    "statefulsets",
    "topics",
];

/// The API server's count of requests to write, by verb and resource. It includes those that
/// failed or changed nothing, and those of other clients.
struct Writes(BTreeMap<String, u64>);

impl Writes {
    async fn so_far() -> Result<Self> {
        let mut counts = BTreeMap::new();
        for line in kubectl(&["get", "--raw", "/metrics"]).run().await?.lines() {
            let Some(sample) = line.strip_prefix("apiserver_request_total{") else { continue };
            let (labels, count) = sample.split_once("} ").context("a sample with no value")?;
            let label = |name: &str| {
                let mut values =
                    labels.split(',').filter_map(|it| it.strip_prefix(name)?.strip_prefix('='));
                values.next().unwrap_or_default().trim_matches('"')
            };
            let (verb, resource) = (label("verb"), label("resource"));
            if WRITABLE.contains(&resource) && !["GET", "LIST", "WATCH", "CONNECT"].contains(&verb)
            {
                *counts.entry(format!("{verb} {resource}")).or_default() += count.parse::<u64>()?;
            }
        }
        ensure!(!counts.is_empty(), "the API server's metrics count no write");
        Ok(Self(counts))
    }

    async fn since(&self) -> Result<BTreeMap<String, u64>> {
        let mut counts = Self::so_far().await?.0;
        counts.retain(|what, count| {
            *count -= self.0.get(what).unwrap_or(&0);
            *count > 0
        });
        Ok(counts)
    }
}

/// The most that the operator's process has ever had resident, in MiB.
async fn peak_memory() -> Result<f64> {
    let pod = chart::operator_pods().await?.pop().context("no operator runs")?;
    let read = ["exec", "--namespace", chart::NAMESPACE, &pod, "--", "cat", "/proc/1/status"];
    let status = kubectl(&read).run().await?;
    ensure!(status.starts_with("Name:\tklamm-operator"), "another process: {status}");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("no VmHWM")?.trim().parse::<f64>()? / 1024.0)
}

async fn create_topics(namespace: &Namespace) -> Result<()> {
    let create = async |number| {
        let spec = json!({"partitions": 1, "config": {"retention.ms": 86_400_000}});
        let topic = serde_json::from_value(manifest::topic(&format!("topic-{number}"), spec))?;
        namespace.api::<Topic>().create(&PostParams::default(), &topic).await?;
        Ok(())
    };
    stream::iter(0..TOPICS).map(create).buffer_unordered(CREATED_AT_ONCE).try_collect().await
}

async fn until_all_are_ready(namespace: &Namespace) -> Result<()> {
    let changes = watcher(namespace.api::<Topic>(), watcher::Config::default());
    let mut changes = pin!(changes.default_backoff().applied_objects());
    let mut ready = BTreeSet::new();
    while ready.len() < TOPICS {
        let Ok(topic) = changes.next().await.context("the watch ended")? else { continue };
        if topic.status.iter().any(|status| condition::is_true(&status.conditions, READY)) {
            ready.insert(topic.name_any());
        } else {
            ready.remove(&topic.name_any());
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_thousand_topics() -> Result<()> {
    chart_scenario("many-topics", async |namespace| {
        chart::install(&[]).await?;
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        println!("operator's peak memory with no topic: {:.1} MiB", peak_memory().await?);

        let (writes, start) = (Writes::so_far().await?, Instant::now());
        let creation = async { create_topics(namespace).await.map(|()| start.elapsed()) };
        let (created, ()) = tokio::try_join!(creation, until_all_are_ready(namespace))?;
        let ready = start.elapsed();
        println!("{TOPICS} topics of one partition and three copies, from the first request:");
        println!("  resources created after {created:.1?}, all ready after {ready:.1?}");
        // Events follow the status.
        sleep(Duration::from_secs(5)).await;
        println!("  writes, with the benchmark's POSTs of topics: {:?}", writes.since().await?);

        let writes = Writes::so_far().await?;
        sleep(QUIET_TIME).await;
        println!("  writes in {QUIET_TIME:?} of quiet: {:?}", writes.since().await?);
        println!("  operator's peak memory: {:.1} MiB", peak_memory().await?);

        chart::uninstall().await?;
        let writes = Writes::so_far().await?;
        chart::install(&[]).await?;
        sleep(QUIET_TIME / 2).await;
        let mut writes = writes.since().await?;
        // Starting the operator's own pod takes writes of the other kinds.
        writes.retain(|what, _| what.ends_with(" topics") || what.ends_with(" kafkaclusters"));
        println!("  a new operator's writes to resources: {writes:?}");
        println!("  its peak memory: {:.1} MiB", peak_memory().await?);
        Ok(())
    })
    .await
}
