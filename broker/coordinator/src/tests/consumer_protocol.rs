//! Groups whose members all speak the consumer protocol.

use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::member_epoch::{LEAVE, LEAVE_FOR_NOW};
use klamm_wire::messages::consumer_group_heartbeat::*;
use klamm_wire::messages::offset_fetch::OffsetFetchRequestGroup;

use super::readers::join_request;
use super::stage::*;
use crate::*;

fn pair() -> Stage {
    let mut stage = Stage::new();
    stage.settles(&["ann", "bob"]).beats(&[("ann", "3: o0 o1"), ("bob", "3: o2 o3")]);
    stage
}

pub fn static_pair() -> Stage {
    let mut stage = Stage::new();
    for (name, instance) in [("ann", "a"), ("bob", "b"), ("bob2", "b")] {
        stage.reader(name).instance_id = Some(instance.into());
    }
    stage.settles(&["ann", "bob"]);
    stage
}

#[test]
fn a_partition_moves_only_once_its_owner_has_given_it_up() {
    let mut stage = Stage::new();
    stage.beats(&[("ann", "2: o0 o1 o2 o3"), ("bob", "3:"), ("ann", "2: o0 o1"), ("bob", "3:")]);
    assert_eq!(stage.describe_readers().group_state, "Reconciling");
    stage.beats(&[("ann", "3: o0 o1"), ("bob", "3: o2 o3")]);
    stage.departs("ann", LEAVE).beats(&[("bob", "4: o0 o1 o2 o3")]);
}

#[test]
fn a_silent_member_expires_by_its_groups_session_timeout() {
    let mut stage = pair();
    stage.world.timing.session_timeout = 3 * SESSION;
    stage.beats(&[("ann", "3: o0 o1")]).waits(SESSION - MOMENT).beats(&[("ann", "3: o0 o1")]);
    stage.waits(2 * SESSION).beats(&[("ann", "4: o0 o1 o2 o3"), ("bob", "UNKNOWN_MEMBER_ID")]);
}

#[test]
fn a_member_that_withholds_a_partition_is_evicted_after_its_rebalance_timeout() {
    let mut stage = Stage::new();
    stage.world.timing.session_timeout = 10 * REBALANCE;
    stage.beats(&[("ann", "2: o0 o1 o2 o3"), ("bob", "3:")]);
    let stubborn = stage.reader("ann").clone();
    stage.send(&stubborn);
    stage.coordinator_moves().waits(REBALANCE - MOMENT).send(&stubborn);
    stage.beats(&[("bob", "3:")]).waits(MOMENT);
    stage.beats(&[("bob", "4: o0 o1 o2 o3"), ("ann", "UNKNOWN_MEMBER_ID")]);
}

#[test]
fn lost_replies_are_sent_again_and_any_other_epoch_is_fenced() {
    let mut stage = pair();
    stage.departs("bob", LEAVE);
    let unanswered = stage.reader("ann").clone();
    stage.send(&unanswered);
    stage.beats(&[("cat", "5:")]).send(&unanswered);
    stage.beats(&[("cat", "5:"), ("ann", "4: o0 o1 o2 o3"), ("ann", "4: o0 o1")]);

    // A copy that was held up on its way must not pass for a revocation.
    assert_eq!(stage.send(&unanswered).error_code, ErrorCode::FENCED_MEMBER_EPOCH);
    stage.reader("ann").member_epoch = 9;
    stage.beats(&[("ann", "FENCED_MEMBER_EPOCH"), ("cat", "5:")]);
    *stage.reader("ann") = join_request("ann");
    stage.beats(&[("ann", "5: o0 o1"), ("cat", "5: o2 o3")]);
}

