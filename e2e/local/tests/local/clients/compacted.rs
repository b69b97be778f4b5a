//! Every client reads across what compaction has left.

use klamm_local_tests::{Cluster, eventually};

use super::driver::Client;
use super::record::{contents, numbered, to_batch};
use crate::raw::{Partition, headers};

test_each!(gaps_and_thinned_batches_are_read_across);
async fn gaps_and_thinned_batches_are_read_across(client: Client) {
    let (cluster, topic) = (Cluster::shared().await, format!("compacted-{}", client.name()));
    let settings = [
        ("cleanup.policy", "compact"),
        ("max.compaction.lag.ms", "1"),
        ("compression.type", "lz4"),
    ];
    let mut partition = Partition::create(&cluster, &topic, &settings).await;
    let mut records = numbered("key", 4);
    for range in [0..1, 0..3, 3..4] {
        partition.append(to_batch(&records[range])).await;
    }
    records[1].value = None;
    partition.append(to_batch(&records[3..])).await;
    partition.append(to_batch(&records[1..2])).await;
    eventually("the compaction", async || {
        let fetched = partition.fetch(0).await;
        fetched.error_code.is_ok()
            && headers(&fetched).iter().map(|it| it.record_count).eq([0, 2, 0, 1, 1])
    })
    .await;

    let read = client.on(&cluster, &topic).consume(&topic, 4).await;
    assert_eq!(Vec::from_iter(read.iter().map(|it| it.offset)), [1, 3, 5, 6]);
    assert_eq!(contents(&read), [0, 2, 3, 1].map(|index| records[index].clone()));
}
