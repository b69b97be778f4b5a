//! A member of the consumer protocol (KIP-848).

use std::collections::BTreeMap;

use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, TopicPartitions, member_epoch,
};
use klamm_wire::{ErrorCode, PartitionId};
use rand::RngExt;

use super::member::{Member, Partitions, REBALANCE_TIMEOUT_MS};
use crate::clock::ms;
use crate::plan::{pick, rack_of};

const FENCES: [ErrorCode; 2] = [ErrorCode::FENCED_MEMBER_EPOCH, ErrorCode::UNKNOWN_MEMBER_ID];

pub async fn take_part(member: &mut Member<'_>) {
    member.id = format!("{:08x}", member.client.random.random::<u32>());
    let profile = profile(member);
    let mut expected = FENCES.to_vec();
    // Its predecessor has crashed, and that session has yet to end.
    expected.extend(member.instance.as_ref().map(|_| ErrorCode::UNRELEASED_INSTANCE_ID));
    // `acknowledged` is what the coordinator is known to have heard that the member holds.
    let (mut assigned, mut acknowledged) = (Partitions::new(), None);
    loop {
        let held = member.held();
        // A heartbeat that was given up may arrive late and use up the news of an assignment,
        // which only a full one brings again.
        let is_full = acknowledged.is_none() || member.client.random.random_bool(0.2);
        let request = ConsumerGroupHeartbeatRequest {
            topic_partitions: (is_full || acknowledged.as_ref() != Some(&held))
                .then(|| to_wire(&held)),
            ..heartbeat(member, if is_full { profile.clone() } else { Default::default() })
        };
        let (code, response) = member.ask(&request, |it| it.error_code, &expected).await;
        acknowledged = code.is_ok().then(|| held.clone());
        if let Some(response) = response.filter(|_| code.is_ok()) {
            member.epoch = response.member_epoch;
            if let Some(assignment) = response.assignment {
                assigned = from_wire(&assignment.topic_partitions);
                member.witness(&assigned);
            }
        } else if !code.is_retriable() {
            member.lose_all();
            assigned.clear();
            member.client.idle(ms(100)).await;
            continue;
        }
        // It may take a few heartbeats to react.
        if held == assigned || member.client.random.random_bool(0.3) {
            member.work(code.is_ok() && held == assigned).await;
        } else {
            member.release(&(&held - &assigned)).await;
            member.take(&(&assigned - &held)).await;
        }
    }
}

pub async fn leave(member: &mut Member<'_>) {
    if member.id.is_empty() {
        return;
    }
    let means_to_return = member.instance.is_some() && member.client.random.random_bool(0.8);
    member.epoch = if means_to_return { member_epoch::LEAVE_FOR_NOW } else { member_epoch::LEAVE };
    let request = heartbeat(member, Default::default());
    // Its join may never have arrived.
    let expected = [ErrorCode::UNKNOWN_MEMBER_ID, ErrorCode::GROUP_ID_NOT_FOUND];
    member.ask(&request, |it| it.error_code, &expected).await;
}

/// The fields that only a full heartbeat has.
fn profile(member: &mut Member<'_>) -> ConsumerGroupHeartbeatRequest {
    let (topics, rack) = (member.group.topics(), rack_of(member.client.any_broker()));
    let random = &mut member.client.random;
    let (names, regex) = if random.random_bool(0.2) {
        (Vec::new(), topics.join("|"))
    } else {
        (topics, String::new())
    };
    ConsumerGroupHeartbeatRequest {
        rack_id: random.random_bool(0.5).then_some(rack),
        rebalance_timeout_ms: REBALANCE_TIMEOUT_MS,
        subscribed_topic_names: Some(names),
        subscribed_topic_regex: Some(regex),
        server_assignor: pick(random, &[None, None, Some("uniform"), Some("range")])
            .map(Into::into),
        ..Default::default()
    }
}

fn heartbeat(
    member: &Member<'_>,
    rest: ConsumerGroupHeartbeatRequest,
) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest {
        group_id: member.group.name.clone(),
        member_id: member.id.clone(),
        member_epoch: member.epoch,
        instance_id: member.instance.clone(),
        ..rest
    }
}

fn to_wire(partitions: &Partitions) -> Vec<TopicPartitions> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    partitions.iter().for_each(|id| topics.entry(id.topic).or_default().push(id.index));
    let entry = |(topic_id, partitions)| TopicPartitions { topic_id, partitions };
    topics.into_iter().map(entry).collect()
}

fn from_wire(topics: &[TopicPartitions]) -> Partitions {
    let ids = topics.iter().flat_map(|it| it.partitions.iter().map(|&index| (it.topic_id, index)));
    ids.map(|(topic, index)| PartitionId { topic, index }).collect()
}
