use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::leave_group::LeaveGroupRequest;

use super::stage::*;
use crate::{Cause, Event};

#[test]
fn a_second_member_makes_the_first_rejoin_and_both_get_their_part() {
    let mut stage = Stage::new();
    stage.joins("ann").hears(&["ann leads ann in 1 by range"]);
    stage.syncs("ann").hears(&["ann gets [ann@1]"]);

    stage.joins("bob").hears(&[]);
    assert_eq!(stage.heartbeat("ann"), ErrorCode::REBALANCE_IN_PROGRESS);
    stage.joins("ann").hears(&["ann leads ann+bob in 2 by range", "bob follows ann in 2 by range"]);

    stage.syncs("bob").hears(&[]);
    assert_eq!(stage.state(), "CompletingRebalance");
    stage.syncs("ann").hears(&["ann gets [ann@2]", "bob gets [bob@2]"]);
    assert_eq!(stage.heartbeat("bob"), ErrorCode::NONE);
}

#[test]
fn from_version_4_a_member_fetches_its_id_before_it_joins() {
    let mut stage = Stage::new();
    stage.client("ann").version = 4;
    stage.joins("ann").hears(&["ann join: MEMBER_ID_REQUIRED"]);
    assert_eq!(stage.state(), "Empty");
    stage.joins("ann").hears(&["ann leads ann in 1 by range"]);
}

#[test]
fn an_id_that_never_comes_back_holds_up_a_rebalance_for_one_session_only() {
    let mut stage = Stage::new();
    stage.forms(&["ann"]).client("bob").version = 4;
    stage.joins("bob").joins("ann").hears(&["bob join: MEMBER_ID_REQUIRED"]);
    stage.waits(SESSION).hears(&["ann leads ann in 2 by range"]);
    stage.joins("bob").hears(&["bob join: UNKNOWN_MEMBER_ID"]);
}

#[test]
fn the_first_rebalance_stays_open_while_members_keep_arriving() {
    let delay = Duration::from_secs(3);
    let mut stage = Stage::with(|settings| settings.initial_rebalance_delay = delay);
    stage.joins("ann").waits(delay - MOMENT).joins("bob").waits(delay).hears(&[]);
    stage
        .waits(MOMENT)
        .hears(&["ann leads ann+bob in 1 by range", "bob follows ann in 1 by range"]);
}

#[test]
fn the_initial_delay_is_not_extended_past_the_rebalance_timeout() {
    let mut stage = Stage::with(|settings| settings.initial_rebalance_delay = REBALANCE * 3 / 4);
    stage.joins("ann").joins("bob").waits(REBALANCE - MOMENT).hears(&[]);
    stage
        .waits(MOMENT)
        .hears(&["ann leads ann+bob in 1 by range", "bob follows ann in 1 by range"]);
}

