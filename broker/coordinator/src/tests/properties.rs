//! Random plays, with clients that restart, collide and ignore the protocol's order.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::offsets::delete_offset;
use super::stage::*;
use crate::record::{Record, encode_batches};
use crate::{DeleteGroup, Stored};

const NAMES: [&str; 5] = ["ann", "bob", "cat", "dan", "twin"];
const TOPICS: [&str; 2] = ["orders", "refunds"];

#[derive(Clone, Debug)]
enum Step {
    Join(&'static str),
    Restart(&'static str),
    Sync(&'static str),
    Heartbeat(&'static str),
    Leave(&'static str),
    Prefer(&'static str, Vec<&'static str>),
    Commit(&'static str, &'static str, i64),
    /// Everyone joins and syncs, so that plays reach stable groups often.
    Settle,
    Wait(Duration),
    Move,
    DeleteOffset(&'static str),
    DeleteGroup,
    RecreateTopic(&'static str),
}

fn step() -> impl Strategy<Value = Step> {
    let name = || prop::sample::select(&NAMES[..]);
    let topic = || prop::sample::select(&TOPICS[..]);
    let preferences = prop::sample::subsequence(&["range", "sticky", "custom"][..], 1..=3);
    prop_oneof![
        8 => name().prop_map(Step::Join),
        3 => name().prop_map(Step::Restart),
        8 => name().prop_map(Step::Sync),
        3 => name().prop_map(Step::Heartbeat),
        2 => name().prop_map(Step::Leave),
        2 => (name(), preferences.prop_shuffle()).prop_map(|(name, p)| Step::Prefer(name, p)),
        4 => (name(), topic(), 0..100_i64).prop_map(|(n, t, offset)| Step::Commit(n, t, offset)),
        3 => Just(Step::Settle),
        3 => (0..4_000_u64).prop_map(|ms| Step::Wait(Duration::from_millis(ms))),
        1 => (0..90_u64).prop_map(|seconds| Step::Wait(Duration::from_secs(seconds))),
        2 => Just(Step::Move),
        1 => topic().prop_map(Step::DeleteOffset),
        1 => Just(Step::DeleteGroup),
        1 => topic().prop_map(Step::RecreateTopic),
    ]
}

fn play(stage: &mut Stage, step: Step) {
    match step {
        Step::Join(name) => _ = stage.joins(name),
        Step::Restart(name) => _ = stage.restarts(name),
        Step::Sync(name) => _ = stage.syncs(name),
        Step::Heartbeat(name) => _ = stage.heartbeat(name),
        Step::Leave(name) => _ = stage.leave(name),
        Step::Prefer(name, names) => {
            stage.client(name).request.protocols = protocols(&names, &TOPICS[..1])
        }
        Step::Commit(name, topic, offset) => _ = stage.commit(name, topic, offset),
        Step::Settle => {
            for _ in 0..2 {
                for name in NAMES {
                    if !stage.parked.values().any(|(waiter, ..)| *waiter == name) {
                        stage.joins(name);
                    }
                }
            }
            for name in NAMES {
                stage.syncs(name);
            }
        }
        Step::Wait(time) => _ = stage.waits(time),
        Step::Move => _ = stage.coordinator_moves(),
        Step::DeleteOffset(topic) => _ = delete_offset(stage, topic),
        Step::DeleteGroup => _ = stage.call(&DeleteGroup(GROUP.into()), 2),
        Step::RecreateTopic(topic) => _ = stage.create_topic(topic),
    }
}

/// What members were told about each generation, by whichever coordinator.
#[derive(Default)]
struct Views {
    /// The protocol, and the leader without the part of its id that a restart changes.
    generations: BTreeMap<i32, (Option<String>, String)>,
}

impl Views {
    fn check(&mut self, answer: Answer) {
        match answer {
            Answer::Join(response) if response.error_code.is_ok() => {
                let view = (response.protocol_name, name_in(&response.leader).to_owned());
                let first = self.generations.entry(response.generation_id).or_insert(view.clone());
                assert_eq!(*first, view);
            }
            Answer::Join(_) => {}
            Answer::Sync { generation, member_id, response } => {
                assert_eq!(response.assignment, format!("{}@{generation}", name_in(&member_id)));
                if let Some((protocol, _)) = self.generations.get(&generation) {
                    assert_eq!(response.protocol_name, *protocol);
                }
            }
        }
    }
}

/// What replaying gives after a compaction that keeps only the last record of each key.
fn replay_compacted(stage: &Stage) -> Stored {
    let log = stage.log.concat();
    let mut last = BTreeMap::new();
    for batch in klamm_wire::batch::batches(&log) {
        for record in &batch.unwrap().records(usize::MAX).unwrap() {
            let record = record.unwrap();
            let value = record.value.map(Bytes::copy_from_slice);
            last.insert(Bytes::copy_from_slice(record.key.unwrap()), value);
        }
    }
    let mut stored = Stored::default();
    for (key, value) in last.into_iter().filter(|(_, value)| value.is_some()) {
        stored.replay(Record::decode(key, value).unwrap());
    }
    stored
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(848),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_play_keeps_one_view_per_generation_answers_everyone_once_and_replays(
        steps in prop::collection::vec(step(), 1..80),
        delay_s in 0..2_u64,
        max_group_size in 2..6_usize,
    ) {
        let mut stage = Stage::with(|settings| {
            settings.initial_rebalance_delay = Duration::from_secs(delay_s);
            settings.max_group_size = max_group_size;
            settings.offsets_retention = Duration::from_mins(2);
            settings.retention_check_interval = Duration::from_secs(30);
        });
        stage.client("bob").version = 9;
        stage.make_static("cat", "cat");
        stage.make_static("dan", "dan");
        stage.make_static("twin", "dan");
        stage.client("twin").version = 5;

        let mut views = Views::default();
        for step in steps {
            let moves = matches!(step, Step::Move);
            let before = stage.describe();
            play(&mut stage, step);
            stage.answers.drain(..).for_each(|answer| views.check(answer));
            let after = stage.describe();
            if after.group_state == "Dead" {
                // A group of this name starts over at generation 1.
                views = Views::default();
            }
            if moves && before.group_state == "Stable" && before.members.len() <= max_group_size {
                prop_assert_eq!(&after, &before);
            }
            prop_assert!(stage.parked.len() <= after.members.len());
        }
        prop_assert_eq!(&stage.replayed_log(), stage.shard.shared.stored());
        prop_assert_eq!(&replay_compacted(&stage), stage.shard.shared.stored());

        // Once the clients fall silent, all that they asked is answered and all they left is freed.
        stage.waits(Duration::from_mins(15));
        prop_assert!(stage.parked.is_empty());
        prop_assert_eq!(stage.shard.shared.attendance.entries(), 0);
        prop_assert_eq!(stage.replayed_log(), Stored::default());
        prop_assert_eq!((stage.shard.seats, stage.shard.next_deadline()), (0, None));
    }

    #[test]
    fn arbitrary_bytes_give_an_error_or_a_record_that_can_be_written_again(
        kind in 0..10_u8,
        version in 0..6_u8,
        key in prop::collection::vec(prop_oneof![Just(0), any::<u8>()], 0..12),
        value in prop::collection::vec(prop_oneof![4 => Just(0), 1 => any::<u8>()], 0..48),
    ) {
        let prefixed = |prefix, rest: &[u8]| Bytes::from([&[0, prefix], rest].concat());
        if let Ok(record) = Record::decode(prefixed(kind, &key), Some(prefixed(version, &value))) {
            prop_assert!(encode_batches(&[record], 0, usize::MAX).is_ok());
        }
    }
}
