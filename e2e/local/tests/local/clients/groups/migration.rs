//! A live classic group moves to the consumer protocol member by member, and back.

use std::cell::Cell;
use std::time::Duration;

use klamm_local_tests::Cluster;
use tokio::time::interval;

use super::{Feed, Members, Protocol};
use crate::clients::driver::Client;

/// Often enough that most rebalances meet a commit.
const WRITE_INTERVAL: Duration = Duration::from_millis(100);

test_both_clients!(an_eager_group_migrates_and_returns);
async fn an_eager_group_migrates_and_returns(name: &str, client: Client) {
    migrate_and_return(name, client, |_| "").await;
}

test_both_clients!(a_cooperative_group_migrates_and_returns);
async fn a_cooperative_group_migrates_and_returns(name: &str, client: Client) {
    migrate_and_return(name, client, |protocol| protocol.cooperative(client)).await;
}

async fn migrate_and_return(
    name: &str,
    client: Client,
    assignor: impl Fn(Protocol) -> &'static str,
) {
    let cluster = Cluster::shared().await;
    let mut members = Members::of(&cluster, name, client).await;
    let mut feed = Feed::create(&cluster, name, 4).await;
    let (partitions, is_done) = (feed.partitions(), Cell::new(false));
    // Shown if the test fails.
    let logging = if client == Client::Librdkafka { "debug=cgrp" } else { "" };
    let settings = |protocol| format!("{logging} {}", assignor(protocol));
    let seats = ["a", "b", "c"];

    let writing = async {
        let mut ticks = interval(WRITE_INTERVAL);
        while !is_done.get() {
            feed.write().await;
            ticks.tick().await;
        }
    };
    let migrating = async {
        for seat in seats {
            members.start(&format!("{seat}0"), Protocol::Classic, &settings(Protocol::Classic));
        }
        members.settled_on(&partitions).await;
        // Only a stable group is sure to have assignments, into which librdkafka puts user data.
        members.start("visitor", Protocol::Consumer, &settings(Protocol::Consumer));
        members.settled_on(&partitions).await;
        members.stop("visitor").await;
        members.settled_on(&partitions).await;
        for (round, protocol) in [(1, Protocol::Consumer), (2, Protocol::Classic)] {
            for seat in seats {
                // The newcomer arrives during the rebalance that the leaver has set off.
                members.stop(&format!("{seat}{}", round - 1)).await;
                members.start(&format!("{seat}{round}"), protocol, &settings(protocol));
                members.settled_on(&partitions).await;
            }
        }
        is_done.set(true);
    };
    tokio::join!(writing, migrating);

    members.caught_up(&feed).await;
    members.journal().assert_orderly();
    assert_eq!(&cluster.admin().committed_offsets(name).await.unwrap(), feed.ends());
}