#[test]
fn a_plain_heartbeat_writes_nothing_and_waits_for_no_commit() {
    let mut stage = pair();
    let (written, full) = (stage.log.len(), stage.reader("ann").clone());
    let plain = ConsumerGroupHeartbeatRequest {
        group_id: GROUP.into(),
        member_id: "ann".into(),
        member_epoch: 3,
        ..Default::default()
    };
    let skips = |stage: &mut Stage, request| {
        let caller = Caller { version: 1, client_id: "", client_host: "", principal: "" };
        ConsumerHeartbeat { request, caller, random: [0; 16] }.may_skip_commit(&stage.send(request))
    };
    assert!(skips(&mut stage, &plain) && !skips(&mut stage, &full));
    assert_eq!(stage.log.len(), written);
    assert!(!skips(stage.departs("bob", LEAVE), &plain));
}

#[test]
fn an_assignment_is_repeated_until_the_member_reports_it() {
    let mut stage = Stage::new();
    stage.beats(&[
        ("ann", "2: o0 o1 o2 o3"),
        ("bob", "3:"),
        ("ann", "2: o0 o1"),
        ("ann", "3: o0 o1"),
    ]);
    let plain = ConsumerGroupHeartbeatRequest {
        rebalance_timeout_ms: -1,
        topic_partitions: None,
        ..stage.reader("bob").clone()
    };
    let lost = stage.send(&plain).assignment.unwrap();
    assert_eq!(stage.send(&plain).assignment.as_ref(), Some(&lost));
    assert_eq!(stage.coordinator_moves().send(&plain).assignment.as_ref(), Some(&lost));
    let topic_partitions = Some(lost.topic_partitions);
    stage.send(&ConsumerGroupHeartbeatRequest { topic_partitions, ..plain.clone() });
    assert_eq!(stage.send(&plain).assignment, None);
}

/// Java's cooperative consumer gives nothing up while its assignment names such a topic.
#[test]
fn a_member_loses_a_topic_that_it_unsubscribes_from_while_it_is_giving_up_others() {
    let mut stage = Stage::new();
    stage.beats(&[("ann", "2: o0 o1 o2 o3"), ("bob", "3:")]);
    let mut request = stage.reader("ann").clone();
    stage.send(&request);
    request.subscribed_topic_names = Some(Vec::new());
    assert_eq!(stage.send(&request).assignment, Some(Assignment::default()));
}

#[test]
fn a_burst_of_joins_shares_one_assignment_and_is_told_to_ask_again_soon() {
    let mut stage = Stage::new();
    stage.world.timing.assignment_interval = Duration::from_secs(2);
    stage.beats(&[("ann", "2: o0 o1 o2 o3"), ("bob", "2:"), ("cat", "2:")]);
    assert_eq!(stage.describe_readers().group_state, "Assigning");
    let interval = |stage: &mut Stage| {
        let request = stage.reader("bob").clone();
        stage.send(&request).heartbeat_interval_ms
    };
    assert_eq!(interval(&mut stage), 1000);
    stage.waits(Duration::from_secs(2)).settles(&["ann", "bob", "cat"]);
    assert_eq!((interval(&mut stage), stage.describe_readers().assignment_epoch), (5000, 4));
}

#[test]
fn a_static_member_restarts_with_no_new_epoch_and_only_after_it_has_left() {
    let mut stage = static_pair();
    stage.beats(&[("bob2", "UNRELEASED_INSTANCE_ID")]).departs("bob", LEAVE_FOR_NOW);
    stage.coordinator_moves().waits(SESSION - MOMENT);
    stage.beats(&[("ann", "3: o0 o1"), ("bob2", "3: o2 o3"), ("bob", "FENCED_INSTANCE_ID")]);
    stage.coordinator_moves().beats(&[("ann", "3: o0 o1"), ("bob2", "3: o2 o3")]);
}

