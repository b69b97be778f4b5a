//! The edges of a change of protocol. [`super::mixed_fleet`] plays the whole of it.

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::member_epoch::LEAVE;
use klamm_wire::messages::consumer_protocol::*;
use klamm_wire::messages::sync_group::SyncGroupRequestAssignment;

use super::readers::join_request;
use super::stage::*;

fn assignment(user_data: &'static str) -> Bytes {
    let all = TopicPartition { topic: "orders".into(), partitions: vec![0, 1, 2, 3] };
    let user_data = Some(user_data.into());
    encode_versioned(&ConsumerProtocolAssignment { assigned_partitions: vec![all], user_data }, 1)
        .unwrap()
}

/// `old` alone, in generation 1.
pub fn classic_group(mut stage: Stage, assignment: Bytes) -> Stage {
    let mut request = stage.joins("old").sync_request("old");
    let member_id = request.member_id.clone();
    request.assignments = vec![SyncGroupRequestAssignment { member_id, assignment }];
    stage.syncs_with("old", &request).forgets();
    stage
}

pub fn plain_classic_group() -> Stage {
    classic_group(Stage::new(), assignment(""))
}

#[test]
fn a_classic_member_hands_partitions_over_and_can_commit_all_the_way_up_and_down() {
    let mut stage = plain_classic_group();
    stage.beats(&[("new", "3:")]);
    assert_eq!((stage.group_type().as_str(), stage.state().as_str()), ("consumer", "Dead"));
    assert_eq!(stage.heartbeat("old"), ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(stage.commit("old", "orders", 5), ErrorCode::NONE);
    stage.joins("old").hears(&["old follows  in 3 by range"]).syncs("old");
    stage.coordinator_moves().beats(&[("new", "3: o2 o3")]).forgets();
    assert_eq!(stage.heartbeat("old"), ErrorCode::NONE);

    assert_eq!(stage.departs("new", LEAVE).group_type(), "classic");
    assert_eq!(stage.coordinator_moves().heartbeat("old"), ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(stage.commit("old", "orders", 6), ErrorCode::NONE);
    stage.joins("old").hears(&["old leads old in 4 by range"]);
}

#[test]
fn a_downgrade_waits_for_a_classic_member_that_is_an_epoch_behind() {
    let mut stage = plain_classic_group();
    assert_eq!(stage.beats(&[("new", "3:")]).departs("new", LEAVE).group_type(), "consumer");
    assert_eq!(stage.commit("old", "orders", 5), ErrorCode::NONE);
    assert_eq!(stage.joins("old").syncs("old").group_type(), "classic");
}

/// librdkafka would pass an error in answer to its join on to the application.
#[test]
fn a_join_that_is_parked_at_the_upgrade_succeeds() {
    let mut stage = plain_classic_group();
    stage.joins("late").hears(&[]).beats(&[("new", "3:")]).hears(&["late follows  in 3 by range"]);
}

#[test]
fn a_classic_member_that_does_not_rejoin_in_time_is_evicted() {
    let mut stage = plain_classic_group();
    stage.world.timing.session_timeout = 10 * REBALANCE;
    stage.beats(&[("new", "3:")]).waits_heartbeating(REBALANCE, &["old"]);
    stage.beats(&[("new", "4: o0 o1 o2 o3")]);
}

#[test]
fn a_group_that_cannot_be_upgraded_is_left_as_it_was() {
    let mut connect = Stage::new();
    connect.client("old").request.protocol_type = "connect".into();
    let mut streams = Stage::new();
    streams.client("old").request.protocols = protocols(&["stream"], &["orders"]);
    let forbidding = Stage::with(|settings| settings.consumer.may_upgrade = false);
    for (mut stage, words) in [
        (classic_group(connect, assignment("")), "not consumers"),
        (classic_group(forbidding, assignment("")), "migration.policy"),
        (classic_group(streams, assignment("tasks")), "data of its own"),
        (classic_group(Stage::new(), "?".into()), "malformed"),
    ] {
        let response = stage.send(&join_request("new"));
        assert_eq!(response.error_code, ErrorCode::GROUP_ID_NOT_FOUND);
        assert!(response.error_message.unwrap().contains(words), "{words}");
        assert_eq!((stage.heartbeat("old"), stage.state().as_str()), (ErrorCode::NONE, "Stable"));
    }
}

#[test]
fn with_migration_disabled_only_an_empty_group_changes_protocol_and_keeps_its_offsets() {
    let mut stage = Stage::with(|settings| {
        (settings.consumer.may_upgrade, settings.consumer.may_downgrade) = (false, false);
    });
    stage.commit("tool", "orders", 5);
    stage.beats(&[("new", "2: o0 o1 o2 o3")]);
    stage.joins("old").hears(&["old join: INCONSISTENT_GROUP_PROTOCOL"]);
    stage.departs("new", LEAVE).joins("old").hears(&["old leads old in 4 by range"]);
    assert_eq!(stage.offsets(), ["orders/0=5"]);
}

#[test]
fn the_user_data_that_librdkafka_copies_into_assignments_is_no_obstacle() {
    let mut stage = Stage::new();
    stage.client("old").request.protocols = protocols(&["cooperative-sticky"], &["orders"]);
    classic_group(stage, assignment("a copy")).beats(&[("new", "3:")]);
}

#[test]
fn a_newcomer_that_cannot_join_yet_or_at_all_upgrades_nothing() {
    let mut full = classic_group(Stage::with(|it| it.consumer.max_size = 1), assignment(""));
    assert_eq!(full.beats(&[("new", "GROUP_MAX_SIZE_REACHED")]).state(), "Stable");

    let mut streams = Stage::new();
    streams.client("old").request.protocols = protocols(&["stream"], &["orders"]);
    streams.joins("old").beats(&[("new", "COORDINATOR_LOAD_IN_PROGRESS")]);
    assert_eq!(streams.state(), "CompletingRebalance");
}
