//! The Java admin client. See `clients/java/AdminDriver.java` for the commands.

use klamm_local_tests::{Cluster, eventually, eventually_eq};
use klamm_wire::batch::Compression;

use super::driver::Client;
use super::installed::{Run, java};
use crate::raw::{Partition, batch, batch_at, now_ms};

struct JavaAdmin {
    run: Run,
    answered: usize,
}

impl JavaAdmin {
    async fn start(cluster: &Cluster) -> Self {
        let program = java("AdminDriver").await.arg(cluster.bootstrap()).interactive();
        Self { run: Run::start("admin", program), answered: 0 }
    }

    async fn ask(&mut self, command: &str) -> String {
        self.run.process.write_line(command);
        let answer = eventually(command, async || {
            assert_eq!(self.run.process.status(), None, "the admin client has ended");
            self.run.lines().into_iter().nth(self.answered)
        });
        let answer = answer.await;
        self.answered += 1;
        answer
    }

    async fn check(&mut self, command: &str, expected: &str) {
        assert_eq!(self.ask(command).await, expected, "{command}");
    }

    /// For a question that may go to a broker which has yet to hear of a change.
    async fn soon(&mut self, command: &str, expected: &str) {
        eventually_eq(command, expected.to_owned(), async || self.ask(command).await).await;
    }

    async fn lists(&mut self, command: &str, entry: &str) -> bool {
        self.ask(command).await.split(' ').any(|listed| listed == entry)
    }
}

#[tokio::test]
async fn topics_are_created_described_grown_and_deleted() {
    let cluster = Cluster::shared().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    let healthy = |count| {
        let partitions = (0..count).map(|index| format!("{index}:replicas=3,isr=3,led=true"));
        partitions.collect::<Vec<_>>().join(" ")
    };

    admin.check("create-topic admin-topic 2 -1", "2x3").await;
    admin.soon("describe-topic admin-topic", &healthy(2)).await;
    eventually("a listing", async || admin.lists("list-topics", "admin-topic").await).await;
    admin.check("create-topic admin-topic 2 3", "TopicExistsException").await;
    admin.check("create-topic admin-wide 1 4", "InvalidReplicationFactorException").await;
    admin.check("create-topic admin/slash 1 1", "InvalidTopicException").await;
    admin
        .check("create-topic admin-odd 1 1 retention.mss=1", "InvalidConfigurationException")
        .await;

    admin.check("grow-topic admin-topic 4", "ok").await;
    admin.soon("describe-topic admin-topic", &healthy(4)).await;
    admin.check("grow-topic admin-topic 3", "InvalidPartitionsException").await;

    admin.check("delete-topic admin-topic", "ok").await;
    admin.soon("describe-topic admin-topic", "UnknownTopicOrPartitionException").await;
    admin.check("delete-topic admin-topic", "UnknownTopicOrPartitionException").await;
}

#[tokio::test]
async fn a_setting_shows_each_layer_that_it_comes_through() {
    let cluster = Cluster::builder(1).steady().set("message.max.bytes", 1000).start().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    admin.check("create-topic layered 1 1", "1x1").await;
    let describe = "describe-config TOPIC:layered max.message.bytes";
    let mut synonyms = "STATIC_BROKER_CONFIG:message.max.bytes=1000 \
                        DEFAULT_CONFIG:message.max.bytes=1048588"
        .to_owned();
    let mut described = vec![format!("1000 INT dynamic STATIC_BROKER_CONFIG [{synonyms}]")];
    admin.check(describe, &described[0]).await;

    let layers = [
        ("BROKER:", "message.max.bytes", 2000, "DYNAMIC_DEFAULT_BROKER_CONFIG"),
        ("BROKER:1", "message.max.bytes", 3000, "DYNAMIC_BROKER_CONFIG"),
        ("TOPIC:layered", "max.message.bytes", 4000, "DYNAMIC_TOPIC_CONFIG"),
    ];
    for (resource, name, value, source) in layers {
        admin.check(&format!("alter-config {resource} SET {name} {value}"), "ok").await;
        synonyms = format!("{source}:{name}={value} {synonyms}");
        described.push(format!("{value} INT dynamic {source} [{synonyms}]"));
        admin.soon(describe, described.last().unwrap()).await;
    }
    admin.check("describe-config BROKER:1 message.max.bytes", &described[2]).await;
    for ((resource, name, ..), beneath) in layers.into_iter().zip(&described).rev() {
        admin.check(&format!("alter-config {resource} DELETE {name}"), "ok").await;
        admin.soon(describe, beneath).await;
    }

    let rack = "zone-a STRING read-only STATIC_BROKER_CONFIG \
                [STATIC_BROKER_CONFIG:broker.rack=zone-a]";
    admin.check("describe-config BROKER:1 broker.rack", rack).await;
    admin.check("alter-config BROKER:1 SET broker.rack b", "InvalidRequestException").await;
    let change = "alter-config TOPIC:layered";
    admin.check(&format!("{change} SET retention.ms soon"), "InvalidConfigurationException").await;
    admin.check(&format!("{change} APPEND cleanup.policy compact"), "ok").await;
    let policy = admin.ask("describe-config TOPIC:layered cleanup.policy").await;
    assert!(policy.starts_with("delete,compact LIST dynamic DYNAMIC_TOPIC_CONFIG"), "{policy}");
}

