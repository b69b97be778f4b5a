//! The cluster that a seed builds.

use std::collections::BTreeMap;
use std::fmt;

use klamm_server::config::Config;
use klamm_wire::NodeId;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::net::{CLIENT_PORT, CONTROLLER_PORT, Host};

const DATA_DIR: &str = "/data";
pub const PARTITIONS_DIR: &str = "/data/partitions";
const FIRST_VOTERS: i32 = 3;
const RACKS: i32 = 3;

/// Nodes count from 1. Those that may vote come first.
pub struct Plan {
    brokers: i32,
    may_vote: i32,
    quorum_size: i32,
    /// Whether `flush.messages` is 1.
    pub flushes: bool,
    /// The share of disk work that takes time.
    pub slow_disk_work: f64,
    pub moves_replicas: bool,
    /// The quorum may then have too few voters to survive a wiped disk, so none is wiped.
    pub drains_voters: bool,
    settings: BTreeMap<&'static str, &'static str>,
}

/// Each run takes one value of each. Most are small, so that the rare paths are common.
const SETTINGS: &[(&str, &[&str])] = &[
    ("auto.leader.rebalance.enable", &["true", "true", "false"]),
    ("broker.session.timeout.ms", &["800", "1200", "2000"]),
    ("group.consumer.assignment.interval.ms", &["0", "300"]),
    ("group.initial.rebalance.delay.ms", &["0", "200"]),
    ("leader.imbalance.check.interval.seconds", &["1", "5"]),
    ("log.cleaner.dedupe.buffer.size", &["300", "100000"]),
    ("log.cleaner.delete.retention.ms", &["0", "300", "2000"]),
    ("log.cleaner.min.cleanable.ratio", &["0", "0.3"]),
    ("log.flush.offset.checkpoint.interval.ms", &["400", "2000", "10000"]),
    ("log.index.interval.bytes", &["100", "4096"]),
    ("log.roll.ms", &["500", "2000", "60000"]),
    ("metadata.log.max.record.bytes.between.snapshots", &["200", "2000", "20000"]),
    ("replica.fetch.max.bytes", &["400", "1048576", "1048576"]),
    ("replica.lag.time.max.ms", &["1000", "3000", "30000"]),
];

impl Plan {
    pub fn new(random: &mut StdRng) -> Self {
        let brokers = pick(random, &[3, 3, 3, 4, 4, 5]);
        let may_vote = random.random_range(FIRST_VOTERS..=brokers);
        let moves_replicas = random.random_bool(0.75);
        Self {
            brokers,
            may_vote,
            quorum_size: if may_vote == 5 { pick(random, &[3, 5, 5]) } else { 3 },
            flushes: random.random_bool(0.3),
            slow_disk_work: pick(random, &[0.02, 0.2, 0.6]),
            moves_replicas,
            drains_voters: moves_replicas && random.random_bool(0.4),
            settings: SETTINGS.iter().map(|(name, values)| (*name, pick(random, values))).collect(),
        }
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        (1..=self.brokers).map(NodeId).collect()
    }

    pub fn drainable(&self) -> Vec<NodeId> {
        self.nodes()
            .into_iter()
            .filter(|node| self.drains_voters || node.0 > self.may_vote)
            .collect()
    }

    /// The voters, if they can never be any others.
    pub fn fixed_voters(&self) -> Option<Vec<NodeId>> {
        let are_fixed = self.may_vote == FIRST_VOTERS && !self.drains_voters;
        are_fixed.then(|| (1..=FIRST_VOTERS).map(NodeId).collect())
    }

    pub fn voters(&self) -> usize {
        self.quorum_size.unsigned_abs() as usize
    }

    pub fn config(&self, node: NodeId) -> Config {
        let ip = Host::of(node).ip();
        let (mut roles, mut listeners) = ("broker", format!("PLAINTEXT://{ip}:{CLIENT_PORT}"));
        if node.0 <= self.may_vote {
            roles = "broker,controller";
            listeners += &format!(",CONTROLLER://{ip}:{CONTROLLER_PORT}");
        }
        let voter = |id| format!("{id}@{}:{CONTROLLER_PORT}", Host::of(NodeId(id)).ip());
        let voters = (1..=FIRST_VOTERS).map(voter).collect::<Vec<_>>().join(",");
        let (id, rack, size) = (node.to_string(), rack_of(node), self.quorum_size.to_string());
        let mut settings = self.settings.clone();
        settings.extend(self.flushes.then_some(("log.flush.interval.messages", "1")));
        let mut settings: BTreeMap<&str, &str> = settings;
        settings.extend([
            ("node.id", &*id),
            ("broker.rack", &rack),
            ("process.roles", roles),
            ("listeners", &listeners),
            ("controller.listener.names", "CONTROLLER"),
            ("controller.quorum.voters", &voters),
            ("controller.quorum.size", &size),
            ("group.consumer.heartbeat.interval.ms", "150"),
            ("group.consumer.min.heartbeat.interval.ms", "150"),
            ("group.consumer.min.session.timeout.ms", "1000"),
            ("group.consumer.session.timeout.ms", "1200"),
            ("group.min.session.timeout.ms", "1000"),
            ("log.cleaner.backoff.ms", "300"),
            ("log.dirs", DATA_DIR),
            ("log.retention.check.interval.ms", "1000"),
            ("min.insync.replicas", "2"),
            ("offsets.topic.num.partitions", "1"),
            ("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector"),
            ("transaction.state.log.num.partitions", "1"),
        ]);
        let settings = settings.into_iter().map(|(name, value)| (name.into(), value.into()));
        Config::from_settings(settings.collect()).expect("the simulator's settings are valid")
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { brokers, may_vote, quorum_size, flushes, .. } = self;
        writeln!(f, "  {brokers} brokers, of which {may_vote} may vote and {quorum_size} do")?;
        if *flushes {
            writeln!(f, "  log.flush.interval.messages=1")?;
        }
        self.settings.iter().try_for_each(|(name, value)| writeln!(f, "  {name}={value}"))
    }
}

pub fn rack_of(node: NodeId) -> String {
    format!("rack-{}", node.0 % RACKS)
}

pub fn pick<T: Clone>(random: &mut StdRng, choices: &[T]) -> T {
    choices.choose(random).expect("there is a choice").clone()
}
