use std::time::Duration;

use klamm_client::{GroupLag, Lag, LagVerdict, PartitionLag, TopicLag};
use klamm_crds::{
    GroupProtocol::Classic,
    MAX_MEMBERS_IN_STATUS, MAX_TOPICS_IN_STATUS,
    condition::{self, IDLE_MEMBERS, RETENTION_AT_RISK, SKEWED, STALLED},
};
use klamm_wire::ErrorCode;
use serde_json::{Value, json};

use super::world::{World, no_lag, outsider};
use crate::report::Problem;

fn lag(topics: &[(&str, u64)]) -> GroupLag {
    let topic = |&(name, records): &(&str, u64)| TopicLag {
        name: name.to_owned(),
        lag: Lag { records, ..Lag::CAUGHT_UP },
        skew_percent: None,
        partitions: Vec::new(),
    };
    GroupLag {
        lag: Lag { records: topics.iter().map(|(_, records)| records).sum(), ..Lag::CAUGHT_UP },
        topics: topics.iter().map(topic).collect(),
        ..no_lag()
    }
}

fn partition(lag: Lag) -> PartitionLag {
    PartitionLag {
        index: 3,
        committed: None,
        start_offset: None,
        end_offset: None,
        owner: None,
        is_hot: false,
        lag,
        error: None,
    }
}

/// The lag of `payments-3` alone.
fn behind(verdict: LagVerdict, age_seconds: u64, seconds_to_loss: u64) -> GroupLag {
    let mut measured = lag(&[("payments", 500)]);
    measured.lag.age = Some(Duration::from_secs(age_seconds));
    measured.lag.time_to_loss = Some(Duration::from_secs(seconds_to_loss));
    measured.lag.verdict = verdict;
    measured.topics[0].partitions.push(partition(measured.lag));
    measured
}

/// Runs a pass at `second`. Returns whether it wrote.
fn pass(world: &mut World, measured: GroupLag, second: i64) -> bool {
    let writes = world.status_writes;
    (world.lag, world.now) = (measured, second);
    world.pass();
    world.status_writes > writes
}

fn status_for(measured: GroupLag) -> Value {
    let mut world = World::new(json!({}));
    assert!(pass(&mut world, measured, 0));
    json!(world.status())
}

fn alarms(world: &World) -> Vec<&'static str> {
    let all = [STALLED, SKEWED, IDLE_MEMBERS, RETENTION_AT_RISK];
    all.into_iter().filter(|it| condition::is_true(&world.status().conditions, it)).collect()
}

#[test]
fn a_lag_of_zero_is_shown() {
    let status = status_for(lag(&[("payments", 0)]));
    assert_eq!((&status["lag"], &status["memberCount"]), (&json!(0), &json!(0)));
    assert_eq!(status["topics"], json!([{"name": "payments", "lag": 0, "verdict": "Ok"}]));
    assert_eq!(status.get("oldestUnreadTime"), None);
    assert_eq!(status["state"], "Absent");
    assert_eq!(status["conditions"][0]["status"], "True");
}

#[test]
fn state_and_members_come_from_the_coordinator() {
    let mut world = World::running(Classic, "v1");
    world.run(10);
    let status = json!(world.status());
    assert_eq!((&status["state"], &status["protocol"]), (&json!("Stable"), &json!("Classic")));
    assert_eq!(status["members"][1]["pod"], "billing-1");
    assert_eq!(status["members"][1]["partitions"], json!(["payments-1", "payments-4"]));
    assert_eq!(status["selector"], "klamm.dev/consumer-group=billing");
}

#[test]
fn durations_become_moments() {
    let measured = behind(LagVerdict::Stopped, 60, 3600);
    let status = status_for(GroupLag { skew_percent: Some(80), ..measured });
    assert_eq!(status["oldestUnreadTime"], "1969-12-31T23:59:00Z");
    assert_eq!(status["expectedLossTime"], "1970-01-01T01:00:00Z");
    assert_eq!((&status["verdict"], &status["skewPercent"]), (&json!("Stopped"), &json!(80)));
}

#[test]
fn time_that_merely_passes_is_not_written() {
    let mut world = World::new(json!({}));
    for (second, age, left, writes) in [
        (0, 100, 5000, true),
        (1000, 1101, 3999, false),
        (2000, 2100, 1000, true),
        (3000, 3100, 0, false),
        (3020, 3120, 0, true), // RetentionAtRisk
        (90_000, 90_100, 0, false),
    ] {
        assert_eq!(pass(&mut world, behind(LagVerdict::Ok, age, left), second), writes, "{second}");
    }
}

