use std::io::Read;

use klamm_client::{GroupDescription, GroupState};

use crate::harness::{Run, ask, eventually, klamm, klamm_alone, numbers};

fn lag(group: &str) -> u64 {
    let measured = ask(async |admin| admin.settled_group_lag(group, &[]).await);
    measured.lag.total().expect("every leader answers")
}

fn stable_with(group: &str, members: usize) -> GroupDescription {
    let mut description = None;
    eventually("the group is stable", || {
        description = ask(async |admin| admin.describe_group(group).await)
            .filter(|group| group.state == GroupState::Stable && group.members.len() == members);
        description.is_some()
    });
    description.expect("it was found")
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<u32> {
    let mut numbers: Vec<u32> = lines.map(|line| line.parse().expect("it is a number")).collect();
    numbers.sort_unstable();
    numbers
}

#[test]
fn a_group_resumes_exactly_after_the_last_record_printed() {
    klamm("topics create resumed --partitions 1").run().success();
    klamm("produce -t resumed").run_with(numbers(0..100)).success();
    let consume = |count| {
        klamm(&format!("consume -t resumed -g resumed --from-beginning --max-messages {count}"))
    };

    assert_eq!(consume(37).run().success(), numbers(0..37));
    assert_eq!(lag("resumed"), 63);
    assert_eq!(consume(63).run().success(), numbers(37..100));
    assert_eq!(lag("resumed"), 0);
    let group = ask(async |admin| admin.describe_group("resumed").await).unwrap();
    assert_eq!(group.state, GroupState::Empty);
}

#[test]
fn members_that_come_and_go_print_each_record_once() {
    klamm("topics create shared --partitions 4").run().success();
    let produce = |range: std::ops::Range<u32>| {
        let input: String = range.map(|number| format!("{number}:{number}\n")).collect();
        klamm("produce -t shared --key-separator :").run_with(input).success()
    };
    let member = || {
        let mut running = klamm("consume -t shared -g shared --from-beginning").start();
        (running.lines(), running)
    };

    let (first_lines, first) = member();
    produce(0..2000);
    let (second_lines, second) = member();
    let group = stable_with("shared", 2);
    assert_eq!(group.protocol, "range");
    assert!(group.members.iter().all(|member| member.assignment.len() == 2), "{group:?}");
    produce(2000..4000);
    first.terminate().success();
    produce(4000..6000);
    eventually("the group has caught up", || lag("shared") == 0);
    second.terminate().success();

    assert_eq!(sorted(first_lines.chain(second_lines)), Vec::from_iter(0..6000));
}

#[test]
fn a_workload_runs_from_its_variables_and_keeps_its_place_over_a_restart() {
    for topic in ["pod-a", "pod-b"] {
        klamm(&format!("topics create {topic} --partitions 1")).run().success();
    }
    klamm("produce -t pod-a").run_with("too early\n").success();
    let mut workload = klamm("consume");
    workload.envs([
        ("KAFKA_TOPICS", "pod-a,pod-b"),
        ("KAFKA_GROUP_ID", "pods"),
        ("KAFKA_GROUP_INSTANCE_ID", "pods-0"),
        ("KAFKA_GROUP_PROTOCOL", "classic"),
        ("KAFKA_CLIENT_RACK", "zone-b"),
        ("KAFKA_SESSION_TIMEOUT_MS", "120000"),
    ]);

    let first = workload.start();
    eventually("both starts are committed", || {
        ask(async |admin| admin.committed_offsets("pods").await).len() == 2
    });
    assert_eq!(first.terminate().success(), "");
    assert_eq!(stable_with("pods", 1).members[0].instance_id.as_deref(), Some("pods-0"));

    klamm("produce -t pod-a").run_with("1\n").success();
    klamm("produce -t pod-b").run_with("2\n").success();
    let mut second = workload.start();
    assert_eq!(sorted(second.lines().take(2)), [1, 2]);
    second.terminate().success();
    assert_eq!(lag("pods"), 0);
}

#[test]
fn the_consumer_protocol_is_refused_and_not_ignored() {
    let mut workload = klamm_alone("consume -t t -g g");
    workload.env("KAFKA_GROUP_PROTOCOL", "consumer");
    workload.run().fails_saying("only the classic group protocol");
}

#[test]
fn a_stop_while_the_output_is_blocked_commits_exactly_what_was_written() {
    klamm("topics create blocked --partitions 1").run().success();
    let input: String = (0..20_000).map(|number| format!("{number:099}\n")).collect();
    klamm("produce -t blocked").run_with(&input).success();
    let committed =
        || ask(async |admin| admin.committed_offsets("blocked").await).into_values().sum::<i64>();

    let mut consumer = klamm("consume -t blocked -g blocked --from-beginning").start();
    let mut unread = consumer.stdout();
    eventually("a commit comes though nobody reads", || committed() > 0);
    consumer.terminate().success();

    let mut written = String::new();
    unread.read_to_string(&mut written).unwrap();
    assert!(written.len() < input.len());
    assert_eq!(written, input[..usize::try_from(committed()).unwrap() * 100]);
}
