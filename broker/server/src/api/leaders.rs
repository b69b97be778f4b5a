//! From the topic that a request names to a local replica, or to the broker that leads it now.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_metadata::{Image, Topic};
use klamm_wire::acl::ResourceType;
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId, TopicId};

use crate::broker::Broker;
use crate::replicas::Partition;
use crate::security::Access;

pub(super) fn topic_named<'a>(image: &'a Image, name: &str) -> Result<&'a Topic, ErrorCode> {
    image.topic_named(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
}

/// For `Produce` and `Fetch`, which name topics by id from version 13 on (KIP-516). Without
/// `access`, the caller is a follower.
pub(super) fn topic<'a>(
    image: &'a Image,
    access: Option<&Access>,
    version: i16,
    name: &str,
    id: TopicId,
) -> Result<&'a Topic, ErrorCode> {
    let check = |name| access.map_or(Ok(()), |access| access.check(ResourceType::Topic, name));
    if version >= 13 {
        let topic = image.topic(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
        check(&topic.name).map(|()| topic)
    } else {
        check(name).and_then(|()| topic_named(image, name))
    }
}

pub(super) fn replica(
    broker: &Broker,
    image: &Image,
    topic: Result<&Topic, ErrorCode>,
    index: i32,
) -> Result<Arc<Partition>, ErrorCode> {
    broker.replicas.find(image, PartitionId { topic: topic?.id, index })
}

/// Tells a client where a partition has gone, which saves it a metadata request (KIP-951).
pub(super) struct Redirects {
    image: Arc<Image>,
    leaders: BTreeSet<NodeId>,
}

pub(super) struct LeaderEndpoint {
    pub node_id: NodeId,
    pub host: String,
    pub port: i32,
    pub rack: Option<String>,
}

impl Redirects {
    pub fn new(broker: &Broker) -> Self {
        Self { image: broker.image(), leaders: BTreeSet::new() }
    }

    /// The leader to name beside `error_code`, or `NONE` twice.
    pub fn leader(
        &mut self,
        topic: TopicId,
        index: i32,
        error_code: ErrorCode,
    ) -> (NodeId, LeaderEpoch) {
        let has_moved = matches!(
            error_code,
            ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH
        );
        let partition = self.image.partition(PartitionId { topic, index }).filter(|_| has_moved);
        let leader = partition.and_then(|it| Some((it.leader?, it.leader_epoch)));
        self.leaders.extend(leader.map(|(node, _)| node));
        leader.unwrap_or((NodeId::NONE, LeaderEpoch::NONE))
    }

    /// Where the leaders named so far take `listener`.
    pub fn endpoints<'a>(&'a self, listener: &'a str) -> impl Iterator<Item = LeaderEndpoint> + 'a {
        self.leaders.iter().filter_map(move |&node_id| {
            let broker = self.image.broker(node_id)?;
            let endpoint = broker.endpoint(listener)?;
            let (host, port) = (endpoint.host.clone(), endpoint.port.into());
            Some(LeaderEndpoint { node_id, host, port, rack: broker.rack.clone() })
        })
    }
}
