//! The broker's metadata and clocks, as a shard asks for them.

use std::net::Ipv4Addr;
use std::sync::Arc;

use klamm_coordinator::{Context, GroupConfigs, Timing, TopicInfo, Topics};
use klamm_metadata::access::Requester;
use klamm_metadata::settings::GroupSettings;
use klamm_metadata::{Image, Topic};
use klamm_wire::{PartitionId, TopicId};

use crate::broker::Broker;
use crate::security::may_describe;

/// What a [`Context`] borrows.
pub(super) struct Surroundings<'a> {
    pub broker: &'a Broker,
    pub image: Arc<Image>,
    pub max_batch_bytes: usize,
}

impl Surroundings<'_> {
    pub fn context(&self) -> Context<'_> {
        let (now, unix_ms) = (self.broker.env.now(), self.broker.env.unix_ms());
        Context { now, unix_ms, topics: self, configs: self, max_batch_bytes: self.max_batch_bytes }
    }
}

impl Topics for Surroundings<'_> {
    fn by_name(&self, name: &str) -> Option<TopicInfo<'_>> {
        self.image.topic_named(name).map(topic_info)
    }

    fn by_id(&self, id: TopicId) -> Option<TopicInfo<'_>> {
        self.image.topic(id).map(topic_info)
    }

    fn names(&self) -> Vec<&str> {
        self.image.topics().map(|topic| topic.name.as_str()).collect()
    }

    fn is_visible(&self, name: &str, principal: &str, client_host: &str) -> bool {
        let address =
            client_host.trim_start_matches('/').parse().unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        may_describe(self.broker, &self.image, Requester { principal, address }, name)
    }

    /// Of all replicas, in sync or not, so that a restart of a broker moves no partition.
    fn racks(&self, partition: PartitionId) -> Vec<&str> {
        let replicas = self.image.partition(partition).into_iter().flat_map(|it| &it.replicas);
        replicas.filter_map(|&id| self.image.broker(id)?.rack.as_deref()).collect()
    }
}

impl GroupConfigs for Surroundings<'_> {
    fn timing(&self, group: &str) -> Timing {
        let GroupSettings { session_timeout, heartbeat_interval, assignment_interval } =
            self.broker.group_settings(&self.image, group);
        Timing { session_timeout, heartbeat_interval, assignment_interval }
    }
}

fn topic_info(topic: &Topic) -> TopicInfo<'_> {
    TopicInfo { id: topic.id, name: &topic.name, partitions: topic.partitions.len() }
}