#[test]
fn a_restart_in_another_rack_moves_nothing_until_the_next_assignment() {
    for (before, after) in
        [(None, Some("east")), (Some("west"), Some("east")), (Some("west"), None)]
    {
        let mut stage = Stage::new();
        for (name, rack) in [("bob", before), ("bob2", after)] {
            stage.reader(name).instance_id = Some("b".into());
            stage.reader(name).rack_id = rack.map(str::to_owned);
        }
        stage.settles(&["ann", "bob"]);
        let (ann, bob) = (stage.beat("ann"), stage.beat("bob"));
        let unchanged = [("bob2", bob.as_str()), ("ann", ann.as_str())];
        stage.departs("bob", LEAVE_FOR_NOW).beats(&unchanged);
        let unrelated = stage.create_topic("unrelated");
        stage.topics_change(&[unrelated]).beats(&unchanged).coordinator_moves().beats(&unchanged);

        if after.is_some() {
            stage.reader("ann").server_assignor = Some("uniform".into());
            stage.settles(&["ann", "bob2"]).beats(&[("bob2", "4: o0 o2")]);
        }
    }
}

#[test]
fn a_static_member_that_missed_the_reply_to_its_join_may_repeat_it() {
    let mut stage = Stage::new();
    stage.reader("ann").instance_id = Some("a".into());
    let join = stage.reader("ann").clone();
    stage.send(&join);
    stage.beats(&[("ann", "2: o0 o1 o2 o3")]);
}

#[test]
fn nobody_waits_for_a_static_member_that_is_away_and_an_admin_can_remove_it() {
    let mut stage = static_pair();
    stage.departs("bob", LEAVE_FOR_NOW).beats(&[("cat", "4: o3")]);
    stage.make_static("admin", "b");
    assert_eq!(stage.leave("admin"), ErrorCode::NONE);
    assert_eq!(stage.leave("admin"), ErrorCode::UNKNOWN_MEMBER_ID);
    stage.beats(&[("cat", "5: o2 o3")]);
}

#[test]
fn a_pattern_follows_topics_as_they_come_and_go() {
    let mut stage = Stage::new();
    stage.reader("ann").subscribed_topic_names = None;
    stage.reader("ann").subscribed_topic_regex = Some("[or].*s|new".into());
    stage.delete_topic("refunds");
    let newer = stage.beats(&[("ann", "2: o0 o1 o2 o3")]).create_topic("newer");
    stage.topics_change(&[newer]).beats(&[("ann", "2: o0 o1 o2 o3")]).create_topic("new");
    // The next coordinator is the first to see this topic.
    stage
        .coordinator_moves()
        .beats(&[("ann", "3: o0 o1 o2 o3 n0 n1 n2 n3")])
        .delete_topic("orders");
    stage.beats(&[("ann", "3: n0 n1 n2 n3"), ("ann", "4: n0 n1 n2 n3")]);
    let refunds = stage.create_topic("refunds");
    stage.topics_change(&[refunds]).beats(&[("ann", "5: n0 n1 n2 n3 r0 r1 r2 r3")]);
    stage.reader("ann").subscribed_topic_regex = Some(String::new());
    stage.beats(&[("ann", "5:"), ("ann", "6:")]);
}

#[test]
fn members_choose_the_assignor_and_racks_steer_uniform() {
    let mut stage = Stage::new();
    stage.reader("ann").rack_id = Some("west".into());
    stage.reader("bob").rack_id = Some("east".into());
    stage.settles(&["ann", "bob"]).beats(&[("ann", "3: o1 o3"), ("bob", "3: o0 o2")]);
    stage.reader("bob").server_assignor = Some("range".into());
    stage.settles(&["ann", "bob"]).beats(&[("ann", "4: o0 o1"), ("bob", "4: o2 o3")]);
    assert_eq!(stage.describe_readers().assignor_name, "range");
}

