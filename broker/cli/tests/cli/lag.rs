//! Verdicts, metrics and dead leaders, on brokers that sample their groups quickly.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use klamm_wire::messages::measure_partitions::{MeasurePartitionsRequest, Probe};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{
    Run, Running, call_every_broker, eventually, free_ports, json_when, klamm, klamm_alone,
    klamm_at, numbers,
};

/// Broker 1 is the only voter, and holds the groups.
struct Cluster {
    brokers: Vec<Running>,
    port: u16,
    data: TempDir,
}

impl Cluster {
    fn start() -> Self {
        let data = tempfile::tempdir().expect("there is a temporary directory");
        let mut cluster = Self { brokers: Vec::new(), port: free_ports(), data };
        cluster.add_broker();
        cluster
    }

    fn add_broker(&mut self) {
        let index = u16::try_from(self.brokers.len()).expect("they are few");
        let (port, controller) = (self.port + index, format!("127.0.0.1:{}", self.port + 100));
        let mut settings = vec![
            format!("node.id={}", index + 1),
            format!("log.dirs=broker-{index}"),
            format!("controller.quorum.voters=1@{controller}"),
            "controller.listener.names=CONTROLLER".into(),
            "offsets.topic.replication.factor=1".into(),
            "offsets.topic.num.partitions=1".into(),
            "group.initial.rebalance.delay.ms=0".into(),
            "group.lag.sample.interval.ms=50".into(),
            "log.retention.check.interval.ms=50".into(),
        ];
        let listener = format!("listeners=PLAINTEXT://127.0.0.1:{port}");
        settings.extend(match index {
            0 => [
                format!("{listener},CONTROLLER://{controller}"),
                format!("metrics.listener=127.0.0.1:{}", self.port + 101),
            ],
            _ => [listener, "process.roles=broker".into()],
        });
        let line = format!("broker --override {}", settings.join(" --override "));
        self.brokers.push(klamm_alone(&line).current_dir(self.data.path()).start());
        let last = usize::from(index);
        json_when(self.klamm("cluster"), |it| it["brokers"][last]["state"] == "up");
    }

    fn klamm(&self, line: &str) -> Command {
        klamm_at(&format!("127.0.0.1:{}", self.port), line)
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.klamm(line).run().success()
    }

    fn produce(&self, target: &str, count: u32) {
        self.klamm(&format!("produce -t {target}")).run_with(numbers(0..count)).success();
    }

    /// In these tests a group reads the topic of its own name.
    fn commit(&self, group: &str, offset: u32) {
        self.run(&format!(
            "groups reset-offsets {group} -t {group} --to-offset {offset} --execute"
        ));
    }

    #[track_caller]
    fn group_when(&self, group: &str, mut condition: impl FnMut(&Value) -> bool) -> Value {
        json_when(self.klamm(&format!("groups describe {group}")), |it| condition(&it["lag"]))
    }

    fn verdict(&self, group: &str) -> Value {
        self.group_when(group, |_| true)["lag"]["verdict"].take()
    }

    /// The value of a series of broker 1.
    fn metric(&self, series: &str) -> Option<f64> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port + 101)).expect("it listens");
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").expect("it takes the request");
        let mut page = String::new();
        stream.read_to_string(&mut page).expect("it answers");
        page.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }

    fn await_metric(&self, series: &str, value: f64) {
        eventually(&format!("{series} is {value}"), || self.metric(series) == Some(value));
    }
}

