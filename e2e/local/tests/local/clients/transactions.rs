//! Every client commits a transaction, and reads only what has been committed.

use klamm_local_tests::Cluster;

use super::driver::Client;
use super::record::{contents, numbered};
use crate::raw::Partition;
use crate::transactor::Transactor;

test_each!(a_committed_transaction_is_read_and_an_aborted_one_is_not);
async fn a_committed_transaction_is_read_and_an_aborted_one_is_not(client: Client) {
    let (cluster, topic) = (Cluster::shared().await, format!("transaction-{}", client.name()));
    let mut partition = Partition::create(&cluster, &topic, &[]).await;
    // The client takes the id over, which aborts this.
    Transactor::init(&cluster, &topic, 600_000).await.write(&mut partition, "aborted").await;
    let records = numbered("key", 3);
    client.on(&cluster, &topic).set("transactional.id", &topic).produce(&records).await;
    let consumer = client.on(&cluster, &topic).set("isolation.level", "read_committed");
    assert_eq!(contents(&consumer.consume(&topic, records.len()).await), records);
}
