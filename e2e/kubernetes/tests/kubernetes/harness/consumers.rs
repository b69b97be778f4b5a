//! A `ConsumerGroup` of each protocol, whose pods run `klamm-load app`, and their journals.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::try_join;
use k8s_openapi::api::{core::v1::Pod, events::v1::Event as KubernetesEvent};
use klamm_crds::{
    CONSUMER_GROUP_LABEL, ConsumerGroup, ConsumerGroupStatus, GroupProtocol, KafkaCluster,
    OffsetResetStatus, ResetPhase, Topic,
};
use klamm_e2e::{
    journal::{self, Assignment, Entry, Event},
    ledger,
};
use kube::{ResourceExt, api::ListParams};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::{
    KafkaClient, Namespace, eventually,
    load::start_writer,
    manifest::{self, CLUSTER},
    running::{Running, RunningProducer},
};

/// Longer than any wait of a test, so that none passes because a session has expired, and none
/// fails because a pod was slow to start. It is also the most that librdkafka takes by default.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(300);

/// A place in a journal.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Mark {
    pub const START: Self = Self(0);
}

/// Makes a cluster of three brokers that allows the long session timeout, and returns its client.
pub async fn cluster(namespace: &Namespace) -> Result<KafkaClient<'_>> {
    let config = json!({"group.consumer.max.session.timeout.ms": SESSION_TIMEOUT.as_secs() * 1000});
    namespace.apply(manifest::cluster(json!({"replicas": 3, "config": config}))).await?;
    let client = KafkaClient::start(namespace, CLUSTER).await?;
    namespace.ready::<KafkaCluster>(CLUSTER).await?;
    Ok(client)
}

pub struct Groups<'a>(Group<'a>, Group<'a>);

impl<'a> Groups<'a> {
    /// Makes each group's topics, but not its resource.
    pub async fn prepare(
        namespace: &'a Namespace,
        client: &'a KafkaClient<'a>,
        partitions: usize,
    ) -> Result<Self> {
        let group = |protocol| Group::prepare(namespace, client, protocol, partitions);
        let both = try_join(group(GroupProtocol::Classic), group(GroupProtocol::Consumer)).await?;
        Ok(Self(both.0, both.1))
    }

    /// Does the same with both, side by side.
    pub async fn each(&self, step: impl AsyncFn(&Group<'a>) -> Result<()>) -> Result<()> {
        let run = async |group: &Group<'a>| {
            step(group).await.with_context(|| format!("in the group {}", group.name))
        };
        try_join(run(&self.0), run(&self.1)).await.map(drop)
    }
}

pub struct Group<'a> {
    pub namespace: &'a Namespace,
    pub client: &'a KafkaClient<'a>,
    pub protocol: GroupProtocol,
    /// The protocol's name in Kafka.
    pub name: String,
    pub topic: String,
    partitions: usize,
    journal_topic: String,
    journal: Arc<Mutex<Vec<Entry>>>,
    _follower: JoinSet<()>,
}

impl<'a> Group<'a> {
    async fn prepare(
        namespace: &'a Namespace,
        client: &'a KafkaClient<'a>,
        protocol: GroupProtocol,
        partitions: usize,
    ) -> Result<Self> {
        let name = format!("{protocol:?}").to_lowercase();
        let (topic, journal_topic) = (format!("{name}-orders"), format!("{name}-journal"));
        for (topic, partitions) in [(&topic, partitions), (&journal_topic, 1)] {
            namespace.apply(manifest::topic(topic, json!({"partitions": partitions}))).await?;
            namespace.ready::<Topic>(topic).await?;
        }
        let (journal, mut _follower) = (Arc::<Mutex<Vec<Entry>>>::default(), JoinSet::new());
        let reader = Running::start("journal", client.command(&["journal", &journal_topic]))?;
        _follower.spawn(follow(reader, journal.clone()));
        Ok(Self {
            namespace,
            client,
            protocol,
            name,
            topic,
            partitions,
            journal_topic,
            journal,
            _follower,
        })
    }

    /// A pod of the application, with more flags for it.
    pub fn pod(&self, name: &str, flags: &[&str]) -> Value {
        let mut pod = manifest::idle_pod(name);
        let command = [&["klamm-load", "app", "--journal", &self.journal_topic], flags].concat();
        pod["spec"]["containers"][0]["command"] = json!(command);
        pod["spec"]["terminationGracePeriodSeconds"] = json!(120);
        pod
    }

    /// The resource, with a workload of such pods.
    pub fn manifest(&self, replicas: usize, flags: &[&str]) -> Value {
        let mut manifest = manifest::consumer_group(&self.name, &self.topic);
        manifest["spec"]["workload"] = json!({
            "replicas": replicas,
            "protocol": self.protocol,
            "sessionTimeout": format!("{}s", SESSION_TIMEOUT.as_secs()),
            "template": {"spec": self.pod("app", flags)["spec"]},
        });
        manifest
    }

    pub async fn edit(&self, spec: Value) -> Result<()> {
        self.namespace.edit::<ConsumerGroup>(&self.name, spec).await
    }

    /// Merges fields into the spec of the workload's pods.
    pub async fn edit_pods(&self, spec: Value) -> Result<()> {
        self.edit(json!({"workload": {"template": {"spec": spec}}})).await
    }