#[test]
fn a_commit_in_an_older_epoch_passes_for_partitions_held_since() {
    let mut stage = pair();
    stage.departs("bob", LEAVE).beats(&[("ann", "4: o0 o1 o2 o3")]).coordinator_moves();
    let (ok, stale) = (ErrorCode::NONE, ErrorCode::STALE_MEMBER_EPOCH);
    for (epoch, partition, expected) in
        [(4, 3, ok), (2, 0, ok), (1, 0, stale), (3, 3, stale), (5, 0, stale)]
    {
        assert_eq!(stage.commit_in("ann", epoch, partition), expected, "{epoch}, {partition}");
    }
    assert_eq!(stage.commit_in("bob", 3, 3), ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(stage.commit("tool", "orders", 0), ErrorCode::UNKNOWN_MEMBER_ID);
    for (member_epoch, expected) in [(4, ok), (3, stale), (-1, ok)] {
        let (group_id, member_id) = (GROUP.into(), Some("ann".into()));
        let request = OffsetFetchRequestGroup { group_id, member_id, member_epoch, topics: None };
        assert_eq!(stage.fetch(&request, 9).error_code, expected);
    }
    assert_eq!(stage.departs("ann", LEAVE).commit("tool", "orders", 0), ok);
}

#[test]
fn offsets_are_kept_for_the_whole_retention_after_the_last_member_left() {
    let retention = Duration::from_hours(1);
    let mut stage = Stage::with(|settings| settings.offsets_retention = retention);
    stage.world.timing.session_timeout = 10 * retention;
    stage.beats(&[("ann", "2: o0 o1 o2 o3")]).commit_in("ann", 2, 0);
    assert_eq!(stage.call(&DeleteGroup(GROUP.into()), 2).error_code, ErrorCode::NON_EMPTY_GROUP);
    stage.waits(2 * retention).departs("ann", LEAVE).coordinator_moves().waits(retention - MOMENT);
    assert_eq!(stage.offsets(), ["orders/0=7"]);
    assert_eq!(stage.waits(retention).replayed_log(), Stored::default());
}

#[test]
fn a_bad_join_is_told_why_and_leaves_nothing_behind() {
    type Spoil = fn(&mut ConsumerGroupHeartbeatRequest);
    let invalid = ErrorCode::INVALID_REQUEST;
    let cases: [(Spoil, ErrorCode, &str); 9] = [
        (|it| it.group_id.clear(), invalid, "group id"),
        (|it| it.member_id.clear(), invalid, "member id is empty"),
        (|it| it.member_id = "x".repeat(999), invalid, "too long"),
        (|it| it.topic_partitions = None, invalid, "owned partitions"),
        (|it| it.subscribed_topic_names = None, invalid, "topic names"),
        (|it| it.member_epoch = LEAVE_FOR_NOW, invalid, "instance id"),
        (|it| it.member_epoch = 1, ErrorCode::UNKNOWN_MEMBER_ID, "No group"),
        (
            |it| it.server_assignor = Some("x".into()),
            ErrorCode::UNSUPPORTED_ASSIGNOR,
            "uniform, range",
        ),
        (
            |it| it.subscribed_topic_regex = Some("(".into()),
            ErrorCode::INVALID_REGULAR_EXPRESSION,
            "unclosed",
        ),
    ];
    let mut stage = Stage::new();
    for (spoil, code, words) in cases {
        let mut request = join_request("ann");
        spoil(&mut request);
        let response = stage.send(&request);
        assert_eq!(response.error_code, code, "{words}");
        assert!(response.error_message.as_ref().unwrap().contains(words), "{response:?}");
    }
    assert!(stage.log.is_empty() && stage.shard.groups.is_empty());
}

/// The stage checks that each batch fits.
#[test]
fn a_group_stays_within_its_size_and_what_the_log_can_hold() {
    let mut stage = Stage::with(|settings| settings.consumer.max_size = 1);
    stage.world.max_batch_bytes = 1000;
    stage.reader("ann").subscribed_topic_names = Some(vec!["x".repeat(1000)]);
    stage.reader("bob").subscribed_topic_regex = Some("t.*".into());
    for index in 0..40 {
        stage.create_topic(&format!("t{index}"));
    }
    stage.beats(&[("ann", "INVALID_REQUEST")]);
    assert!(stage.beat("bob").starts_with("2: o0"));
    stage.beats(&[("cat", "GROUP_MAX_SIZE_REACHED")]);
    let limits = stage.events.iter().filter(|it| matches!(it, Event::LimitReached { .. }));
    assert_eq!(limits.count(), 2);
}
