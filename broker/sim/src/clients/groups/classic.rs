//! A member of the classic protocol, with an eager or a cooperative assignor.

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, PROTOCOL_TYPE, TopicPartition,
    decode_versioned, encode_versioned,
};
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse, JoinGroupResponseMember,
};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use rand::RngExt;

use super::Group;
use super::member::{Member, Partitions, REBALANCE_TIMEOUT_MS, UNANSWERED};

const ASSIGNOR: &str = "by-turns";
const SESSION_TIMEOUT_MS: i32 = 1200;
const EMBEDDED_VERSION: i16 = 3;
const SETBACKS: [ErrorCode; 3] =
    [ErrorCode::ILLEGAL_GENERATION, ErrorCode::REBALANCE_IN_PROGRESS, ErrorCode::UNKNOWN_MEMBER_ID];

pub async fn take_part(member: &mut Member<'_>) {
    // Two leaders of one generation would then disagree.
    let first_turn = member.client.random.random_range(0..12);
    loop {
        let to_release =
            if member.group.is_cooperative { Partitions::new() } else { member.held() };
        member.release(&to_release).await;
        let Some(joined) = join(member).await else { continue };
        let Some(assigned) = sync(member, joined, first_turn).await else { continue };
        member.witness(&assigned);
        let revoked = &member.held() - &assigned;
        member.take(&(&assigned - &member.held())).await;
        if revoked.is_empty() {
            stay(member).await;
        } else {
            member.release(&revoked).await;
        }
    }
}

/// A static member mostly just goes, as real ones do.
pub async fn leave(member: &mut Member<'_>) {
    if member.id.is_empty() || (member.instance.is_some() && member.client.random.random_bool(0.8))
    {
        return;
    }
    let request = LeaveGroupRequest {
        group_id: member.group.name.clone(),
        members: vec![MemberIdentity {
            member_id: member.id.clone(),
            group_instance_id: member.instance.clone(),
            reason: None,
        }],
        ..Default::default()
    };
    member.ask(&request, |it| it.error_code, &[ErrorCode::UNKNOWN_MEMBER_ID]).await;
}

async fn join(member: &mut Member<'_>) -> Option<JoinGroupResponse> {
    let group = member.group;
    let subscription = ConsumerProtocolSubscription {
        topics: group.topics(),
        owned_partitions: to_wire(group, &member.held()),
        generation_id: member.epoch,
        ..Default::default()
    };
    let metadata = encode_versioned(&subscription, EMBEDDED_VERSION).expect("it is small");
    let request = JoinGroupRequest {
        group_id: group.name.clone(),
        session_timeout_ms: SESSION_TIMEOUT_MS,
        rebalance_timeout_ms: REBALANCE_TIMEOUT_MS,
        member_id: member.id.clone(),
        group_instance_id: member.instance.clone(),
        protocol_type: PROTOCOL_TYPE.into(),
        protocols: vec![JoinGroupRequestProtocol { name: ASSIGNOR.into(), metadata }],
        reason: None,
    };
    let expected = [&SETBACKS[..], &[ErrorCode::MEMBER_ID_REQUIRED]].concat();
    match member.ask(&request, |it| it.error_code, &expected).await {
        (ErrorCode::NONE, Some(joined)) => {
            (member.id, member.epoch) = (joined.member_id.clone(), joined.generation_id);
            return Some(joined);
        }
        (ErrorCode::MEMBER_ID_REQUIRED, Some(refusal)) => member.id = refusal.member_id,
        // Arriving late, this join would disown what the member has been given since. The protocol
        // has no defence against that, so the member becomes another.
        (UNANSWERED, _) if group.is_cooperative => suffer(member, ErrorCode::UNKNOWN_MEMBER_ID),
        (code, _) => suffer(member, code),
    }
    None
}

