use klamm_wire::messages::offset_delete::*;
use klamm_wire::messages::offset_fetch::*;
use klamm_wire::{ErrorCode, LeaderEpoch, TopicId};

use super::stage::*;
use crate::{GroupRequest, Stored, join_offset_fetch, split_offset_fetch};

fn fetch_request(name: &str, topic_id: TopicId, partitions: &[i32]) -> OffsetFetchRequestGroup {
    let topic = OffsetFetchRequestTopics {
        name: name.into(),
        topic_id,
        partition_indexes: partitions.into(),
    };
    OffsetFetchRequestGroup {
        group_id: GROUP.into(),
        topics: Some(vec![topic]),
        ..Default::default()
    }
}

fn fetch(
    stage: &mut Stage,
    request: &OffsetFetchRequestGroup,
    version: i16,
) -> Vec<(i64, ErrorCode)> {
    let partitions = stage.fetch(request, version).topics.remove(0).partitions;
    partitions.iter().map(|p| (p.committed_offset, p.error_code)).collect()
}

pub fn delete_offset(stage: &mut Stage, topic: &str) -> ErrorCode {
    let partitions = vec![OffsetDeleteRequestPartition { partition_index: 0 }];
    let topics = vec![OffsetDeleteRequestTopic { name: topic.into(), partitions }];
    let response = stage.call(&OffsetDeleteRequest { group_id: GROUP.into(), topics }, 0);
    response.topics.first().map_or(response.error_code, |topic| topic.partitions[0].error_code)
}

#[test]
fn commit_metadata_and_the_leader_epoch_round_trip() {
    let mut stage = Stage::new();
    let mut commit = stage.commit_request("ann", "orders", 42);
    commit.topics[0].partitions[0].committed_metadata = Some("checkpoint".into());
    commit.topics[0].partitions[0].committed_leader_epoch = LeaderEpoch(5);
    stage.call(&commit, 8);

    let request = fetch_request("orders", TopicId::ZERO, &[0, 1, 0]);
    let partitions = stage.coordinator_moves().fetch(&request, 9).topics.remove(0).partitions;
    let found: Vec<_> = partitions
        .iter()
        .map(|p| (p.committed_offset, p.committed_leader_epoch, p.metadata.as_deref()))
        .collect();
    assert_eq!(
        found,
        [(42, LeaderEpoch(5), Some("checkpoint")), (-1, LeaderEpoch::NONE, Some(""))]
    );
}

#[test]
fn each_partition_of_a_commit_is_judged_by_itself() {
    let mut stage = Stage::new();
    let mut commit = stage.commit_request("ann", "orders", 1);
    let partitions = &mut commit.topics[0].partitions;
    *partitions = vec![partitions[0].clone(); 4];
    partitions[1].partition_index = 4;
    partitions[2].partition_index = -1;
    partitions[3].partition_index = 3;
    partitions[3].committed_metadata = Some("x".repeat(4_097));

    let response = stage.call(&commit, 8);
    let errors: Vec<_> = response.topics[0].partitions.iter().map(|p| p.error_code).collect();
    let unknown = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
    assert_eq!(errors, [ErrorCode::NONE, unknown, unknown, ErrorCode::OFFSET_METADATA_TOO_LARGE]);
    assert_eq!(stage.commit("ann", "missing", 1), unknown);
    assert_eq!(stage.offsets(), ["orders/0=1"]);
}

