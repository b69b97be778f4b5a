//! What `klamm-load` prints, one JSON value a line.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

/// Kafka settings by name.
pub type Settings = BTreeMap<String, String>;

/// A cluster as librdkafka sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cluster {
    pub id: String,
    pub brokers: BTreeMap<i32, Broker>,
    /// The partitions of each topic, in order.
    pub topics: BTreeMap<String, Vec<Partition>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broker {
    pub host: String,
    pub rack: Option<String>,
    /// The limits on the rate of replication that are set on it.
    pub throttles: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    pub leader: i32,
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
}

/// How far a producer has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Produced {
    pub acknowledged: u64,
    /// From when a record was handed to the client until it was acknowledged.
    pub longest_write: Duration,
}

/// Static members have shared out the partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settled {
    pub generation: i32,
}

/// What a watch of the in-sync replicas has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watched {
    pub looks: u64,
    /// The longest time between two looks.
    pub longest_gap: Duration,
}

/// What a group has read and checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consumed {
    pub records_by_partition: Vec<u64>,
    /// Where the partitions end, so that a test can tell that nothing was left unread.
    pub end_offsets: Vec<i64>,
}
