use klamm_client::{Consumer, GroupConfig, OffsetReset, ReadConfig, TopicPartition};
use klamm_wire::batch::{BatchBuilder, Compression};
use klamm_wire::messages::consumer_protocol::{ConsumerProtocolAssignment, decode_versioned};
use klamm_wire::messages::fetch::{
    FetchRequest, FetchResponse, FetchableTopicResponse, PartitionData,
};
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupResponse, JoinGroupResponseMember,
};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitResponse, OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use klamm_wire::{ApiKey, ErrorCode, NodeId};

use crate::script::{Call, Script, TOPIC, TOPIC_ID};

const MEMBER: &str = "member";

/// Makes the consumer its group's only member, and returns how many partitions it gave itself.
async fn admit(script: &mut Script, join: Call<JoinGroupRequest>) -> usize {
    let metadata = join.request.protocols[0].metadata.clone();
    join.answer(&JoinGroupResponse {
        generation_id: 1,
        leader: MEMBER.into(),
        member_id: MEMBER.into(),
        members: vec![JoinGroupResponseMember {
            member_id: MEMBER.into(),
            metadata,
            ..Default::default()
        }],
        ..Default::default()
    });
    let sync = script.expect::<SyncGroupRequest>(0).await;
    let assignment = sync.request.assignments[0].assignment.clone();
    sync.answer(&SyncGroupResponse { assignment: assignment.clone(), ..Default::default() });
    let (_, decoded) =
        decode_versioned::<ConsumerProtocolAssignment>(assignment).expect("it is well formed");
    decoded.assigned_partitions.iter().map(|topic| topic.partitions.len()).sum()
}

async fn joining(script: &Script, instance_id: Option<&str>) -> Consumer {
    let instance_id = instance_id.map(str::to_owned);
    let group = GroupConfig { instance_id, ..GroupConfig::new("g", vec![TOPIC.into()]) };
    Consumer::join(script.client(), ReadConfig::default(), group)
        .await
        .expect("the cluster is there")
}

/// A member that has resumed from offset 10, and has fetched the records from there to 12.
async fn reading(script: &mut Script, instance_id: Option<&str>) -> Consumer {
    let consumer = joining(script, instance_id).await;
    let join = script.expect(0).await;
    admit(script, join).await;
    script.committed(0, 10).await;
    assert_eq!(fetch(script, 0, three_records_from(10)).await, 10);
    consumer
}

fn three_records_from(offset: i64) -> PartitionData {
    let mut builder = BatchBuilder::new(Compression::Zstd).base_offset(offset);
    (0..3).for_each(|_| builder.push(1, None, Some(b"value"), &[]));
    PartitionData { records: builder.build().ok(), ..Default::default() }
}

/// Answers the next fetch, and returns the offset that it asked for.
async fn fetch(script: &mut Script, broker: usize, data: PartitionData) -> i64 {
    let topic =
        FetchableTopicResponse { topic_id: TOPIC_ID, partitions: vec![data], ..Default::default() };
    let response = FetchResponse { responses: vec![topic], ..Default::default() };
    script.expect::<FetchRequest>(broker).await.answer(&response).topics[0].partitions[0]
        .fetch_offset
}

async fn heartbeat(script: &mut Script, error_code: ErrorCode) {
    let response = HeartbeatResponse { error_code, ..Default::default() };
    script.expect::<HeartbeatRequest>(0).await.answer(&response);
}

/// Answers the next commit, and returns its offset.
async fn commit(script: &mut Script, broker: usize, error_code: ErrorCode) -> i64 {
    let partitions = vec![OffsetCommitResponsePartition { partition_index: 0, error_code }];
    let topics = vec![OffsetCommitResponseTopic { partitions, ..Default::default() }];
    let response = OffsetCommitResponse { topics, ..Default::default() };
    script.expect::<OffsetCommitRequest>(broker).await.answer(&response).topics[0].partitions[0]
        .committed_offset
}

