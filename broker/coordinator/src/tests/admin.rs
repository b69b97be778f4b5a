use klamm_wire::ErrorCode;
use klamm_wire::messages::list_groups::ListGroupsRequest;

use super::stage::*;
use crate::{DeleteGroup, DescribeGroup, Stored};

#[test]
fn a_stable_group_shows_its_protocol_and_a_rebalancing_one_does_not() {
    let mut stage = Stage::new();
    let stable = stage.forms(&["ann"]).describe();
    assert_eq!((&*stable.protocol_type, &*stable.protocol_data), ("consumer", "range"));
    let ann = &stable.members[0];
    assert_eq!((&*ann.client_id, &*ann.client_host), ("ann", "/10.0.0.1"));
    assert_eq!(ann.member_metadata, protocols(&["range"], &["orders"])[0].metadata);
    assert_eq!(ann.member_assignment, "ann@1");

    let rebalancing = stage.joins("bob").describe();
    assert_eq!((&*rebalancing.protocol_data, rebalancing.members.len()), ("", 2));
    assert!(rebalancing.members[0].member_metadata.is_empty());
}

#[test]
fn a_missing_group_is_dead_and_from_version_6_also_an_error() {
    for (version, error) in [(5, ErrorCode::NONE), (6, ErrorCode::GROUP_ID_NOT_FOUND)] {
        let described = Stage::new().call(&DescribeGroup(GROUP.into()), version);
        assert_eq!((&*described.group_state, described.error_code), ("Dead", error));
    }
}

#[test]
fn groups_are_listed_by_state_and_type_in_any_case() {
    let mut stage = Stage::new();
    stage.client("tool").request.group_id = "audit".into();
    stage.forms(&["ann"]).commit("tool", "orders", 1);
    let list = |states: &[&str], types: &[&str]| {
        let request = ListGroupsRequest {
            states_filter: states.iter().map(|state| (*state).into()).collect(),
            types_filter: types.iter().map(|kind| (*kind).into()).collect(),
        };
        stage
            .shard
            .list_groups(&request)
            .into_iter()
            .map(|group| group.group_id)
            .collect::<Vec<_>>()
    };
    assert_eq!(list(&[], &[]), ["audit", GROUP]);
    assert_eq!(list(&["STABLE"], &["Classic"]), [GROUP]);
    assert_eq!(list(&["empty", "Dead"], &[]), ["audit"]);
    assert!(list(&[], &["consumer"]).is_empty());
}

#[test]
fn a_group_is_deleted_with_its_offsets_once_it_is_empty() {
    let mut stage = Stage::new();
    let delete = DeleteGroup(GROUP.into());
    stage.forms(&["ann"]).commit("ann", "orders", 1);
    assert_eq!(stage.call(&delete, 2).error_code, ErrorCode::NON_EMPTY_GROUP);

    stage.leave("ann");
    stage.client("bob").version = 4;
    assert_eq!(stage.joins("bob").call(&delete, 2).error_code, ErrorCode::NONE);
    assert_eq!(stage.replayed_log(), Stored::default());
    assert_eq!(stage.shard.next_deadline(), None);
    assert_eq!(stage.call(&delete, 2).error_code, ErrorCode::GROUP_ID_NOT_FOUND);
}
