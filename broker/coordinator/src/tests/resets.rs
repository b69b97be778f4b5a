use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::member_epoch::LEAVE_FOR_NOW;
use klamm_wire::messages::resets::*;

use super::stage::*;
use crate::{DeleteGroup, Limits};

/// Moves the first partitions of `orders` to `offsets`.
fn request(id: &str, offsets: &[i64]) -> ResetOffsetsRequest {
    let partitions = (0..).zip(offsets).map(|(index, &offset)| WantedOffset { index, offset });
    let topics = vec![WantedTopic { name: "orders".into(), partitions: partitions.collect() }];
    ResetOffsetsRequest { group_id: GROUP.into(), reset_id: id.into(), topics }
}

fn changes(reset: &DescribedReset) -> Vec<(i64, i64)> {
    let partitions = reset.topics.iter().flat_map(|topic| &topic.partitions);
    partitions.map(|it| (it.previous_offset, it.new_offset)).collect()
}

impl Stage {
    #[track_caller]
    fn reset(&mut self, id: &str, offsets: &[i64]) -> ResetOffsetsResponse {
        let response = self.call(&request(id, offsets), 0);
        assert_eq!(response.error_code, ErrorCode::NONE, "{response:?}");
        response
    }

    fn resets(&mut self, id: Option<&str>) -> Vec<DescribedReset> {
        let reset_id = id.map(str::to_owned);
        self.call(&DescribeResetsRequest { group_id: GROUP.into(), reset_id }, 0).resets
    }

    #[track_caller]
    fn refuses(&mut self, request: &ResetOffsetsRequest, code: ErrorCode, words: &str) {
        let before = (self.log.len(), self.shard.groups.len());
        let response = self.call(request, 0);
        assert_eq!(response.error_code, code, "{words}");
        assert!(response.error_message.as_ref().unwrap().contains(words), "{response:?}");
        assert_eq!((self.log.len(), self.shard.groups.len()), before);
    }
}

#[test]
fn the_offsets_and_the_id_are_one_batch_that_a_failover_keeps_or_loses_whole() {
    let mut stage = Stage::new();
    stage.commit("tool", "orders", 9);
    let first = stage.reset("r", &[1, 2]);
    assert_eq!((first.is_repeat, changes(&first.reset)), (false, vec![(9, 1), (-1, 2)]));
    assert_eq!(first.reset.timestamp, stage.world.context().unix_ms);
    assert_eq!(stage.coordinator_moves().offsets(), ["orders/0=1", "orders/1=2"]);
    assert_eq!(stage.resets(Some("r")), [first.reset]);

    stage.log.pop();
    assert_eq!(stage.coordinator_moves().offsets(), ["orders/0=9"]);
    assert_eq!(stage.resets(Some("r")), []);
    assert!(!stage.reset("r", &[1, 2]).is_repeat);
}

#[test]
fn a_used_id_changes_nothing_whatever_has_become_of_the_group() {
    type Fate = fn(&mut Stage);
    let fates: [(&str, Fate); 5] = [
        ("Stable", |stage| _ = stage.forms(&["ann"]).commit("ann", "orders", 7)),
        ("Dead", |stage| _ = stage.call(&DeleteGroup(GROUP.into()), 2)),
        ("Dead", |stage| _ = stage.waits(stage.settings.offsets_retention * 2)),
        ("Empty", |stage| stage.delete_topic("orders")),
        ("Empty", |stage| _ = stage.reset("other", &[3])),
    ];
    for (state, befall) in fates {
        let mut stage = Stage::new();
        let first = stage.reset("r", &[1]).reset;
        befall(&mut stage);
        assert_eq!(stage.state(), state);
        for _ in 0..2 {
            let batches = stage.log.len();
            let again = stage.reset("r", &[5, 5]);
            assert_eq!((again.is_repeat, &again.reset, stage.log.len()), (true, &first, batches));
            stage.coordinator_moves();
        }
    }
}