#[tokio::test]
async fn the_cluster_and_its_quorum_are_described() {
    let cluster = Cluster::shared().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    let id = cluster.admin().describe_cluster().await.unwrap().cluster_id;
    let nodes = cluster.nodes().iter();
    let nodes: Vec<_> =
        nodes.map(|it| format!("{}@{}/{}", it.id(), it.address(), it.rack())).collect();
    let expected = format!("{id} controller-is-listed=true {}", nodes.join(" "));
    admin.check("describe-cluster", &expected).await;

    eventually("the active controller to be named as the leader", async || {
        let described = admin.ask("describe-quorum").await;
        for node in cluster.nodes() {
            let id = node.id();
            if described == format!("leader={id} has-committed=true voters=[1 2 3] observers=[]")
                && node.gauge("klamm_active_controller").await == Some(1)
            {
                return Ok(());
            }
        }
        Err(described)
    })
    .await;
}

#[tokio::test]
async fn offsets_are_listed_by_place_and_by_time() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "admin-offsets", &[]).await;
    let at = now_ms() - 1000;
    partition.append(batch_at(Compression::Zstd, &[at, at + 10, at + 90, at + 20])).await;
    partition.append(batch_at(Compression::None, &[at + 30])).await;

    let mut admin = JavaAdmin::start(&cluster).await;
    for (query, offset, timestamp) in [
        ("earliest".to_owned(), 0, -1),
        ("earliest-local".to_owned(), 0, -1),
        ("latest".to_owned(), 5, -1),
        ("max-timestamp".to_owned(), 2, at + 90),
        ((at + 1).to_string(), 1, at + 10),
        ((at + 91).to_string(), -1, -1),
    ] {
        let command = format!("list-offset admin-offsets {query}");
        admin.check(&command, &format!("{offset} {timestamp}")).await;
    }
}

#[tokio::test]
async fn groups_are_listed_described_and_deleted_once_empty() {
    let (cluster, name) = (Cluster::shared().await, "admin-group");
    let mut partition = Partition::create(&cluster, name, &[]).await;
    let member = Client::Java.on(&cluster, name).set("client.id", "reader").join(name, 2).await;
    let mut admin = JavaAdmin::start(&cluster).await;

    let stable = "Stable assignor=range [reader/127.0.0.1:admin-group-0]";
    admin.soon("describe-group admin-group", stable).await;
    let listed = "admin-group:Classic:consumer:Stable";
    eventually("a listing", async || admin.lists("list-groups", listed).await).await;
    admin.check("delete-group admin-group", "GroupNotEmptyException").await;

    partition.append(batch(&["a", "b"])).await;
    member.records().await;
    admin.soon("describe-group admin-group", "Empty assignor= []").await;
    admin.check("group-offsets admin-group", "admin-group-0=2").await;
    let listed = "admin-group:Classic:consumer:Empty";
    assert!(admin.lists("list-groups", listed).await);

    admin.check("delete-group admin-group", "ok").await;
    assert!(!admin.lists("list-groups", listed).await);
    admin.check("group-offsets admin-group", "").await;
    admin.check("describe-group admin-group", "GroupIdNotFoundException").await;
    admin.check("delete-group admin-group", "GroupIdNotFoundException").await;
}
