//! The part of a [`Stage`]'s cast that speaks the consumer protocol.

use klamm_wire::messages::consumer_group_describe::DescribedGroup;
use klamm_wire::messages::consumer_group_heartbeat::*;
use klamm_wire::{ErrorCode, PartitionId};

use super::stage::*;
use crate::*;

/// It says everything in each heartbeat, and takes up an assignment at once.
pub struct Reader {
    /// `member_epoch` and `topic_partitions` follow the answers.
    pub request: ConsumerGroupHeartbeatRequest,
}

pub fn join_request(member_id: &str) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest {
        group_id: GROUP.into(),
        member_id: member_id.into(),
        rebalance_timeout_ms: REBALANCE.as_millis().try_into().unwrap(),
        subscribed_topic_names: Some(vec!["orders".into()]),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    }
}

pub fn partitions_in(topics: &[TopicPartitions]) -> Partitions {
    let ids = |it: &TopicPartitions| {
        Vec::from_iter(it.partitions.iter().map(|&index| PartitionId { topic: it.topic_id, index }))
    };
    topics.iter().flat_map(ids).collect()
}

impl Stage {
    /// By default a consumer of `orders`, whose member id is its name.
    pub fn reader(&mut self, name: &'static str) -> &mut ConsumerGroupHeartbeatRequest {
        &mut self
            .readers
            .entry(name)
            .or_insert_with(|| Reader { request: join_request(name) })
            .request
    }

    pub fn send(
        &mut self,
        request: &ConsumerGroupHeartbeatRequest,
    ) -> ConsumerGroupHeartbeatResponse {
        let caller =
            Caller { version: 1, client_id: "reader", client_host: "/10.0.0.1", principal: "" };
        self.call(&ConsumerHeartbeat { request, caller, random: [0; 16] }, 1)
    }

    /// A heartbeat's outcome, as in `2: o0 o1 r3`: the epoch, then topics by their first letter.
    pub fn beat(&mut self, name: &'static str) -> String {
        let request = self.reader(name).clone();
        let response = self.send(&request);
        if !response.error_code.is_ok() {
            return response.error_code.name().unwrap().to_owned();
        }
        let assignment = response.assignment.unwrap_or_default().topic_partitions;
        let mut line = format!("{}:", response.member_epoch);
        for PartitionId { topic, index } in partitions_in(&assignment) {
            let name = self.world.topics.by_id(topic).map_or("?", |topic| topic.name);
            line += &format!(" {}{index}", &name[..1]);
        }
        let reader = self.reader(name);
        (reader.member_epoch, reader.topic_partitions) = (response.member_epoch, Some(assignment));
        line
    }

    /// Checks the outcome of each heartbeat in turn.
    #[track_caller]
    pub fn beats(&mut self, script: &[(&'static str, &str)]) -> &mut Self {
        for (name, expected) in script {
            assert_eq!(self.beat(name), *expected, "{name}");
        }
        self
    }

    pub fn settles(&mut self, names: &[&'static str]) -> &mut Self {
        for name in names.iter().cycle().take(4 * names.len()) {
            self.beat(name);
        }
        assert_eq!(self.describe_readers().group_state, "Stable");
        self
    }

    pub fn departs(&mut self, name: &'static str, epoch: i32) -> &mut Self {
        self.reader(name).member_epoch = epoch;
        assert_eq!(self.beat(name), format!("{epoch}:"));
        self
    }

    pub fn commit_in(&mut self, name: &'static str, epoch: i32, partition: i32) -> ErrorCode {
        let mut request = self.commit_request(name, "orders", 7);
        (request.member_id, request.generation_id_or_member_epoch) = (name.into(), epoch);
        request.topics[0].partitions[0].partition_index = partition;
        self.call(&request, 9).topics[0].partitions[0].error_code
    }

    pub fn describe_readers(&mut self) -> DescribedGroup {
        self.call(&DescribeConsumerGroup(GROUP.into()), 1)
    }

    pub fn group_type(&self) -> String {
        self.shard.list_groups(&Default::default()).remove(0).group_type
    }
}