#[test]
fn an_outsider_commits_only_while_the_group_is_empty() {
    let mut stage = Stage::new();
    assert_eq!(stage.commit("tool", "orders", 1), ErrorCode::NONE);
    assert_eq!(stage.forms(&["ann"]).commit("tool", "orders", 2), ErrorCode::UNKNOWN_MEMBER_ID);
    stage.leave("ann");
    assert_eq!(stage.commit("ann", "orders", 3), ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(stage.commit("tool", "orders", 4), ErrorCode::NONE);
    assert_eq!(stage.offsets(), ["orders/0=4"]);
}

#[test]
fn a_member_commits_before_it_rejoins_but_not_before_it_has_its_new_assignment() {
    let mut stage = Stage::new();
    assert_eq!(stage.forms(&["ann"]).joins("bob").commit("ann", "orders", 1), ErrorCode::NONE);
    assert_eq!(stage.joins("ann").commit("ann", "orders", 2), ErrorCode::REBALANCE_IN_PROGRESS);
    stage.syncs("ann").client("ann").generation = 1;
    assert_eq!(stage.commit("ann", "orders", 3), ErrorCode::ILLEGAL_GENERATION);
    assert_eq!(stage.offsets(), ["orders/0=1"]);
}

#[test]
fn a_commit_counts_as_a_heartbeat() {
    let mut stage = Stage::new();
    stage.forms(&["ann"]).waits(SESSION - MOMENT).commit("ann", "orders", 1);
    assert_eq!(stage.waits(SESSION - MOMENT).state(), "Stable");
}

#[test]
fn a_member_of_a_missing_group_gets_the_error_that_its_version_knows() {
    let mut stage = Stage::new();
    stage.client("ann").generation = 3;
    let commit = stage.commit_request("ann", "orders", 1);
    for (version, error) in [(8, ErrorCode::ILLEGAL_GENERATION), (9, ErrorCode::GROUP_ID_NOT_FOUND)]
    {
        assert_eq!(stage.call(&commit, version).topics[0].partitions[0].error_code, error);
    }
}

#[test]
fn version_10_names_topics_by_id() {
    let mut stage = Stage::new();
    let id = stage.create_topic("returns");
    let mut commit = stage.commit_request("ann", "", 9);
    commit.topics[0].topic_id = id;
    assert_eq!(stage.call(&commit, 10).topics[0].topic_id, id);
    assert_eq!(stage.offsets(), ["returns/0=9"]);

    let by_id = fetch_request("", id, &[0]);
    assert_eq!(fetch(&mut stage, &by_id, 10), [(9, ErrorCode::NONE)]);
    let all = OffsetFetchRequestGroup { topics: None, ..by_id.clone() };
    assert_eq!(stage.fetch(&all, 10).topics[0].topic_id, id);

    stage.create_topic("returns");
    assert_eq!(fetch(&mut stage, &by_id, 10), [(-1, ErrorCode::UNKNOWN_TOPIC_ID)]);
    assert_eq!(
        stage.call(&commit, 10).topics[0].partitions[0].error_code,
        ErrorCode::UNKNOWN_TOPIC_ID
    );
}

#[test]
fn fetches_before_version_8_have_one_group_and_version_1_has_errors_per_partition() {
    let mut stage = Stage::new();
    stage.commit("ann", "orders", 5);
    let topic = OffsetFetchRequestTopic { name: "orders".into(), partition_indexes: vec![0] };
    let request = OffsetFetchRequest {
        group_id: GROUP.into(),
        topics: Some(vec![topic]),
        ..Default::default()
    };
    let group = split_offset_fetch(request, 7).remove(0);
    let response = join_offset_fetch(vec![stage.call(&group, 7)], 7);
    assert_eq!(response.topics[0].partitions[0].committed_offset, 5);

    let error = ErrorCode::NOT_COORDINATOR;
    assert_eq!(join_offset_fetch(vec![group.refusal(error, 2)], 2).error_code, error);
    let oldest = join_offset_fetch(vec![group.refusal(error, 1)], 1);
    assert_eq!(oldest.topics[0].partitions[0].error_code, error);
}

#[test]
fn deleting_a_topic_drops_its_offsets() {
    let mut stage = Stage::new();
    stage.commit("ann", "orders", 5);
    stage.commit("ann", "refunds", 6);
    stage.delete_topic("orders");
    assert_eq!(stage.replayed_log().offset_count(), 1);
    assert_eq!(stage.offsets(), ["refunds/0=6"]);
    let request = fetch_request("orders", TopicId::ZERO, &[0]);
    assert_eq!(fetch(&mut stage, &request, 9), [(-1, ErrorCode::NONE)]);
}

#[test]
fn a_topic_that_was_recreated_behind_the_shards_back_inherits_nothing() {
    let mut stage = Stage::new();
    stage.commit("ann", "orders", 5);
    stage.create_topic("orders");
    assert!(stage.offsets().is_empty());
    let request = fetch_request("orders", TopicId::ZERO, &[0]);
    assert_eq!(fetch(&mut stage, &request, 9), [(-1, ErrorCode::NONE)]);
    assert_eq!(stage.coordinator_moves().replayed_log(), Stored::default());
}

#[test]
fn only_offsets_that_no_member_reads_can_be_deleted() {
    let mut stage = Stage::new();
    assert_eq!(delete_offset(&mut stage, "orders"), ErrorCode::GROUP_ID_NOT_FOUND);
    stage.forms(&["ann"]).commit("ann", "orders", 1);
    stage.commit("ann", "refunds", 2);
    assert_eq!(delete_offset(&mut stage, "orders"), ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC);
    assert_eq!(delete_offset(&mut stage, "missing"), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(delete_offset(&mut stage, "refunds"), ErrorCode::NONE);
    assert_eq!(stage.coordinator_moves().offsets(), ["orders/0=1"]);
}

#[test]
fn members_whose_subscriptions_cannot_be_read_protect_every_offset() {
    let mut stage = Stage::new();
    stage.client("ann").request.protocols[0].metadata = b"\0\0\x7f\xff\xff\xff"[..].into();
    stage.forms(&["ann"]);
    assert_eq!(delete_offset(&mut stage, "refunds"), ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC);

    stage.leave("ann");
    stage.client("bob").request.protocol_type = "connect".into();
    stage.forms(&["bob"]);
    assert_eq!(delete_offset(&mut stage, "refunds"), ErrorCode::NON_EMPTY_GROUP);
}
