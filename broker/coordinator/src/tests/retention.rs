use std::time::Duration;

use super::stage::*;
use crate::Stored;

const RETENTION: Duration = Duration::from_mins(10);
const CHECK: Duration = Duration::from_mins(1);

fn stage() -> Stage {
    Stage::with(|settings| {
        settings.offsets_retention = RETENTION;
        settings.retention_check_interval = CHECK;
    })
}

#[test]
fn offsets_of_a_consumer_that_assigns_itself_expire_one_by_one_and_then_the_shard_is_idle() {
    let mut stage = stage();
    stage.commit("ann", "orders", 1);
    stage.waits(CHECK).commit("ann", "refunds", 2);
    assert_eq!(stage.waits(RETENTION - CHECK).offsets(), ["refunds/0=2"]);
    assert_eq!(stage.waits(CHECK).state(), "Dead");
    assert_eq!(stage.shard.next_deadline(), None);
}

#[test]
fn a_live_group_keeps_what_it_reads_however_old() {
    let mut stage = stage();
    stage.forms(&["ann"]).commit("ann", "orders", 1);
    stage.commit("ann", "refunds", 2);
    assert_eq!(stage.waits_heartbeating(RETENTION * 2, &["ann"]).offsets(), ["orders/0=1"]);
}

#[test]
fn retention_counts_from_the_last_members_leaving_even_across_a_move() {
    let mut stage = stage();
    stage.forms(&["ann"]).commit("ann", "orders", 1);
    stage.waits_heartbeating(RETENTION, &["ann"]).leave("ann");
    stage.waits(RETENTION / 2).coordinator_moves().waits(RETENTION / 2 - MOMENT);
    assert_eq!(stage.offsets(), ["orders/0=1"]);
    assert_eq!(stage.waits(MOMENT).replayed_log(), Stored::default());
}

#[test]
fn an_offset_that_is_reset_in_a_long_empty_group_gets_the_whole_retention() {
    let mut stage = stage();
    stage.forms(&["ann"]).commit("ann", "orders", 1);
    stage.leave("ann");
    stage.waits(RETENTION - CHECK).commit("tool", "orders", 0);
    assert_eq!(stage.waits(RETENTION - CHECK).offsets(), ["orders/0=0"]);
}

#[test]
fn an_old_client_chooses_its_own_retention() {
    let mut stage = stage();
    let mut commit = stage.commit_request("ann", "orders", 1);
    commit.retention_time_ms = (RETENTION * 2).as_millis().try_into().unwrap();
    stage.call(&commit, 4);
    assert_eq!(stage.coordinator_moves().waits(RETENTION * 2 - MOMENT).offsets(), ["orders/0=1"]);
    assert!(stage.waits(MOMENT).offsets().is_empty());
}