    pub async fn ready(&self) -> Result<ConsumerGroupStatus> {
        self.namespace.ready::<ConsumerGroup>(&self.name).await?.status.context("no status")
    }

    pub async fn not_ready(&self, reason: &str) -> Result<String> {
        self.namespace.not_ready::<ConsumerGroup>(&self.name, reason).await
    }

    /// As [`eventually`], and says which group it is about.
    pub async fn until<T>(&self, what: &str, check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        eventually(&format!("{}: {what}", self.name), check).await
    }

    pub async fn status(&self) -> Result<ConsumerGroupStatus> {
        self.namespace.api::<ConsumerGroup>().get(&self.name).await?.status.context("no status")
    }

    pub async fn until_reset(&self, id: &str, phase: ResetPhase) -> Result<OffsetResetStatus> {
        self.until(&format!("the reset {id} is {phase:?}"), async || {
            let reset = self.status().await?.offset_reset.context("the status has none")?;
            ensure!(reset.id == id && reset.phase == phase, "{reset:?}");
            Ok(reset)
        })
        .await
    }

    /// Waits for a warning event about the resource, and returns its note.
    pub async fn warning(&self, reason: &str) -> Result<String> {
        let fields = format!("regarding.name={},type=Warning,reason={reason}", self.name);
        self.until(&format!("an event warns of {reason}"), async || {
            let events = self.namespace.api::<KubernetesEvent>();
            let events = events.list(&ListParams::default().fields(&fields)).await?;
            events.into_iter().find_map(|event| event.note).context("there is none")
        })
        .await
    }

    pub fn pod_name(&self, ordinal: usize) -> String {
        format!("{}-{ordinal}", self.name)
    }

    pub async fn pods(&self) -> Result<Vec<Pod>> {
        let selector = format!("{CONSUMER_GROUP_LABEL}={}", self.name);
        Ok(self.namespace.api::<Pod>().list(&ListParams::default().labels(&selector)).await?.items)
    }

    pub async fn pod_uids(&self) -> Result<BTreeSet<String>> {
        Ok(self.pods().await?.iter().filter_map(ResourceExt::uid).collect())
    }

    pub fn mark(&self) -> Mark {
        Mark(self.journal.lock().len())
    }

    pub fn since(&self, mark: Mark) -> Vec<Entry> {
        self.journal.lock()[mark.0..].to_vec()
    }

    /// Waits until this many consumers, all started since the mark, have shared out the partitions.
    pub async fn settled(&self, mark: Mark, pods: usize) -> Result<Assignment> {
        let check = async || Assignment::of(&self.journal.lock()[mark.0..], pods, self.partitions);
        self.until(&format!("{pods} consumers share the partitions"), check).await
    }

    /// Writes to the empty topic at a steady rate, until `finish`.
    pub async fn start_load(&self) -> Result<RunningProducer> {
        start_writer(self.client, &self.topic, 0, &["--rate", "100"]).await
    }

    /// Where each partition ends once the topic has this many records.
    pub fn ends(&self, records: u64) -> Vec<i64> {
        let mut ends = vec![0; self.partitions];
        for number in 0..records {
            let partition = ledger::partition_of(number, self.partitions as u64);
            ends[usize::try_from(partition).expect("it is an index")] += 1;
        }
        ends
    }

    /// Waits until the group has read, since the mark, everything from `starts` to the end of a
    /// topic of this many records and nothing else, and has committed that. Returns the repeats.
    pub async fn has_read(&self, mark: Mark, starts: &[i64], records: u64) -> Result<usize> {
        let ends = self.ends(records);
        let check = async || journal::check_reads(&self.journal.lock()[mark.0..], starts, &ends);
        let repeats =
            self.until(&format!("it has read from {starts:?} to {ends:?}"), check).await?;
        self.until("it has committed that", async || {
            let committed = self.committed().await?;
            ensure!(committed.as_ref() == Some(&ends), "its offsets are {committed:?}");
            Ok(repeats)
        })
        .await
    }

    /// Ends the load, and fails if the group has skipped a record. Returns how many there are.
    pub async fn finish_load(&self, load: RunningProducer) -> Result<u64> {
        let records = load.finish().await?.acknowledged;
        let repeats = self.has_read(Mark::START, &self.ends(0), records).await?;
        println!("{}: of {records} records, none was skipped and {repeats} repeated", self.name);
        Ok(records)
    }

    /// The group's offsets, if it has one in every partition.
    pub async fn committed(&self) -> Result<Option<Vec<i64>>> {
        Ok(self.client.committed(&self.name, &self.topic).await?.into_iter().collect())
    }
}

/// The offsets from before a reset, by partition.
pub fn previous_offsets(reset: &OffsetResetStatus) -> Vec<i64> {
    let mut offsets = reset.previous_offsets.clone();
    offsets.sort_by_key(|offset| offset.partition);
    offsets.into_iter().map(|it| it.offset).collect()
}

async fn follow(mut reader: Running, journal: Arc<Mutex<Vec<Entry>>>) {
    loop {
        match reader.report::<Entry>().await {
            Ok(entry) => {
                if !matches!(entry.event, Event::Read(_)) {
                    println!("{} {}: {:?}", entry.millis, entry.pod, entry.event);
                }
                journal.lock().push(entry);
            }
            Err(error) => return println!("{error:#}"),
        }
    }
}
