//! The Java admin calls of `kafka-consumer-groups` and `kafka-groups`. See
//! `clients/java/GroupAdminDriver.java` for the commands.

use klamm_local_tests::Cluster;

use super::{Feed, Members, Protocol};
use crate::clients::driver::Client;
use crate::clients::installed::{Run, java};

struct GroupAdmin(Run);

impl GroupAdmin {
    async fn of(cluster: &Cluster, group: &str) -> Self {
        let program = java("GroupAdminDriver").await.args([&cluster.bootstrap(), group]);
        Self(Run::start("admin", program.interactive()))
    }

    async fn check(&mut self, command: &str, expected: &str) {
        assert_eq!(self.0.ask(command).await, expected, "{command}");
    }

    /// Each filter admits the group only if it names the group's own type and state.
    async fn check_listed(&mut self, protocol: Protocol, state: &str) {
        let kind = format!("{protocol:?}");
        for by_type in ["*", "Classic", "Consumer"] {
            for by_state in ["*", "Stable", "Empty"] {
                let fits = ["*", &kind].contains(&by_type) && ["*", state].contains(&by_state);
                for (list, rest) in
                    [("list", "protocol=consumer"), ("list-consumers", "simple=false")]
                {
                    let entry = if fits { &format!("{kind} {state} {rest}") } else { "" };
                    self.check(&format!("{list} {by_type} {by_state}"), entry).await;
                }
            }
        }
    }
}

mod a_group_is_inspected_reset_and_deleted {
    test_both_clients!(a_group_is_inspected_reset_and_deleted, classic, Java, Classic);
    test_both_clients!(a_group_is_inspected_reset_and_deleted, consumer, Java, Consumer);
}
async fn a_group_is_inspected_reset_and_deleted(name: &str, client: Client, protocol: Protocol) {
    let cluster = Cluster::shared().await;
    let mut members = Members::of(&cluster, name, client).await;
    let mut admin = GroupAdmin::of(&cluster, name).await;
    let mut feed = Feed::create(&cluster, name, 2).await;
    members.start("reader", protocol, "group.instance.id=one");
    feed.write().await;
    members.caught_up(&feed).await;
    members.settled(&feed).await;

    let both = format!("{name}-0 {name}-1");
    let member = format!("reader/127.0.0.1 instance=one holds={both}");
    let (stable, as_classic, empty) = match protocol {
        Protocol::Classic => (
            format!("Classic Stable assignor=range [{member}]"),
            format!("consumer Stable assignor=range [{member}]"),
            "Classic Empty assignor= []",
        ),
        Protocol::Consumer => (
            format!("Consumer Stable assignor=uniform [{member} target={both}]"),
            "GroupIdNotFoundException".to_owned(),
            "Consumer Empty assignor=uniform []",
        ),
    };
    admin.check_listed(protocol, "Stable").await;
    admin.check("describe", &stable).await;
    admin.check("describe-classic", &as_classic).await;

    let (reset, forget) =
        (format!("alter-offset {name}:0 0 by-hand 7"), format!("delete-offset {name}:1"));
    admin.check(&reset, "UnknownMemberIdException").await;
    admin.check(&forget, "GroupSubscribedToTopicException").await;
    admin.check("delete", "GroupNotEmptyException").await;
    admin.check("offsets", &format!("{name}-0=1,reader,epoch=0 {name}-1=1,reader,epoch=0")).await;

    // A static member keeps its place when it stops.
    members.stop("reader").await;
    admin.check("delete", "GroupNotEmptyException").await;
    admin.check("remove-instance two", "UnknownMemberIdException").await;
    admin.check("remove-instance one", "ok").await;
    admin.check("describe", empty).await;
    admin.check_listed(protocol, "Empty").await;

    admin.check(&reset, "ok").await;
    admin.check(&forget, "ok").await;
    admin.check("offsets", &format!("{name}-0=0,by-hand,epoch=7")).await;

    admin.check("delete", "ok").await;
    admin.check("list * *", "").await;
    admin.check("offsets", "").await;
    admin.check("describe", "GroupIdNotFoundException").await;
    admin.check("delete", "GroupIdNotFoundException").await;
}

#[tokio::test]
async fn consumers_that_assign_themselves_commit_without_joining() {
    let (cluster, name) = (Cluster::shared().await, "self-assigned");
    let mut admin = GroupAdmin::of(&cluster, name).await;
    let mut feed = Feed::create(&cluster, name, 1).await;
    // librdkafka's Python binding sends the metadata as a C string.
    for (client, nul) in [(Client::Java, ""), (Client::Librdkafka, "\0")] {
        let partition = format!("{name}:0");
        let mut members = Members::of(&cluster, name, client).await.that("assign", &partition);
        for protocol in [Protocol::Classic, Protocol::Consumer] {
            let member = format!("{}-{protocol:?}", client.name());
            feed.write().await;
            members.start(&member, protocol, "");
            members.caught_up(&feed).await;

            let end = feed.ends().values().sum::<i64>();
            let first_read = members.reported(&member, "read").await;
            assert_eq!(first_read, format!("{partition} {}", end - 1));
            admin.check("offsets", &format!("{name}-0={end},{member}{nul},epoch=0")).await;
            admin.check("list-consumers * *", "Classic Empty simple=true").await;
            members.stop(&member).await;
        }
    }
}
