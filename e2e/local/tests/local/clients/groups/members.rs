//! The members of one group, as real consumers in one process.

use std::collections::BTreeMap;
use std::thread;

use klamm_client::TopicPartition;
use klamm_local_tests::{Cluster, eventually};
use klamm_wire::NodeId;

use super::Feed;
use super::described::{Described, Partitions, coordinator, describe};
use super::journal::Journal;
use crate::clients::driver::Client;
use crate::clients::installed::{Run, java, python};

/// `group.protocol`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Classic,
    Consumer,
}

impl Protocol {
    /// Under the classic protocol a member's assignor is eager, unless it is given this setting.
    pub fn cooperative(self, client: Client) -> &'static str {
        match (self, client) {
            (Self::Consumer, _) => "",
            (Self::Classic, Client::Java) => {
                "partition.assignment.strategy=\
                 org.apache.kafka.clients.consumer.CooperativeStickyAssignor"
            }
            (Self::Classic, _) => "partition.assignment.strategy=cooperative-sticky",
        }
    }

    fn settings(self) -> &'static str {
        match self {
            // A heartbeat brings the news of a rebalance.
            Self::Classic => "group.protocol=classic heartbeat.interval.ms=200",
            Self::Consumer => "group.protocol=consumer",
        }
    }
}

/// Dropping it kills the process. If the test has failed, it shows all that the members reported,
/// and what the brokers logged of the group.
pub struct Members<'a> {
    cluster: &'a Cluster,
    group: String,
    run: Run,
    subscription: String,
    /// A member's name is its client id, and is used once.
    running: BTreeMap<String, Protocol>,
}

impl<'a> Members<'a> {
    /// Members subscribe to the topic that is named like the group.
    pub async fn of(cluster: &'a Cluster, group: &str, client: Client) -> Self {
        let program = match client {
            Client::Java => java("Members").await,
            other => python(&format!("members_{}.py", other.name())),
        };
        let run = Run::start(client.name(), program.interactive());
        let subscription = format!("subscribe {group}");
        Self { cluster, group: group.to_owned(), run, subscription, running: BTreeMap::new() }
    }

    /// Later members `subscribe` to topics, `match` a regex, or `assign` themselves a partition.
    #[must_use]
    pub fn that(mut self, how: &str, topics: &str) -> Self {
        self.subscription = format!("{how} {topics}");
        self
    }

    /// `settings` are `NAME=VALUE`, with spaces between them.
    pub fn start(&mut self, member: &str, protocol: Protocol, settings: &str) {
        let Self { group, subscription, .. } = self;
        let (brokers, protocol_settings) = (self.cluster.bootstrap(), protocol.settings());
        let command = format!(
            "start {member} {subscription} bootstrap.servers={brokers} group.id={group} \
             client.id={member} enable.auto.commit=false auto.offset.reset=earliest \
             {protocol_settings} {settings}"
        );
        self.run.process.write_line(&command.split_whitespace().collect::<Vec<_>>().join(" "));
        self.running.insert(member.to_owned(), protocol);
    }

    pub async fn stop(&mut self, member: &str) {
        self.run.process.write_line(&format!("stop {member}"));
        self.reported(member, "stopped").await;
        self.running.remove(member);
    }

    /// It will stand still after its next `read` or `revoked`.
    pub async fn stall_after(&mut self, member: &str, event: &str) {
        self.run.process.write_line(&format!("stall {member} {event}"));
        self.reported(member, "armed").await;
    }

    pub fn resume(&mut self, member: &str) {
        self.run.process.write_line(&format!("resume {member}"));
    }

    /// Waits for the error that ends `member`. Any other member's failure fails the test.
    pub async fn failure_of(&mut self, member: &str) -> String {
        self.running.remove(member);
        self.reported(member, "failed").await
    }

    pub fn journal(&self) -> Journal {
        let journal = Journal::parse(&self.run.lines());
        let failure = self.running.keys().find_map(|member| journal.find(member, "failed"));
        assert!(failure.is_none(), "{failure:?}");
        journal
    }

    /// Waits for an event, and returns its details.
    pub async fn reported(&self, member: &str, kind: &str) -> String {
        let find = async || Some(self.journal().find(member, kind)?.details.clone());
        eventually(&format!("{member} to report {kind}"), find).await
    }

    pub async fn coordinator(&self) -> NodeId {
        eventually("a coordinator", async || coordinator(self.cluster, &self.group).await).await
    }

    /// Waits until the group is stable with just the running members, each of them holds what the
    /// coordinator says, and they hold each of `partitions` once. It is a classic group unless one
    /// of them uses the consumer protocol.
    pub async fn settled_on(&self, partitions: &[TopicPartition]) -> Described {
        let protocol = *self.running.values().max().expect("a member");
        let mut wanted: Vec<_> = partitions.iter().collect();
        wanted.sort();
        eventually(&format!("{} to settle", self.group), async || {
            let described = describe(self.cluster, &self.group, protocol).await;
            let journal = self.journal();
            let described = described.map_err(|error| format!("{error} as {protocol:?}"))?;
            let share = |member: &String| (member.clone(), journal.held_by(member));
            let shares: Vec<_> = self.running.keys().map(share).collect();
            let mut held: Vec<_> = shares.iter().flat_map(|(_, held)| held).collect();
            held.sort();
            if described.state == "Stable" && described.members == shares && held == wanted {
                return Ok(described);
            }
            Err(format!("{described:?}, while the members hold {shares:?}"))
        })
        .await
    }

    pub async fn settled(&self, feed: &Feed) -> Described {
        self.settled_on(&feed.partitions()).await
    }

    pub fn held_by(&self, member: &str) -> Partitions {
        self.journal().held_by(member)
    }

    /// Waits until the members have been told that all of the feed is committed.
    pub async fn caught_up(&self, feed: &Feed) {
        eventually(&format!("{} to commit {:?}", self.group, feed.ends()), async || {
            let committed = self.journal().committed();
            let is_done = |(partition, end)| committed.get(partition) == Some(end);
            feed.ends().iter().all(is_done).then_some(()).ok_or_else(|| format!("{committed:?}"))
        })
        .await;
    }
}

impl Drop for Members<'_> {
    fn drop(&mut self) {
        if !thread::panicking() {
            return;
        }
        eprintln!("\n==> the members of {} <==", self.group);
        (1..).zip(self.run.lines()).for_each(|(number, line)| eprintln!("{number:5} {line}"));
        let quoted = format!("{:?}", self.group);
        for node in self.cluster.nodes() {
            for line in node.log().lines().filter(|line| line.contains(&quoted)) {
                eprintln!("node {}: {line}", node.id());
            }
        }
    }
}
