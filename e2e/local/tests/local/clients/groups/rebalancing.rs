//! Partitions move as members come, go and stand still.

use klamm_local_tests::{Cluster, eventually, eventually_eq};

use super::{Feed, Members, Protocol};
use crate::clients::driver::Client;

test_both_protocols!(an_idle_member_takes_over);
async fn an_idle_member_takes_over(name: &str, client: Client, protocol: Protocol) {
    let cluster = Cluster::shared().await;
    let mut members = Members::of(&cluster, name, client).await;
    let mut feed = Feed::create(&cluster, name, 2).await;
    for member in ["a", "b", "c"] {
        members.start(member, protocol, "");
    }
    let shares = members.settled(&feed).await.members;
    let (idle, busy): (Vec<_>, Vec<_>) = shares.iter().partition(|(_, held)| held.is_empty());
    let ([(idle, _)], [(leaver, _), _]) = (&idle[..], &busy[..]) else { panic!("{shares:?}") };
    feed.write().await;
    members.caught_up(&feed).await;

    members.stop(leaver).await;
    members.settled(&feed).await;
    feed.write().await;
    members.caught_up(&feed).await;
    assert_eq!(Vec::from_iter(members.journal().read_by(idle).into_values()), [2]);
    members.journal().assert_orderly();
}

test_both_protocols!(groups_on_one_topic_are_independent);
async fn groups_on_one_topic_are_independent(name: &str, client: Client, protocol: Protocol) {
    let (cluster, other_name) = (Cluster::shared().await, format!("{name}-other"));
    let mut pair = Members::of(&cluster, name, client).await;
    let mut other = Members::of(&cluster, &other_name, client).await.that("subscribe", name);
    let mut feed = Feed::create(&cluster, name, 2).await;
    pair.start("a", protocol, "");
    pair.start("b", protocol, "");
    let before = pair.settled(&feed).await;
    let start = pair.journal();
    feed.write().await;
    pair.caught_up(&feed).await;

    other.start("c", protocol, "");
    other.caught_up(&feed).await;
    other.stop("c").await;
    let left_at = feed.ends().clone();
    feed.write().await;
    pair.caught_up(&feed).await;

    let admin = cluster.admin();
    assert_eq!(&admin.committed_offsets(name).await.unwrap(), feed.ends());
    assert_eq!(admin.committed_offsets(&other_name).await.unwrap(), left_at);
    assert_eq!(pair.settled(&feed).await, before);
    assert_eq!(pair.journal().since(&start).changes().count(), 0);
    pair.journal().assert_orderly();
    other.journal().assert_orderly();
}

test_both_protocols!(a_member_that_stops_polling_is_evicted);
async fn a_member_that_stops_polling_is_evicted(name: &str, client: Client, protocol: Protocol) {
    let cluster = Cluster::shared().await;
    let mut members = Members::of(&cluster, name, client).await;
    let mut feed = Feed::create(&cluster, name, 2).await;
    // librdkafka refuses a session that is longer than the interval.
    let is_bound = (client, protocol) == (Client::Librdkafka, Protocol::Classic);
    let session = if is_bound { "session.timeout.ms=3000" } else { "" };
    members.start("steady", protocol, "");
    members.start("slow", protocol, &format!("max.poll.interval.ms=3000 {session}"));
    members.settled(&feed).await;

    members.stall_after("slow", "read").await;
    // On a busy machine it may be evicted early, and miss some of these.
    eventually("a record to stall on", async || {
        feed.write().await;
        members.journal().find("slow", "stalled").is_some()
    })
    .await;
    eventually_eq("a takeover", 2, async || members.held_by("steady").len()).await;
    feed.write().await;
    members.caught_up(&feed).await;

    // It wakes with a record to commit, which would rewind its successor.
    let asleep = members.journal();
    members.resume("slow");
    eventually("its commit to be refused, and its partition lost", async || {
        let awake = members.journal().since(&asleep);
        awake.find("slow", "refused").and(awake.find("slow", "lost")).is_some()
    })
    .await;
    members.settled(&feed).await;
    assert_eq!(&cluster.admin().committed_offsets(name).await.unwrap(), feed.ends());
}

test_both_protocols!(a_cooperative_rebalance_stops_only_what_moves);
async fn a_cooperative_rebalance_stops_only_what_moves(
    name: &str,
    client: Client,
    protocol: Protocol,
) {
    let cluster = Cluster::shared().await;
    let mut members = Members::of(&cluster, name, client).await;
    let mut feed = Feed::create(&cluster, name, 6).await;
    // A classic member's commit would wait behind its own JoinGroup, and its reading with it.
    let settings = format!("commits=false {}", protocol.cooperative(client));
    members.start("quick", protocol, &settings);
    members.start("slow", protocol, &settings);
    let before = members.settled(&feed).await.members;
    let start = members.journal();

    // The rebalance cannot end while this one is giving up a partition.
    members.stall_after("slow", "revoked").await;
    members.start("third", protocol, &settings);
    members.reported("slow", "stalled").await;
    let awaited = members.journal().since(&start).find("slow", "revoked").unwrap().partitions();
    feed.write().await;
    eventually("reads in mid-rebalance", async || {
        let journal = members.journal();
        let (held, read) = (journal.held_by("quick"), journal.read_by("quick"));
        held.len() >= 2 && held.iter().all(|partition| read.get(partition) == Some(&1))
    })
    .await;
    assert!(members.held_by("third").is_disjoint(&awaited));

    members.resume("slow");
    members.settled(&feed).await;
    let rebalance = members.journal().since(&start);
    for (member, had) in &before {
        let changes: Vec<_> = rebalance.changes().filter(|it| it.member == *member).collect();
        let [change] = changes[..] else { panic!("{changes:?}") };
        assert_eq!((&*change.kind, change.partitions().len()), ("revoked", 1));
        assert_eq!(members.held_by(member), had - &change.partitions());
    }
    members.journal().assert_orderly();
}