#[test]
fn any_member_holds_a_reset_back_and_leaves_its_id_unused() {
    let mut classic = Stage::new();
    classic.forms(&["ann"]).refuses(&request("r", &[1]), ErrorCode::NON_EMPTY_GROUP, "has members");
    classic.leave("ann");
    assert!(!classic.reset("r", &[1]).is_repeat);

    let mut stage = Stage::new();
    stage.reader("ann").instance_id = Some("a".into());
    stage.settles(&["ann"]).departs("ann", LEAVE_FOR_NOW);
    stage.refuses(&request("r", &[1]), ErrorCode::NON_EMPTY_GROUP, "has members");
    assert!(!stage.waits(SESSION).reset("r", &[1]).is_repeat);
}

#[test]
fn only_the_newest_resets_keep_their_offsets_and_all_keep_their_ids() {
    let mut stage = Stage::new();
    // Neither their names nor their times give their order.
    for id in ["f", "e", "d", "c", "b", "a"] {
        let batches = stage.coordinator_moves().log.len();
        stage.reset(id, &[1]);
        assert_eq!(stage.log.len(), batches + 1);
    }
    let whole: Vec<_> = stage.resets(None).into_iter().map(|it| it.reset_id).collect();
    assert_eq!(whole, ["a", "b", "c", "d"]);
    let oldest = stage.reset("f", &[2]);
    assert_eq!((oldest.is_repeat, changes(&oldest.reset)), (true, vec![]));
    assert_eq!(stage.resets(Some("f")), [oldest.reset]);
    assert_eq!(&stage.replayed_log(), stage.shard.shared.stored());
}

#[test]
fn an_offset_in_an_earlier_topic_of_the_name_is_no_previous_offset() {
    let mut stage = Stage::new();
    stage.commit("tool", "orders", 9);
    stage.create_topic("orders");
    assert_eq!(changes(&stage.reset("r", &[0]).reset), [(-1, 0)]);
}

#[test]
fn a_bad_request_is_refused_whole_with_its_fault() {
    let good = || request("r", &[1]);
    let twice = ResetOffsetsRequest { topics: [good().topics, good().topics].concat(), ..good() };
    let mut unknown = good();
    unknown.topics[0].name = "x".repeat(32_767);
    let (invalid, missing) = (ErrorCode::INVALID_REQUEST, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    for (request, code, words) in [
        (request("", &[1]), invalid, "1 to 255 bytes, not 0"),
        (request(&"r".repeat(256), &[1]), invalid, "not 256"),
        (request("r", &[]), invalid, "no partition"),
        (request("r", &[1, -1]), invalid, "negative offset"),
        (twice, invalid, "named twice"),
        (request("r", &[1; 5]), missing, "Partition 4 of topic orders does not exist"),
        (unknown, missing, "does not exist"),
        (
            ResetOffsetsRequest { group_id: String::new(), ..good() },
            ErrorCode::INVALID_GROUP_ID,
            "empty",
        ),
    ] {
        Stage::new().refuses(&request, code, words);
    }
}

#[test]
fn a_reset_that_would_take_two_batches_is_refused() {
    let mut stage = Stage::new();
    stage.world.max_batch_bytes = 400;
    stage.refuses(&request("r", &[1; 4]), ErrorCode::INVALID_COMMIT_OFFSET_SIZE, "4 partitions");
    stage.reset("r", &[1]);
    assert_eq!(stage.log.len(), 1);
}

#[test]
fn at_a_limit_a_new_id_is_refused_and_none_is_forgotten() {
    for (limits, words) in [
        (Limits { resets_per_group: 1, ..Limits::default() }, "1 reset ids per group"),
        (Limits { resets: 1, ..Limits::default() }, "1 reset ids per coordinator"),
        (Limits { reset_offsets: 2, ..Limits::default() }, "2 offsets in resets"),
        (Limits { offsets: 1, ..Limits::default() }, "1 offsets per coordinator"),
    ] {
        let mut stage = Stage::with(|settings| settings.limits = limits);
        stage.reset("first", &[1]);
        stage.coordinator_moves().refuses(
            &request("second", &[2, 2]),
            ErrorCode::POLICY_VIOLATION,
            words,
        );
        assert!(stage.reset("first", &[1]).is_repeat);
    }
}
