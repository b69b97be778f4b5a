use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::member_epoch::LEAVE_FOR_NOW;
use klamm_wire::messages::consumer_protocol::*;
use klamm_wire::messages::describe_members::*;
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};

use super::stage::*;
use super::{consumer_protocol, static_members};

const SECOND: Duration = Duration::from_secs(1);

impl Stage {
    fn roster(&mut self) -> DescribeMembersResponse {
        self.call(&DescribeMembersRequest { group_id: GROUP.into() }, 0)
    }

    fn member(&mut self, name: &str) -> DescribedMember {
        self.roster().members.into_iter().find(|it| name_in(&it.member_id) == name).unwrap()
    }

    /// How long it has been silent, how long ago it joined, and its last absence.
    fn times_of(&mut self, name: &str) -> [i64; 3] {
        let member = self.member(name);
        [member.silent_for_ms, member.joined_ago_ms, member.last_absence_ms]
    }
}

fn orders(partitions: &[i32]) -> Vec<TopicPartition> {
    vec![TopicPartition { topic: "orders".into(), partitions: partitions.into() }]
}

#[test]
fn a_classic_member_restarts_in_another_rack_with_its_generation_and_partitions() {
    let mut stage = Stage::new();
    assert_eq!(stage.roster().error_code, ErrorCode::GROUP_ID_NOT_FOUND);
    stage.make_static("ann", "ann");
    let mut sync = stage.joins("ann").sync_request("ann");
    let share =
        ConsumerProtocolAssignment { assigned_partitions: orders(&[1, 2]), user_data: None };
    sync.assignments[0].assignment = encode_versioned(&share, 0).unwrap();
    let before = stage.syncs_with("ann", &sync).member("ann");
    assert_eq!((&before.rack, before.session_timeout_ms, before.is_classic), (&None, 10_000, true));

    let (topics, rack_id) = (vec!["orders".into()], Some("west".to_owned()));
    let moved = ConsumerProtocolSubscription { topics, rack_id, ..Default::default() };
    stage.client("ann").request.protocols[0].metadata = encode_versioned(&moved, 3).unwrap();
    let group = stage.restarts("ann").roster();
    assert_eq!(
        (&*group.group_type, &*group.group_state, group.generation),
        ("classic", "Stable", 1)
    );
    let after = stage.member("ann");
    assert_ne!(after.member_id, before.member_id);
    assert_eq!((after.rack, after.assignment), (moved.rack_id, orders(&[1, 2])));
}

#[test]
fn a_classic_members_times_follow_heartbeats_restarts_and_the_coordinator() {
    let mut stage = static_members::static_pair();
    stage.waits(2 * SECOND).heartbeat("bob");
    assert_eq!(stage.waits(3 * SECOND).times_of("bob"), [3000, 5000, -1]);
    assert_eq!(stage.restarts("bob").waits(SECOND).times_of("bob"), [1000, 1000, 3000]);
    assert_eq!(stage.coordinator_moves().waits(SECOND).times_of("bob"), [1000, -1, -1]);
    // A member that waits for a rebalance is not silent.
    assert_eq!(stage.joins("ann").waits(SECOND).times_of("ann"), [0, -1, -1]);
    assert_eq!(stage.restarts("ann").times_of("ann"), [0, 0, 0]);
}

#[test]
fn a_member_of_the_consumer_protocol_is_away_until_its_successor_comes() {
    let mut stage = consumer_protocol::static_pair();
    stage.waits(SECOND).departs("bob", LEAVE_FOR_NOW).waits(4 * SECOND);
    assert_eq!((stage.member("bob").is_away, stage.times_of("bob")), (true, [4000, 5000, -1]));

    stage.reader("bob2").rack_id = Some("west".into());
    let group = stage.settles(&["bob2"]).waits(SECOND).roster();
    assert_eq!(
        (&*group.group_type, &*group.group_state, group.generation),
        ("consumer", "Stable", 3)
    );
    let expected = DescribedMember {
        is_classic: false,
        member_id: "bob2".into(),
        instance_id: Some("b".into()),
        client_id: "reader".into(),
        client_host: "/10.0.0.1".into(),
        rack: Some("west".into()),
        assignment: orders(&[2, 3]),
        session_timeout_ms: 10_000,
        is_away: false,
        silent_for_ms: 1000,
        was_heard: true,
        joined_ago_ms: 1000,
        blocks_successor: false,
        last_absence_ms: 4000,
    };
    assert_eq!(group.members[1..], [expected]);
}

#[test]
fn a_member_blocks_its_successor_until_it_is_heard_or_removed_by_both_its_ids() {
    let mut stage = consumer_protocol::static_pair();
    let refused = [("bob2", "UNRELEASED_INSTANCE_ID")];
    assert!(stage.beats(&refused).member("bob").blocks_successor);
    assert!(!stage.settles(&["bob"]).member("bob").blocks_successor);

    let (member_id, group_instance_id) = ("bob".into(), Some("b".into()));
    let members = vec![MemberIdentity { member_id, group_instance_id, reason: None }];
    let remove = LeaveGroupRequest { group_id: GROUP.into(), members, ..Default::default() };
    assert_eq!(stage.beats(&refused).call(&remove, 5).members[0].error_code, ErrorCode::NONE);
    stage.settles(&["ann", "bob2"]);
    assert_eq!(stage.call(&remove, 5).members[0].error_code, ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(stage.roster().members.len(), 2);
}

#[test]
fn a_new_coordinator_has_heard_nobody_until_they_speak() {
    let mut stage = static_members::static_pair();
    assert!(!stage.coordinator_moves().member("bob").was_heard);
    stage.heartbeat("bob");
    assert_eq!([stage.member("ann").was_heard, stage.member("bob").was_heard], [false, true]);

    let mut stage = consumer_protocol::static_pair();
    assert!(!stage.coordinator_moves().member("bob").was_heard);
    stage.settles(&["bob"]);
    assert_eq!([stage.member("ann").was_heard, stage.member("bob").was_heard], [false, true]);
}