#[test]
fn a_blocked_consumer_is_stalled_and_a_dead_one_is_stopped() {
    let cluster = Cluster::start();
    let input: String = (0..20_000).map(|number| format!("{number:099}\n")).collect();
    cluster.klamm("produce -t stuck").run_with(input).success();
    cluster.commit("stuck", 0);

    let mut consumer = cluster.klamm("consume -t stuck -g stuck").start();
    let _unread = consumer.stdout();
    json_when(cluster.klamm("groups describe stuck"), |it| {
        it["state"] == "Stable" && it["lag"]["verdict"] == "stalled"
    });
    consumer.terminate().success();
    cluster.group_when("stuck", |lag| {
        lag["verdict"] == "stopped" && lag["seconds"].as_u64() > Some(1)
    });
    cluster.await_metric(r#"klamm_group_lag_verdict{group="stuck",verdict="stopped"}"#, 1.0);

    cluster.commit("stuck", 20_000);
    let lag = cluster.group_when("stuck", |lag| lag["records"] == 0)["lag"].take();
    assert_eq!((&lag["verdict"], &lag["seconds"]), (&json!("ok"), &json!(0)));
    cluster.run("groups delete stuck");
    let series = r#"klamm_group_lag_records{group="stuck"}"#;
    eventually("its series are gone", || cluster.metric(series).is_none());
}

#[test]
fn a_slow_group_falls_behind_and_one_that_goes_back_is_rewound() {
    let cluster = Cluster::start();
    let mut offset = 0;
    eventually("it is falling behind", || {
        offset += 1;
        cluster.produce("slow", 10);
        cluster.commit("slow", offset);
        cluster.verdict("slow") == "falling-behind"
    });
    // The verdict lasts for one short window, which a busy machine may miss.
    eventually("it is rewound", || {
        cluster.commit("slow", 10 * offset);
        cluster.await_metric(r#"klamm_group_lag_records{group="slow"}"#, 0.0);
        cluster.commit("slow", 0);
        cluster.verdict("slow") == "rewound"
    });
}

#[test]
fn loss_to_retention_is_foreseen_and_then_counted() {
    let cluster = Cluster::start();
    cluster.run("topics create doomed --config retention.ms=-1");
    cluster.produce("doomed", 10);
    cluster.commit("doomed", 4);
    let lag = cluster.group_when("doomed", |lag| lag["records"] == 6)["lag"].take();
    assert_eq!((&lag["seconds_to_loss"], &lag["lost_records"]), (&Value::Null, &json!(0)));

    cluster.run("configs set -t doomed retention.bytes=1000000000");
    let mut written = 10;
    cluster.group_when("doomed", |lag| {
        cluster.produce("doomed", 10);
        written += 10;
        lag["seconds_to_loss"].is_u64()
    });
    cluster.run("configs set -t doomed retention.ms=1");
    let group = cluster.group_when("doomed", |lag| lag["records"] == 0);
    assert_eq!(group["lag"]["lost_records"], written - 4);
    cluster.await_metric(r#"klamm_group_lost_records{group="doomed"}"#, f64::from(written - 4));

    let mut odd = cluster.klamm("groups reset-offsets -t doomed --to-latest --execute");
    odd.arg("a\"b\\c\nd").run().success();
    cluster.await_metric(r#"klamm_group_lag_records{group="a\"b\\c\nd"}"#, 0.0);
}

#[test]
fn a_dead_broker_shows_in_lag_in_topics_and_in_the_cluster() {
    let mut cluster = Cluster::start();
    cluster.klamm("groups describe split").run().fails_saying("does not exist");
    cluster.add_broker();
    cluster.run("topics create split --partitions 2 --replication-factor 1");
    cluster.run("topics create lax --replication-factor 2");
    cluster.run("topics create strict --replication-factor 2 --config min.insync.replicas=2");
    cluster.produce("split --partition 0", 5);
    cluster.produce("split --partition 1", 5);
    cluster.commit("split", 2);
    cluster.group_when("split", |lag| lag["records"] == 6);
    let ailing = |condition: &str, expected: &[&str]| {
        json_when(cluster.klamm(&format!("topics describe {condition}")), |partitions| {
            partitions.as_array().into_iter().flatten().map(|it| &it["topic"]).eq(expected)
        });
    };
    ailing("--under-replicated", &[]);

    cluster.brokers[1].kill();
    let group = cluster.group_when("split", |lag| lag["unknown_partitions"] == 1);
    let partitions = &group["topics"][0]["partitions"];
    let mut records = [0, 1].map(|index| partitions[index]["lag"]["records"].as_u64());
    records.sort_unstable();
    assert_eq!((records, &group["lag"]["records"]), ([None, Some(3)], &Value::Null));
    cluster.await_metric(r#"klamm_group_unknown_partitions{group="split"}"#, 1.0);

    ailing("--under-replicated", &["lax", "split", "strict"]);
    ailing("--under-min-isr", &["split", "strict"]);
    ailing("lax --under-min-isr", &[]);
    json_when(cluster.klamm("cluster"), |it| it["brokers"][1]["state"] == "down");
}

#[test]
fn a_leader_reads_only_an_unread_record_that_the_coordinator_does_not_know() {
    let created = klamm("topics create probed --partitions 1 -o json").run().json();
    klamm("produce -t probed").run_with(numbers(0..5)).success();
    let topic_id = created["id"].as_str().unwrap().parse().unwrap();
    let probes = [(2, -1), (2, 1), (-1, -1), (2, 2), (-1, 0), (5, -1), (i64::MAX, -1)]
        .map(|(offset, known_offset)| Probe { topic_id, index: 0, offset, known_offset });
    let request = MeasurePartitionsRequest { probes: probes.into() };
    // A leader on a busy machine may run out of time for reading.
    eventually("just the first three are read", || {
        call_every_broker(&request).iter().any(|answer| {
            let read = answer.measurements.iter().map(|it| it.was_read && it.timestamp > 0);
            answer.measurements.iter().all(|it| it.high_watermark == 5)
                && read.eq([true, true, true, false, false, false, false])
        })
    });
}
