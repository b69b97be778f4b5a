//! What a cluster says about its brokers and topics.

use std::collections::BTreeMap;
use std::fmt;

use klamm_wire::messages::metadata::{MetadataResponse, MetadataResponseTopic};
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, TopicId};

use crate::error::Answer;
use crate::{Address, Error, Result};

/// A partition, by its topic's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    pub topic: String,
    pub partition: i32,
}

impl TopicPartition {
    pub fn new(topic: impl Into<String>, partition: i32) -> Self {
        Self { topic: topic.into(), partition }
    }
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of topic {}", self.partition, self.topic)
    }
}

/// Regroups values by topic, as requests carry them.
pub(crate) fn by_topic<'a, V>(
    entries: impl IntoIterator<Item = (&'a TopicPartition, V)>,
) -> BTreeMap<String, Vec<V>> {
    let mut topics = BTreeMap::<String, Vec<V>>::new();
    for (partition, value) in entries {
        topics.entry(partition.topic.clone()).or_default().push(value);
    }
    topics
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicDescription {
    pub name: String,
    pub id: TopicId,
    pub internal: bool,
    /// In the order of their indexes.
    pub partitions: Vec<PartitionDescription>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionDescription {
    pub index: i32,
    pub leader: Option<NodeId>,
    pub leader_epoch: LeaderEpoch,
    /// From [`crate::Admin`], without those that a move is adding: they count once it has ended.
    pub replicas: Vec<NodeId>,
    /// It may hold replicas that are being added.
    pub isr: Vec<NodeId>,
    pub offline: Vec<NodeId>,
}

impl TopicDescription {
    /// The fewest replicas that any partition has.
    pub fn replication_factor(&self) -> usize {
        self.partitions.iter().map(|partition| partition.replicas.len()).min().unwrap_or(0)
    }

    pub fn partition(&self, index: i32) -> Option<&PartitionDescription> {
        let position = self.partitions.binary_search_by_key(&index, |partition| partition.index);
        self.partitions.get(position.ok()?)
    }

    pub fn topic_partitions(&self) -> impl Iterator<Item = TopicPartition> {
        self.partitions.iter().map(|partition| TopicPartition::new(&self.name, partition.index))
    }

    fn from_wire(name: &str, topic: &MetadataResponseTopic) -> Self {
        let mut partitions: Vec<_> = topic
            .partitions
            .iter()
            .map(|partition| PartitionDescription {
                index: partition.partition_index,
                leader: known_node(partition.leader_id),
                leader_epoch: partition.leader_epoch,
                replicas: partition.replica_nodes.clone(),
                isr: partition.isr_nodes.clone(),
                offline: partition.offline_replicas.clone(),
            })
            .collect();
        partitions.sort_by_key(|partition| partition.index);
        Self { name: name.to_owned(), id: topic.topic_id, internal: topic.is_internal, partitions }
    }
}

impl PartitionDescription {
    pub(crate) fn is_all_in_sync(&self) -> bool {
        self.replicas.iter().all(|node| self.isr.contains(node))
    }
}

pub(crate) fn known_node(id: NodeId) -> Option<NodeId> {
    (id.0 >= 0).then_some(id)
}

/// One broker's view. A topic that it does not know is left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Metadata {
    pub brokers: BTreeMap<NodeId, Address>,
    pub topics: BTreeMap<String, TopicDescription>,
}

impl Metadata {
    pub fn from_answer(answer: &Answer<MetadataResponse>, creating: bool) -> Result<Self> {
        answer.check("cluster metadata", answer.body.error_code, None)?;
        let mut metadata = Self::default();
        for broker in &answer.body.brokers {
            let address = Address::reported(&broker.host, broker.port);
            metadata.brokers.extend(address.map(|address| (broker.node_id, address)));
        }
        for topic in &answer.body.topics {
            match topic.error_code {
                ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::UNKNOWN_TOPIC_ID => continue,
                // A name that no topic can have is just missing, unless it was to be created.
                ErrorCode::INVALID_TOPIC_EXCEPTION if !creating => continue,
                _ => {}
            }
            let name = topic.name.clone().unwrap_or_else(|| topic.topic_id.to_string());
            answer.check(format!("topic {name:?}"), topic.error_code, None)?;
            metadata.topics.insert(name.clone(), TopicDescription::from_wire(&name, topic));
        }
        Ok(metadata)
    }

    pub fn partition(&self, partition: &TopicPartition) -> Option<&PartitionDescription> {
        self.topics.get(&partition.topic)?.partition(partition.partition)
    }

    /// The partition's leader, if it has one whose address is known.
    pub fn leader(&self, partition: &TopicPartition) -> Option<NodeId> {
        self.partition(partition)?.leader.filter(|leader| self.brokers.contains_key(leader))
    }

    pub fn leader_epoch(&self, partition: &TopicPartition) -> LeaderEpoch {
        self.partition(partition).map_or(LeaderEpoch::NONE, |partition| partition.leader_epoch)
    }

    pub fn why_no_leader(&self, partition: &TopicPartition) -> Error {
        if !self.topics.contains_key(&partition.topic) {
            return Error::NoSuchTopic(partition.topic.clone());
        }
        Error::Unavailable(match self.partition(partition) {
            Some(_) => format!("{partition} has no leader"),
            None => format!("{partition} does not exist"),
        })
    }
}
