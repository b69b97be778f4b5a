//! The subscriptions and assignments that classic consumers exchange as opaque bytes.

use bytes::Bytes;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartition, decode_versioned,
    encode_versioned,
};
use klamm_wire::{Message, PartitionId};

use super::member::{Member, by_topic, in_topic};
use crate::migration::ClassicMember;
use crate::record::{ClassicProfile, ClassicProtocol, MemberProfile};
use crate::{Partitions, Topics};

pub(super) fn subscription_in(metadata: &Bytes) -> Option<ConsumerProtocolSubscription> {
    decode_versioned(metadata.clone()).ok().map(|(_, subscription)| subscription)
}

pub(crate) fn rack_in(metadata: &Bytes) -> Option<String> {
    subscription_in(metadata)?.rack_id.filter(|rack| !rack.is_empty())
}

/// No bytes at all are an empty assignment.
pub(super) fn assignment_in(bytes: &Bytes) -> Option<ConsumerProtocolAssignment> {
    if bytes.is_empty() {
        return Some(ConsumerProtocolAssignment::default());
    }
    decode_versioned(bytes.clone()).ok().map(|(_, assignment)| assignment)
}

/// The partitions that an assignment names, as far as it can be read and they exist.
pub(crate) fn assigned_in(bytes: &Bytes, topics: &dyn Topics) -> Partitions {
    resolve(&assignment_in(bytes).unwrap_or_default().assigned_partitions, topics)
}

/// Leaves out what does not exist.
pub(super) fn resolve(named: &[TopicPartition], topics: &dyn Topics) -> Partitions {
    let known = named.iter().filter_map(|it| Some((topics.by_name(&it.topic)?, &it.partitions)));
    let partitions = known.flat_map(|(topic, indexes)| {
        in_topic(topic.id, indexes).filter(move |it: &PartitionId| topic.has_partition(it.index))
    });
    partitions.collect()
}

/// The reverse of [`resolve`], for sorted partitions.
pub(crate) fn by_name<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
    topics: &dyn Topics,
) -> Vec<TopicPartition> {
    let named = by_topic(partitions).into_iter().filter_map(|(id, partitions)| {
        Some(TopicPartition { topic: topics.by_id(id)?.name.to_owned(), partitions })
    });
    named.collect()
}

impl ClassicMember {
    /// `None` if its subscription is not a consumer's.
    pub(super) fn profile(&self) -> Option<MemberProfile> {
        let subscription = subscription_in(&self.protocols.first()?.metadata)?;
        let protocols = self.protocols.iter().map(|protocol| ClassicProtocol {
            name: protocol.name.clone(),
            metadata: protocol.metadata.clone(),
        });
        let mut profile = MemberProfile {
            instance_id: self.instance.clone(),
            rack_id: subscription.rack_id.filter(|rack| !rack.is_empty()),
            client_id: self.client_id.clone(),
            client_host: self.client_host.clone(),
            // `JoinGroup` 0 has no rebalance timeout, and uses the session's.
            rebalance_timeout_ms: match self.rebalance_timeout_ms {
                ..0 => self.session_timeout_ms,
                timeout => timeout,
            },
            classic: Some(ClassicProfile {
                session_timeout_ms: self.session_timeout_ms,
                supported_protocols: protocols.collect(),
            }),
            ..Default::default()
        };
        profile.subscribe_to(subscription.topics);
        Some(profile)
    }
}

impl Member {
    /// In order of preference, and none unless it is a classic member.
    pub(super) fn protocols(&self) -> &[ClassicProtocol] {
        self.profile.classic.as_ref().map_or(&[], |classic| &classic.supported_protocols)
    }

    /// What a classic member said it owned when it last joined. An eager one owns nothing then.
    pub(super) fn claims(&self, topics: &dyn Topics) -> Partitions {
        let subscription = self.protocols().first().and_then(|it| subscription_in(&it.metadata));
        resolve(&subscription.unwrap_or_default().owned_partitions, topics)
    }

    /// In the version of its subscription, which it is sure to read.
    pub(super) fn classic_assignment(&self, topics: &dyn Topics) -> Bytes {
        let assigned_partitions = by_name(self.assigned.keys(), topics);
        let assignment = ConsumerProtocolAssignment { assigned_partitions, user_data: None };
        let prefix = self.protocols().first().and_then(|it| it.metadata.first_chunk().copied());
        let version = prefix.map_or(0, i16::from_be_bytes);
        let version = version.clamp(0, ConsumerProtocolAssignment::VERSIONS.max);
        // Only a string can be too long to encode, and topic names are short.
        encode_versioned(&assignment, version).unwrap_or_default()
    }
}
