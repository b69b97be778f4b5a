//! A Kafka client inside the cluster: `klamm-load`, in a pod.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use klamm_e2e::report::{Cluster, Consumed, Partition, Produced, Settings};
use serde::de::DeserializeOwned;

use super::{Namespace, command::Command, eventually, manifest, running::RunningProducer};

const POD: &str = "client";

pub struct KafkaClient<'a> {
    namespace: &'a Namespace,
    bootstrap: String,
}

impl<'a> KafkaClient<'a> {
    /// A client of the `KafkaCluster` with the given name.
    pub async fn start(namespace: &'a Namespace, cluster: &str) -> Result<Self> {
        namespace.apply(manifest::idle_pod(POD)).await?;
        namespace.pod_ready(POD).await?;
        Ok(Self { namespace, bootstrap: format!("{cluster}-bootstrap:9092") })
    }

    /// The same client, but one that starts from the given broker and not from the Service.
    pub fn through(&self, host: &str) -> Self {
        Self { namespace: self.namespace, bootstrap: format!("{host}:9092") }
    }

    pub async fn node(&self) -> Result<String> {
        self.namespace.node_of(POD).await
    }

    /// The error that one write with `acks=all` gets, if any.
    pub async fn try_write(&self, topic: &str, partition: usize) -> Result<Option<String>> {
        last_report(self.command(&["try-write", topic, &partition.to_string()])).await
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let program = ["klamm-load", "--bootstrap-server", &self.bootstrap];
        self.namespace.kubectl(&["exec", "--stdin", POD, "--"]).args(&program).args(arguments)
    }

    pub(super) fn records_command(&self, verb: &str, topic: &str, numbers: &Range<u64>) -> Command {
        let (first, end) = (numbers.start.to_string(), numbers.end.to_string());
        self.command(&[verb, "--topic", topic, "--first", &first, "--end", &end])
    }

    pub async fn describe(&self) -> Result<Cluster> {
        let describe = async || last_report(self.command(&["describe"])).await;
        eventually("the brokers describe the cluster", describe).await
    }

    /// Waits until a topic has leaders, and all its replicas are in sync.
    pub async fn in_sync(&self, topic: &str) -> Result<Vec<Partition>> {
        eventually(&format!("every replica of {topic} is in sync"), async || {
            let mut cluster: Cluster = last_report(self.command(&["describe"])).await?;
            let partitions = cluster.topics.remove(topic).context("there is no such topic")?;
            let healthy = |partition: &Partition| {
                partition.in_sync.len() == partition.replicas.len()
                    && partition.in_sync.contains(&partition.leader)
            };
            ensure!(!partitions.is_empty() && partitions.iter().all(healthy), "{partitions:?}");
            Ok(partitions)
        })
        .await
    }

    pub async fn create_topic(&self, topic: &str, partitions: u32) -> Result<()> {
        last_report(self.command(&["create-topic", topic, &partitions.to_string()])).await
    }

    pub async fn settings(&self, topic: &str) -> Result<Settings> {
        last_report(self.command(&["settings", topic])).await
    }

    /// Waits until the settings of a topic include the given ones.
    pub async fn has_settings(&self, topic: &str, wanted: &[(&str, &str)]) -> Result<()> {
        eventually(&format!("{topic} has the settings {wanted:?}"), async || {
            let settings = self.settings(topic).await?;
            for &(name, value) in wanted {
                let found = settings.get(name);
                ensure!(found.is_some_and(|found| found == value), "{name} is {found:?}");
            }
            Ok(())
        })
        .await
    }

    /// The values that the brokers have for a setting, in the order of their ids.
    pub async fn broker_settings(&self, name: &str) -> Result<Vec<String>> {
        let mut values = Vec::new();
        for id in self.describe().await?.brokers.keys() {
            let command = self.command(&["broker-settings", &id.to_string()]);
            let value = last_report::<Settings>(command).await?.remove(name);
            values.push(value.with_context(|| format!("broker {id} has no {name}"))?);
        }
        Ok(values)
    }

    /// Replaces all of a topic's own settings with `NAME=VALUE` pairs.
    pub async fn replace_settings(&self, topic: &str, settings: &[&str]) -> Result<()> {
        last_report(self.command(&["replace-settings", topic]).args(settings)).await
    }

    pub async fn committed(&self, group: &str, topic: &str) -> Result<Vec<Option<i64>>> {
        last_report(self.command(&["committed", group, topic])).await
    }

    /// Writes numbered records with `acks=all`, and fails unless all are acknowledged.
    pub async fn produce(&self, topic: &str, numbers: Range<u64>) -> Result<()> {
        let produced: Produced =
            last_report(self.records_command("produce", topic, &numbers)).await?;
        ensure!(produced.acknowledged == numbers.end - numbers.start, "{produced:?}");
        Ok(())
    }

    /// Starts writing numbered records at a steady rate. Those from `hold_at` on wait for `finish`.
    pub fn start_producing(
        &self,
        topic: &str,
        numbers: Range<u64>,
        per_second: u32,
        hold_at: u64,
    ) -> Result<RunningProducer> {
        let pace = ["--rate", &per_second.to_string(), "--hold-at", &hold_at.to_string()];
        RunningProducer::start(self.records_command("produce", topic, &numbers).args(&pace))
    }

    /// Reads as a group, from its committed offsets, and commits. Fails unless exactly the given
    /// records come, each once and in order within its partition, and the topic ends with them.
    pub async fn consume(&self, group: &str, topic: &str, numbers: Range<u64>) -> Result<Consumed> {
        let command = self.records_command("consume", topic, &numbers).args(&["--group", group]);
        let consumed: Consumed = last_report(command).await?;
        let read: u64 = consumed.records_by_partition.iter().sum();
        ensure!(read == numbers.end - numbers.start, "{consumed:?}");
        let stored = u64::try_from(consumed.end_offsets.iter().sum::<i64>())?;
        ensure!(stored == numbers.end, "the topic holds {stored} records, not {}", numbers.end);
        Ok(consumed)
    }
}

async fn last_report<T: DeserializeOwned>(command: Command) -> Result<T> {
    let output = command.run().await?;
    Ok(serde_json::from_str(output.lines().last().context("klamm-load printed nothing")?)?)
}
