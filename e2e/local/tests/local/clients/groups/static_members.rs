//! Members with a `group.instance.id` (KIP-345).

use klamm_local_tests::Cluster;

use super::configs::set_for_group;
use super::{Feed, Members, Protocol};
use crate::clients::driver::Client;

test_both_protocols!(a_rolling_restart_moves_nothing);
async fn a_rolling_restart_moves_nothing(name: &str, client: Client, protocol: Protocol) {
    let cluster = Cluster::shared().await;
    let mut members = Members::of(&cluster, name, client).await;
    // librdkafka gives up on a heartbeat after one interval, on the one that leaves too.
    set_for_group(&cluster, name, "consumer.heartbeat.interval.ms", "2000").await;
    let mut feed = Feed::create(&cluster, name, 3).await;
    // One of them leads the classic group, whose assignor is eager: any rebalance would show.
    let instances = ["a", "b", "c"];
    for instance in instances {
        members.start(instance, protocol, &format!("group.instance.id={instance}"));
    }
    let epoch = members.settled(&feed).await.epoch;

    for instance in instances {
        let (start, successor) = (members.journal(), format!("{instance}-again"));
        members.stop(instance).await;
        feed.write().await;
        let settings = format!("group.instance.id={instance} client.rack=elsewhere");
        members.start(&successor, protocol, &settings);
        members.caught_up(&feed).await;

        assert_eq!(members.settled(&feed).await.epoch, epoch);
        assert_eq!(members.held_by(&successor), start.held_by(instance));
        let restart = members.journal().since(&start);
        let changes = restart.changes().filter(|it| it.member != instance);
        let changes: Vec<_> = changes.map(|it| (&*it.member, &*it.kind)).collect();
        assert_eq!(changes, [(&*successor, "assigned")]);
    }
    members.journal().assert_orderly();
}

test_both_protocols!(an_instance_id_has_one_user);
async fn an_instance_id_has_one_user(name: &str, client: Client, protocol: Protocol) {
    let cluster = Cluster::shared().await;
    let mut members = Members::of(&cluster, name, client).await;
    let mut feed = Feed::create(&cluster, name, 1).await;
    members.start("old", protocol, "group.instance.id=twin");
    members.settled(&feed).await;
    members.start("new", protocol, "group.instance.id=twin");

    let (loser, words) = match (protocol, client) {
        (Protocol::Classic, Client::Java) => ("old", "FencedInstanceIdException"),
        (Protocol::Classic, _) => ("old", "fenced by other consumer with same group.instance.id"),
        (Protocol::Consumer, Client::Java) => ("new", "UnreleasedInstanceIdException"),
        (Protocol::Consumer, _) => ("new", "still used by another member"),
    };
    let failure = members.failure_of(loser).await;
    assert!(failure.contains(words), "{failure}");
    members.settled(&feed).await;
    feed.write().await;
    members.caught_up(&feed).await;
}