#[test]
fn a_silent_leader_is_evicted_and_another_member_leads() {
    let mut stage = Stage::new();
    stage.forms(&["ann", "bob"]).waits_heartbeating(SESSION - MOMENT, &["bob"]);
    assert_eq!(stage.heartbeat("bob"), ErrorCode::NONE);
    assert_eq!(stage.waits(MOMENT).heartbeat("bob"), ErrorCode::REBALANCE_IN_PROGRESS);

    let cause = Cause::SessionExpired(stage.client("ann").request.member_id.as_str().into());
    assert_eq!(stage.events.last(), Some(&Event::Rebalancing { group: GROUP.into(), cause }));
    stage.joins("bob").hears(&["bob leads bob in 3 by range"]);
    assert_eq!(stage.heartbeat("ann"), ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_member_that_heartbeats_but_never_rejoins_is_dropped_while_those_who_wait_stay() {
    let mut stage = Stage::new();
    stage.forms(&["ann", "bob"]).joins("ann");
    stage.waits_heartbeating(REBALANCE - MOMENT, &["bob"]).hears(&[]);
    stage.waits(MOMENT).hears(&["ann leads ann in 3 by range"]);
}

#[test]
fn version_0_waits_for_as_long_as_the_session() {
    let mut stage = Stage::new();
    for name in ["ann", "bob"] {
        stage.client(name).version = 0;
        stage.client(name).request.rebalance_timeout_ms = -1;
    }
    stage.forms(&["ann"]).joins("bob").waits_heartbeating(SESSION - MOMENT, &["ann"]).hears(&[]);
    stage.waits(MOMENT).hears(&["bob leads bob in 2 by range"]);
}

#[test]
fn a_new_member_is_sent_away_after_five_minutes_of_an_endless_rebalance() {
    let mut stage = Stage::new();
    stage.client("ann").request.rebalance_timeout_ms = i32::MAX;
    stage.forms(&["ann"]).joins("bob").waits_heartbeating(Duration::from_mins(5), &["ann"]);
    stage.hears(&["bob join: UNKNOWN_MEMBER_ID"]);
}

#[test]
fn a_leader_that_never_hands_in_the_assignment_is_dropped() {
    let mut stage = Stage::new();
    stage.forms(&["ann"]).joins("bob").joins("ann");
    stage.hears(&["ann leads ann+bob in 2 by range", "bob follows ann in 2 by range"]);
    stage.syncs("bob").waits_heartbeating(REBALANCE, &["ann"]);
    stage.hears(&["bob sync: REBALANCE_IN_PROGRESS"]);
    stage.joins("bob").hears(&["bob leads bob in 3 by range"]);
}

#[test]
fn a_follower_that_missed_its_response_causes_no_rebalance_but_a_new_subscription_does() {
    let mut stage = Stage::new();
    stage.forms(&["ann", "bob"]).joins("bob").hears(&["bob follows ann in 2 by range"]);
    stage.syncs("bob").hears(&["bob gets [bob@2]"]);

    stage.client("bob").request.protocols = protocols(&["range"], &["refunds"]);
    assert_eq!(stage.joins("bob").state(), "PreparingRebalance");
}

#[test]
fn a_join_that_is_sent_again_answers_the_one_before() {
    let mut stage = Stage::new();
    stage.forms(&["ann", "bob"]).joins("ann").joins("ann");
    stage.hears(&["ann join: REBALANCE_IN_PROGRESS"]);
    stage.joins("bob").hears(&["ann leads ann+bob in 3 by range", "bob follows ann in 3 by range"]);
}

#[test]
fn the_protocol_with_most_votes_among_those_that_all_support_wins() {
    let mut stage = Stage::new();
    stage.client("ann").request.protocols = protocols(&["range", "sticky"], &[]);
    stage.client("bob").request.protocols = protocols(&["custom", "sticky", "range"], &[]);
    stage.client("cat").request.protocols = protocols(&["custom", "sticky", "range"], &[]);
    assert_eq!(stage.forms(&["ann", "bob", "cat"]).describe().protocol_data, "sticky");
}

#[test]
fn a_member_with_nothing_in_common_is_refused_and_disturbs_nobody() {
    let mut stage = Stage::new();
    stage.client("bob").request.protocols = protocols(&["sticky"], &[]);
    stage.client("cat").request.protocol_type = "connect".into();
    stage.client("dan").request.protocols.clear();
    stage.forms(&["ann"]).joins("bob").joins("cat").joins("dan").hears(&[
        "bob join: INCONSISTENT_GROUP_PROTOCOL",
        "cat join: INCONSISTENT_GROUP_PROTOCOL",
        "dan join: INCONSISTENT_GROUP_PROTOCOL",
    ]);
    assert_eq!(stage.state(), "Stable");

    stage.leave("ann");
    stage.joins("cat").hears(&["cat leads cat in 3 by range"]);
    assert_eq!(stage.describe().protocol_type, "connect");
}

#[test]
fn a_join_with_a_bad_session_group_id_or_member_id_creates_no_group() {
    let mut stage = Stage::new();
    stage.client("ann").request.session_timeout_ms = 5_999;
    stage.client("bob").request.session_timeout_ms = 1_800_001;
    stage.client("cat").request.group_id.clear();
    stage.client("dan").request.member_id = "made-up".into();
    stage.joins("ann").joins("bob").joins("cat").joins("dan").hears(&[
        "ann join: INVALID_SESSION_TIMEOUT",
        "bob join: INVALID_SESSION_TIMEOUT",
        "cat join: INVALID_GROUP_ID",
        "dan join: UNKNOWN_MEMBER_ID",
    ]);
    assert_eq!(stage.shard.next_deadline(), None);
}

#[test]
fn an_old_generation_or_another_protocol_is_refused() {
    let mut stage = Stage::new();
    let mut request = stage.forms(&["ann", "bob"]).sync_request("bob");
    request.protocol_name = Some("sticky".into());
    stage.syncs_with("bob", &request).hears(&["bob sync: INCONSISTENT_GROUP_PROTOCOL"]);

    stage.client("bob").generation = 1;
    stage.syncs("bob").hears(&["bob sync: ILLEGAL_GENERATION"]);
    assert_eq!(stage.heartbeat("bob"), ErrorCode::ILLEGAL_GENERATION);
}

#[test]
fn before_version_3_a_leave_is_answered_at_the_top_level() {
    let mut stage = Stage::new();
    let member_id = stage.forms(&["ann"]).client("ann").request.member_id.clone();
    let request = LeaveGroupRequest { group_id: GROUP.into(), member_id, members: Vec::new() };
    assert_eq!(stage.call(&request, 2).error_code, ErrorCode::NONE);
    assert_eq!(stage.state(), "Empty");
    assert_eq!(stage.call(&request, 2).error_code, ErrorCode::UNKNOWN_MEMBER_ID);
}
