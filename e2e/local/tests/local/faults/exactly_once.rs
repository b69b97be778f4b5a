//! A consume-transform-produce pipeline yields each output once, whatever is killed.

use klamm_client::TopicDescription;
use klamm_local_tests::{Cluster, eventually, eventually_eq};
use klamm_wire::NodeId;

use crate::clients::driver::Client;
use crate::clients::installed::{Run, java, python};
use crate::clients::record::{Record, contents, to_batch};
use crate::raw::Partition;

const PARTITIONS: i32 = 2;
const RECORDS_PER_FAULT: usize = 40;

/// For each fault: the topic whose first leader is killed, and whether the application is.
const FAULTS: [(Option<&str>, bool); 6] = [
    (None, true),
    (Some("__transaction_state"), false),
    (Some("__consumer_offsets"), false),
    (Some("output"), false),
    (Some("input"), true),
    (Some("__transaction_state"), true),
];

async fn start(cluster: &Cluster, client: Client) -> Run {
    let program =
        if client == Client::Java { java("Pipeline").await } else { python("pipeline.py") };
    Run::start("pipeline", program.arg(cluster.bootstrap()))
}

async fn describe(cluster: &Cluster, topic: &str) -> TopicDescription {
    eventually("replicas in sync", async || {
        let topic = cluster.admin().describe_topic(topic).await.ok()??;
        topic.partitions.iter().all(|it| it.isr.len() == 3).then_some(topic)
    })
    .await
}

async fn append(cluster: &Cluster, topic: &str, index: i32, records: &[Record]) {
    let mut partition = Partition::open(cluster, &describe(cluster, topic).await, index).await;
    partition.append(to_batch(records)).await;
}

fn record(text: &str) -> Record {
    Record { key: Some(text.into()), value: Some(text.into()), headers: Vec::new() }
}

async fn each_output_comes_once(client: Client) {
    let cluster = Cluster::builder(3)
        .steady()
        .set("auto.leader.rebalance.enable", false)
        .set("offsets.topic.num.partitions", 1)
        .set("transaction.state.log.num.partitions", 1)
        .start()
        .await;
    cluster.create_topic("input", PARTITIONS, &[]).await;
    cluster.create_topic("output", PARTITIONS, &[]).await;
    let (mut pipeline, mut inputs) = (start(&cluster, client).await, Vec::new());
    for (round, (topic, kills_pipeline)) in FAULTS.into_iter().enumerate() {
        let mut victim: Option<NodeId> = None;
        if let Some(topic) = topic {
            victim = describe(&cluster, topic).await.partitions[0].leader;
        }
        let transactions = pipeline.lines().len();
        for index in 0..PARTITIONS {
            let records = Vec::from_iter(
                (0..RECORDS_PER_FAULT).map(|it| record(&format!("r{round}-{index}-{it}"))),
            );
            append(&cluster, "input", index, &records).await;
            inputs.extend(records);
        }
        eventually("a transaction", async || pipeline.lines().len() > transactions).await;
        victim.inspect(|victim| cluster.node(*victim).kill());
        if kills_pipeline {
            drop(pipeline);
            pipeline = start(&cluster, client).await;
        }
        let committed = async || {
            let offsets = cluster.admin().committed_offsets("pipeline").await.unwrap_or_default();
            usize::try_from(offsets.values().sum::<i64>()).unwrap()
        };
        eventually_eq("all input to be committed", inputs.len(), committed).await;
        victim.inspect(|victim| cluster.node(*victim).start());
        cluster.ready().await;
    }

    // A surplus output would come before these, and push one of them out of the count.
    let mut expected = Vec::from_iter(
        inputs.into_iter().map(|it| Record { value: it.value.map(|it| it.to_uppercase()), ..it }),
    );
    for index in 0..PARTITIONS {
        append(&cluster, "output", index, &[record("end")]).await;
        expected.push(record("end"));
    }
    let reader = client.on(&cluster, "output").set("isolation.level", "read_committed");
    let mut outputs = contents(&reader.consume("audit", expected.len()).await);
    outputs.sort();
    expected.sort();
    assert_eq!(outputs, expected);
}

#[tokio::test]
async fn with_the_java_client() {
    each_output_comes_once(Client::Java).await;
}

#[tokio::test]
async fn with_librdkafka() {
    each_output_comes_once(Client::Librdkafka).await;
}