async fn sync(
    member: &mut Member<'_>,
    joined: JoinGroupResponse,
    first_turn: usize,
) -> Option<Partitions> {
    let group = member.group;
    let must_assign = joined.leader == member.id && !joined.skip_assignment;
    let assignments = must_assign.then(|| assign(group, &joined.members, first_turn));
    let request = SyncGroupRequest {
        group_id: group.name.clone(),
        generation_id: member.epoch,
        member_id: member.id.clone(),
        group_instance_id: member.instance.clone(),
        protocol_type: joined.protocol_type,
        protocol_name: joined.protocol_name,
        assignments: assignments.unwrap_or_default(),
    };
    match member.ask(&request, |it| it.error_code, &SETBACKS).await {
        (ErrorCode::NONE, Some(synced)) => {
            let assignment: ConsumerProtocolAssignment = decode(synced.assignment);
            Some(from_wire(group, &assignment.assigned_partitions))
        }
        (code, _) => {
            suffer(member, code);
            None
        }
    }
}

/// Returns when it has to rejoin.
async fn stay(member: &mut Member<'_>) {
    loop {
        let request = HeartbeatRequest {
            group_id: member.group.name.clone(),
            generation_id: member.epoch,
            member_id: member.id.clone(),
            group_instance_id: member.instance.clone(),
        };
        let (code, _) = member.ask(&request, |it| it.error_code, &SETBACKS).await;
        if !code.is_ok() && !code.is_retriable() {
            return suffer(member, code);
        }
        member.work(code.is_ok()).await;
    }
}

fn suffer(member: &mut Member<'_>, code: ErrorCode) {
    match code {
        ErrorCode::ILLEGAL_GENERATION => member.lose_all(),
        ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::FENCED_INSTANCE_ID => {
            member.lose_all();
            member.id.clear();
        }
        _ => {}
    }
}

/// Deals the partitions out, but withholds each that another member still owns.
fn assign(
    group: &Group,
    members: &[JoinGroupResponseMember],
    first_turn: usize,
) -> Vec<SyncGroupRequestAssignment> {
    let owned_by = |member: &JoinGroupResponseMember| {
        let subscription: ConsumerProtocolSubscription = decode(member.metadata.clone());
        from_wire(group, &subscription.owned_partitions)
    };
    let share = |(place, member): (usize, &JoinGroupResponseMember)| {
        let others = members.iter().filter(|it| it.member_id != member.member_id);
        let withheld: Partitions = others.flat_map(owned_by).collect();
        let turns = (first_turn..).zip(group.partitions.keys());
        let dealt = turns.filter(|(turn, _)| turn % members.len() == place).map(|(_, id)| *id);
        let assigned_partitions = to_wire(group, &(&dealt.collect() - &withheld));
        let assignment = ConsumerProtocolAssignment { assigned_partitions, user_data: None };
        SyncGroupRequestAssignment {
            member_id: member.member_id.clone(),
            assignment: encode_versioned(&assignment, EMBEDDED_VERSION).expect("it is small"),
        }
    };
    members.iter().enumerate().map(share).collect()
}

fn decode<M: klamm_wire::Message>(bytes: Bytes) -> M {
    decode_versioned(bytes).expect("every member has a subscription and an assignment").1
}

fn to_wire(group: &Group, partitions: &Partitions) -> Vec<TopicPartition> {
    let entry = |topic: String| {
        let of_topic = partitions.iter().filter(|id| group.partitions[id] == topic);
        TopicPartition { partitions: of_topic.map(|id| id.index).collect(), topic }
    };
    group.topics().into_iter().map(entry).filter(|it| !it.partitions.is_empty()).collect()
}

fn from_wire(group: &Group, topics: &[TopicPartition]) -> Partitions {
    let is_listed = |name: &String, index| {
        topics.iter().any(|it| it.topic == *name && it.partitions.contains(&index))
    };
    group.partitions.iter().filter(|(id, name)| is_listed(name, id.index)).map(|it| *it.0).collect()
}
