use klamm_wire::ErrorCode;
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};

use super::stage::*;

/// Ann leads Bob in generation 2.
pub fn static_pair() -> Stage {
    let mut stage = Stage::new();
    stage.make_static("ann", "ann");
    stage.make_static("bob", "bob");
    stage.forms(&["ann", "bob"]);
    stage
}

#[test]
fn a_follower_restarts_and_gets_its_assignment_back_with_no_rebalance() {
    let mut stage = static_pair();
    stage.restarts("bob").hears(&["bob follows ann in 2 by range"]);
    stage.syncs("bob").hears(&["bob gets [bob@2]"]);
    assert_eq!(stage.heartbeat("ann"), ErrorCode::NONE);
}

#[test]
fn the_leader_restarts_and_is_told_to_skip_the_assignment() {
    let mut stage = static_pair();
    stage.restarts("ann").hears(&["ann leads ann+bob in 2 by range, skipping assignment"]);
    stage.client("ann").to_assign.clear();
    stage.syncs("ann").hears(&["ann gets [ann@2]"]);
    assert_eq!(stage.heartbeat("bob"), ErrorCode::NONE);
}

#[test]
fn before_version_9_a_restarted_leader_is_made_to_think_that_it_follows() {
    let mut stage = static_pair();
    stage.client("ann").version = 8;
    stage.restarts("ann").hears(&["ann follows ann in 2 by range"]);
    stage.syncs("ann").hears(&["ann gets [ann@2]"]);
}

#[test]
fn a_twin_fences_the_member_in_every_request() {
    let mut stage = static_pair();
    stage.make_static("twin", "bob");
    stage.joins("twin").hears(&["twin follows ann in 2 by range"]);

    assert_eq!(stage.heartbeat("bob"), ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(stage.commit("bob", "orders", 1), ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(stage.leave("bob"), ErrorCode::FENCED_INSTANCE_ID);
    stage.syncs("bob").joins("bob");
    stage.hears(&["bob join: FENCED_INSTANCE_ID", "bob sync: FENCED_INSTANCE_ID"]);
}

#[test]
fn a_twin_takes_over_a_parked_join() {
    let mut stage = static_pair();
    stage.make_static("twin", "ann");
    stage.joins("ann").joins("twin").hears(&["ann join: FENCED_INSTANCE_ID"]);
    stage
        .joins("bob")
        .hears(&["bob follows ann in 3 by range", "twin leads ann+bob in 3 by range"]);
}

#[test]
fn a_restart_while_the_leader_assigns_to_the_old_id_starts_over() {
    let mut stage = static_pair();
    stage.joins("ann").joins("bob");
    stage.hears(&["ann leads ann+bob in 3 by range", "bob follows ann in 3 by range"]);
    stage.restarts("bob").syncs("ann").hears(&["ann sync: REBALANCE_IN_PROGRESS"]);
}

#[test]
fn a_restart_that_changes_the_groups_protocol_rebalances() {
    let mut stage = Stage::new();
    stage.make_static("ann", "ann");
    stage.forms(&["ann"]).client("ann").request.protocols = protocols(&["sticky"], &["orders"]);
    stage.restarts("ann").hears(&["ann leads ann in 2 by sticky"]);
}

#[test]
fn a_member_that_misses_a_rebalance_keeps_its_place_but_not_the_lead() {
    let mut stage = static_pair();
    stage.joins("cat").joins("bob").waits_heartbeating(REBALANCE, &["ann"]);
    stage.hears(&["bob leads ann+bob+cat in 3 by range", "cat follows bob in 3 by range"]);
    stage.syncs("bob").restarts("ann").syncs("ann");
    stage.hears(&["ann follows bob in 3 by range", "ann gets [ann@3]", "bob gets [bob@3]"]);
}

#[test]
fn a_rebalance_that_nobody_joins_ends_when_the_sessions_do() {
    let mut stage = Stage::new();
    for name in ["ann", "bob"] {
        stage.make_static(name, name);
    }
    stage.forms(&["ann", "bob"]).client("ann").request.rebalance_timeout_ms = 0;
    stage.restarts("ann").leave("bob");
    assert_eq!(stage.waits(SESSION - MOMENT).state(), "PreparingRebalance");
    assert_eq!(stage.waits(MOMENT).state(), "Empty");
}

#[test]
fn an_administrator_removes_members_by_instance_id() {
    let mut stage = static_pair();
    let members = ["bob", "nobody"]
        .map(|id| MemberIdentity { group_instance_id: Some(id.into()), ..Default::default() });
    let request =
        LeaveGroupRequest { group_id: GROUP.into(), members: members.into(), ..Default::default() };
    let errors: Vec<_> = stage.call(&request, 3).members.iter().map(|m| m.error_code).collect();
    assert_eq!(errors, [ErrorCode::NONE, ErrorCode::UNKNOWN_MEMBER_ID]);
    stage.joins("ann").hears(&["ann leads ann in 3 by range"]);
}
