//! Fixtures for this crate's tests.

use klamm_wire::{LeaderEpoch, NodeId, TopicId, Uuid};

use crate::metadata::known_node;
use crate::{PartitionDescription, TopicDescription};

pub const TOPIC_ID: TopicId = TopicId(Uuid([7; 16]));

/// A topic with one partition for each of `leaders`, where -1 is none.
pub fn topic_led_by(name: &str, leaders: &[i32]) -> TopicDescription {
    let partitions = (0..).zip(leaders).map(|(index, leader)| PartitionDescription {
        index,
        leader: known_node(NodeId(*leader)),
        leader_epoch: LeaderEpoch(0),
        replicas: vec![NodeId(1), NodeId(2)],
        isr: vec![NodeId(1), NodeId(2)],
        offline: Vec::new(),
    });
    TopicDescription {
        name: name.into(),
        id: TOPIC_ID,
        internal: false,
        partitions: partitions.collect(),
    }
}