#[tokio::test]
async fn closing_commits_only_what_was_marked_follows_the_coordinator_and_leaves() {
    let mut script = Script::start(&[0]).await;
    script.world.lock().accepts_heartbeats = true;
    let mut consumer = reading(&mut script, None).await;
    consumer.receive().await.unwrap().mark_processed(2);
    let closing = tokio::spawn(consumer.close());

    script.world.lock().coordinator = 1;
    assert_eq!(commit(&mut script, 0, ErrorCode::NOT_COORDINATOR).await, 12);
    assert_eq!(commit(&mut script, 1, ErrorCode::NONE).await, 12);
    let left = script.expect::<LeaveGroupRequest>(1).await.answer(&LeaveGroupResponse::default());
    assert_eq!(left.members[0].member_id, MEMBER);
    closing.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_static_member_commits_and_does_not_leave() {
    let mut script = Script::start(&[0]).await;
    script.world.lock().accepts_heartbeats = true;
    let mut consumer = reading(&mut script, Some("pod-0")).await;
    consumer.receive().await.unwrap().mark_processed(3);
    let closing = tokio::spawn(consumer.close());
    assert_eq!(commit(&mut script, 0, ErrorCode::NONE).await, 13);
    closing.await.unwrap().unwrap();
    assert!(!script.has_unanswered(ApiKey::LEAVE_GROUP));
}

#[tokio::test]
async fn a_rebalance_waits_for_a_blocked_caller_with_heartbeats_and_commits_before_joining() {
    let mut script = Script::start(&[0]).await;
    let mut consumer = reading(&mut script, None).await;
    let mut delivery = consumer.receive().await.unwrap();
    fetch(&mut script, 0, three_records_from(13)).await;
    let _abandoned = script.expect::<FetchRequest>(0).await;

    heartbeat(&mut script, ErrorCode::REBALANCE_IN_PROGRESS).await;
    heartbeat(&mut script, ErrorCode::REBALANCE_IN_PROGRESS).await;
    assert!(
        !script.has_unanswered(ApiKey::JOIN_GROUP) && !script.has_unanswered(ApiKey::OFFSET_COMMIT)
    );
    delivery.mark_processed(3);
    drop(delivery);
    assert_eq!(commit(&mut script, 0, ErrorCode::NONE).await, 13);

    // Another member has read on meanwhile, so what was fetched ahead is not delivered.
    let join = script.expect(0).await;
    admit(&mut script, join).await;
    script.committed(0, 50).await;
    fetch(&mut script, 0, three_records_from(50)).await;
    assert_eq!(consumer.receive().await.unwrap().records()[0].offset, 50);
}

#[tokio::test]
async fn a_member_that_was_thrown_out_commits_nothing_and_joins_with_a_new_id() {
    let mut script = Script::start(&[0]).await;
    let mut consumer = reading(&mut script, None).await;
    consumer.receive().await.unwrap().mark_processed(3);
    heartbeat(&mut script, ErrorCode::UNKNOWN_MEMBER_ID).await;

    let error_code = ErrorCode::MEMBER_ID_REQUIRED;
    let offer = JoinGroupResponse { error_code, member_id: "new".into(), ..Default::default() };
    assert_eq!(script.expect::<JoinGroupRequest>(0).await.answer(&offer).member_id, "");
    assert_eq!(script.expect::<JoinGroupRequest>(0).await.request.member_id, "new");
    assert!(!script.has_unanswered(ApiKey::OFFSET_COMMIT));
}

#[tokio::test]
async fn a_fenced_static_member_stops() {
    let mut script = Script::start(&[0]).await;
    let mut consumer = reading(&mut script, Some("pod-0")).await;
    drop(consumer.receive().await.unwrap());
    heartbeat(&mut script, ErrorCode::FENCED_INSTANCE_ID).await;
    assert_eq!(consumer.receive().await.err().unwrap().code(), Some(ErrorCode::FENCED_INSTANCE_ID));
}

#[tokio::test]
async fn the_leader_rebalances_when_a_topic_appears() {
    let mut script = Script::start(&[]).await;
    script.world.lock().accepts_heartbeats = true;
    let _consumer = joining(&script, None).await;
    let join = script.expect(0).await;
    assert_eq!(admit(&mut script, join).await, 0);

    script.world.lock().leaders = vec![0, 1];
    let join = script.expect(0).await;
    assert_eq!(admit(&mut script, join).await, 2);
    assert!(!script.world.lock().was_asked_to_create);
}

#[tokio::test]
async fn a_reader_follows_a_preferred_replica_and_resets_only_on_the_leaders_word() {
    let mut script = Script::start(&[0]).await;
    let read = ReadConfig { reset: OffsetReset::Earliest, rack: Some("zone-b".into()) };
    let partitions = [TopicPartition::new(TOPIC, 0)];
    let mut consumer = Consumer::assign(script.client(), read, &partitions).await.unwrap();
    let out_of_range =
        || PartitionData { error_code: ErrorCode::OFFSET_OUT_OF_RANGE, ..Default::default() };

    let brokers = async {
        assert_eq!(script.list_offsets(0, ErrorCode::NONE, 5).await, [(0, -2)]);
        let redirect = PartitionData { preferred_read_replica: NodeId(1), ..Default::default() };
        assert_eq!(fetch(&mut script, 0, redirect).await, 5);
        assert_eq!(fetch(&mut script, 1, out_of_range()).await, 5);
        assert_eq!(fetch(&mut script, 0, out_of_range()).await, 5);
        script.list_offsets(0, ErrorCode::NONE, 31).await;
        assert_eq!(fetch(&mut script, 0, three_records_from(30)).await, 31);
        assert_eq!(script.expect::<FetchRequest>(0).await.request.rack_id, "zone-b");
    };
    let (delivery, ()) = tokio::join!(consumer.receive(), brokers);
    assert_eq!(
        Vec::from_iter(delivery.unwrap().records().iter().map(|record| record.offset)),
        [31, 32]
    );
}

#[tokio::test]
async fn a_reader_follows_its_partition_to_a_new_leader() {
    let mut script = Script::start(&[0]).await;
    let mut consumer = reading(&mut script, None).await;
    consumer.receive().await.unwrap().mark_processed(3);
    let unanswered = script.expect::<FetchRequest>(0).await;
    script.world.lock().leaders[0] = 1;
    script.world.lock().dead = Some(0);
    drop(unanswered);
    assert_eq!(fetch(&mut script, 1, three_records_from(13)).await, 13);
    assert_eq!(consumer.receive().await.unwrap().records()[0].offset, 13);
}
