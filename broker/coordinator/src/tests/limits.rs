use klamm_wire::ErrorCode;

use super::stage::*;

#[test]
fn a_full_group_refuses_a_newcomer_but_lets_a_static_member_restart() {
    let mut stage = Stage::with(|settings| settings.max_group_size = 2);
    stage.make_static("bob", "bob");
    stage.forms(&["ann", "bob"]).joins("cat").hears(&["cat join: GROUP_MAX_SIZE_REACHED"]);
    stage.restarts("bob").hears(&["bob follows ann in 2 by range"]);
}

#[test]
fn a_lowered_maximum_keeps_those_who_rejoin_first() {
    let mut stage = Stage::new();
    stage.forms(&["ann", "bob", "cat"]).settings.max_group_size = 2;
    assert_eq!(stage.coordinator_moves().heartbeat("ann"), ErrorCode::REBALANCE_IN_PROGRESS);
    stage.joins("cat").joins("bob").joins("ann").hears(&[
        "ann join: GROUP_MAX_SIZE_REACHED",
        "bob leads bob+cat in 3 by range",
        "cat follows bob in 3 by range",
    ]);
}

#[test]
fn pending_members_are_bounded_until_they_expire() {
    let mut stage = Stage::with(|settings| settings.limits.pending_members_per_group = 1);
    stage.client("ann").version = 9;
    stage.joins("ann").hears(&["ann join: MEMBER_ID_REQUIRED"]);
    stage.restarts("ann").hears(&["ann join: COORDINATOR_LOAD_IN_PROGRESS"]);
    stage.waits(SESSION).restarts("ann").hears(&["ann join: MEMBER_ID_REQUIRED"]);
}

#[test]
fn members_and_so_parked_requests_are_bounded_across_groups() {
    let mut stage = Stage::with(|settings| settings.limits.members = 2);
    stage.client("cat").request.group_id = "audit".into();
    stage.forms(&["ann", "bob"]).joins("cat").hears(&["cat join: GROUP_MAX_SIZE_REACHED"]);
    stage.leave("bob");
    stage.joins("cat").hears(&["cat leads cat in 1 by range"]);
}

#[test]
fn groups_and_offsets_are_bounded_but_those_that_exist_carry_on() {
    let mut stage = Stage::with(|settings| {
        settings.limits.groups = 1;
        settings.limits.offsets = 2;
    });
    stage.client("bob").request.group_id = "audit".into();
    stage.commit("ann", "orders", 1);
    stage.joins("bob").hears(&["bob join: POLICY_VIOLATION"]);
    assert_eq!(stage.commit("bob", "orders", 1), ErrorCode::POLICY_VIOLATION);

    stage.commit("ann", "refunds", 1);
    stage.create_topic("returns");
    assert_eq!(stage.commit("ann", "returns", 1), ErrorCode::POLICY_VIOLATION);
    assert_eq!(stage.commit("ann", "orders", 2), ErrorCode::NONE);
}

#[test]
fn a_member_with_too_many_protocols_is_refused() {
    let mut stage = Stage::new();
    stage.client("ann").request.protocols = protocols(&["range"; 65], &[]);
    stage.joins("ann").hears(&["ann join: INVALID_REQUEST"]);
}

#[test]
fn the_longest_instance_id_still_gives_a_member_id_that_can_be_stored() {
    let mut stage = Stage::new();
    stage.make_static("ann", &"é".repeat(16_383));
    assert_eq!(stage.forms(&["ann"]).coordinator_moves().heartbeat("ann"), ErrorCode::NONE);
}

#[test]
fn what_the_log_would_refuse_is_refused_before_it_changes_anything() {
    let mut stage = Stage::new();
    stage.world.max_batch_bytes = 2_000;
    stage.client("bob").request.protocols[0].metadata = vec![0; 2_000].into();
    stage.forms(&["ann"]).joins("bob").hears(&["bob join: GROUP_MAX_SIZE_REACHED"]);

    let mut commit = stage.commit_request("ann", "orders", 1);
    commit.topics[0].partitions[0].committed_metadata = Some("x".repeat(2_000));
    let error = stage.call(&commit, 8).topics[0].partitions[0].error_code;
    assert_eq!(error, ErrorCode::INVALID_COMMIT_OFFSET_SIZE);
    assert!(stage.offsets().is_empty());

    let mut sync = stage.joins("ann").hears(&["ann leads ann in 2 by range"]).sync_request("ann");
    sync.assignments[0].assignment = vec![0; 2_000].into();
    stage.syncs_with("ann", &sync).hears(&["ann sync: UNKNOWN_SERVER_ERROR"]);
    assert_eq!(stage.state(), "PreparingRebalance");
}

#[test]
fn the_largest_commit_that_is_accepted_is_one_batch() {
    let mut stage = Stage::new();
    let mut commit = stage.commit_request("ann", "orders", 1);
    commit.retention_time_ms = 1_000;
    commit.topics[0].partitions[0].committed_metadata = Some("x".repeat(4_000));
    commit.topics = vec![commit.topics[0].clone(); 3];
    stage.world.max_batch_bytes = 12_000;
    while !stage.call(&commit, 4).topics[0].partitions[0].error_code.is_ok() {
        stage.world.max_batch_bytes += 1;
    }
    assert_eq!(stage.log.len(), 1);
}