#[test]
fn an_unknown_partition_takes_the_sums_that_it_is_part_of_and_no_others() {
    let mut measured = lag(&[("a", 1), ("b", 5)]);
    measured.lag.unknown_partitions = 1;
    measured.topics[1].lag.unknown_partitions = 1;
    let error = Some(ErrorCode::LEADER_NOT_AVAILABLE);
    measured.topics[1].partitions.push(PartitionLag { error, ..partition(Lag::UNKNOWN) });
    let status = status_for(measured);
    assert_eq!(status.get("lag"), None);
    assert_eq!(status["topics"], json!([{"name": "a", "lag": 1, "verdict": "Ok"}]));
    assert_eq!(status["conditions"][0]["reason"], "LagUnknown");
    assert_eq!(status["conditions"][0]["message"], "No leader answers for the partitions b-3.");
}

#[test]
fn only_the_worst_topics_are_listed_but_all_are_counted() {
    let names: Vec<_> = (1..=200).map(|number| (format!("t{number}"), number)).collect();
    let partitions: Vec<_> = names.iter().map(|(name, lag)| (name.as_str(), *lag)).collect();
    let status = status_for(lag(&partitions));
    assert_eq!(status["topics"].as_array().unwrap().len(), MAX_TOPICS_IN_STATUS);
    assert_eq!(status["topics"][0]["name"], "t200");
    assert_eq!(status["lag"], 20_100);
}

#[test]
fn many_members_with_long_names_make_a_status_of_bounded_size() {
    let mut world = World::new(json!({}));
    world.outsiders = (0..300).map(|it| outsider(&format!("{it}{}", "x".repeat(5000)))).collect();
    world.run(20);
    assert_eq!(world.status().member_count, Some(300));
    assert_eq!(world.status().members.len(), MAX_MEMBERS_IN_STATUS);
    assert!(json!(world.status()).to_string().len() < 100_000);
    assert_eq!(alarms(&world), [IDLE_MEMBERS]);
}

#[test]
fn moving_figures_are_written_at_a_limited_rate_and_still_ones_never() {
    let mut world = World::new(json!({}));
    for (second, behind, writes) in
        [(0, 9, true), (5, 8, false), (9, 7, false), (10, 0, true), (500, 0, false)]
    {
        assert_eq!(pass(&mut world, lag(&[("payments", behind)]), second), writes);
    }
}

#[test]
fn trouble_and_edits_are_reported_at_once_and_leave_no_stale_lag() {
    let mut world = World::new(json!({}));
    pass(&mut world, no_lag(), 0);
    world.edit(|_| {});
    assert!(pass(&mut world, no_lag(), 1));
    world.outage = Some(Problem::fault("KafkaError", "no leader"));
    assert!(pass(&mut world, no_lag(), 2));
    assert_eq!(world.status().lag, None);
}

#[test]
fn only_a_missing_topic_of_the_spec_is_a_problem() {
    let reason = |missing: &str| {
        let measured = GroupLag { missing_topics: vec![missing.into()], ..no_lag() };
        status_for(measured)["conditions"][0]["reason"].clone()
    };
    assert_eq!(reason("payments"), "TopicNotFound");
    assert_eq!(reason("long-gone"), "Observed");
}

#[test]
fn an_alarm_names_the_partition_once_and_ignores_a_flicker() {
    let mut hot = behind(LagVerdict::FallingBehind, 60, 9000);
    hot.topics[0].partitions[0].is_hot = true;
    for (alarm, bad) in [
        (STALLED, behind(LagVerdict::Stalled, 60, 9000)),
        (STALLED, behind(LagVerdict::Stopped, 60, 9000)),
        (SKEWED, hot),
        (RETENTION_AT_RISK, behind(LagVerdict::Ok, 3000, 600)),
    ] {
        let (mut world, good) = (World::new(json!({})), no_lag());
        for (measured, seconds, is_raised) in [
            (&bad, 10, false),
            (&good, 1, false),
            (&bad, 10, false),
            (&bad, 10, true),
            (&good, 20, true),
            (&bad, 1, true),
            (&good, 40, false),
        ] {
            world.lag = measured.clone();
            world.run(seconds);
            assert_eq!(alarms(&world), Vec::from_iter(is_raised.then_some(alarm)), "{}", world.now);
        }
        assert!(matches!(world.told(alarm)[..], [message] if message.contains("payments-3")));
        assert_eq!(world.ready().status, "True");
    }
}

#[test]
fn a_workload_that_is_scaled_to_zero_is_not_stalled() {
    let mut world = World::running(Classic, "v1");
    world.scale(0);
    world.lag = behind(LagVerdict::Stopped, 60, 9000);
    world.run(100);
    assert_eq!(alarms(&world), [""; 0]);
}
