use klamm_wire::ErrorCode;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::sync_group::SyncGroupRequest;

use super::stage::*;
use super::static_members::static_pair;
use crate::GroupRequest;

#[test]
fn members_and_offsets_survive_a_move_with_no_rebalance() {
    let mut stage = Stage::new();
    stage.forms(&["ann", "bob"]).commit("ann", "orders", 7);
    let before = stage.describe();

    stage.waits(SESSION - MOMENT).coordinator_moves().waits(SESSION - MOMENT);
    assert_eq!(stage.describe(), before);
    assert_eq!(stage.offsets(), ["orders/0=7"]);
    assert_eq!(stage.heartbeat("ann"), ErrorCode::NONE);
    stage.syncs("bob").hears(&["bob gets [bob@2]"]);
}

#[test]
fn a_member_that_died_during_the_move_still_expires() {
    let mut stage = Stage::new();
    stage.forms(&["ann", "bob"]).coordinator_moves().waits_heartbeating(SESSION, &["ann"]);
    stage.joins("ann").hears(&["ann leads ann in 3 by range"]);
}

#[test]
fn static_members_restart_before_and_after_a_move_with_no_rebalance() {
    let mut stage = static_pair();
    stage.restarts("bob").hears(&["bob follows ann in 2 by range"]);
    assert_eq!(stage.coordinator_moves().heartbeat("bob"), ErrorCode::NONE);

    stage.restarts("ann").hears(&["ann leads ann+bob in 2 by range, skipping assignment"]);
    stage.syncs("ann").hears(&["ann gets [ann@2]"]);
}

#[test]
fn a_move_between_join_and_sync_neither_fences_a_new_id_nor_reuses_the_generation() {
    let mut stage = static_pair();
    stage.joins("ann").restarts("bob");
    stage.hears(&["ann leads ann+bob in 3 by range", "bob follows ann in 3 by range"]);

    stage.coordinator_moves().syncs("bob").hears(&["bob sync: REBALANCE_IN_PROGRESS"]);
    stage.joins("ann").joins("bob");
    stage.hears(&["ann leads ann+bob in 4 by range", "bob follows ann in 4 by range"]);
}

#[test]
fn a_loading_coordinator_gives_members_no_error_that_is_fatal_to_them() {
    let loading = ErrorCode::COORDINATOR_LOAD_IN_PROGRESS;
    assert_eq!(HeartbeatRequest::default().refusal(loading, 4).error_code, ErrorCode::NONE);
    assert_eq!(
        SyncGroupRequest::default().refusal(loading, 5).error_code,
        ErrorCode::REBALANCE_IN_PROGRESS
    );
}
