//! A client that needs what the broker lacks is told so, and does not retry until it times out.

use klamm_local_tests::Cluster;

use super::driver::Client;
use super::installed::Run;
use super::record::numbered;
use crate::raw::Partition;

async fn assert_fails_saying(run: Run, words: &str) {
    let (status, said) = run.outcome().await;
    assert!(!status.success() && said.contains(words), "it ended with {status}, and said:\n{said}");
}

test_each!(a_transactional_producer_is_refused);
async fn a_transactional_producer_is_refused(client: Client) {
    let (cluster, topic) = (Cluster::shared().await, format!("transaction-{}", client.name()));
    let mut partition = Partition::create(&cluster, &topic, &[]).await;
    let producer = client.on(&cluster, &topic).set("transactional.id", &topic);
    let run = producer.start_producing(&numbered("key", 1)).await;
    let words = match client {
        // These show the error code, and drop the broker's message.
        Client::KafkaPython | Client::Aiokafka => "ClusterAuthorizationFailed",
        _ => "does not support transactions",
    };
    assert_fails_saying(run, words).await;
    assert_eq!(partition.end_offset().await, 0);
}
