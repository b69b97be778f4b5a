use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use klamm_client::{
    ClientConfig, OffsetQuery, Producer, ProducerConfig, ProducerRecord, TopicPartition,
};
use klamm_wire::ProducerId;
use klamm_wire::batch::{self, Compression};
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::harness::{
    Finished, Run, ask, bootstrap, call_every_broker, eventually, klamm, numbers,
};

fn create(topic: &str, options: &str) {
    klamm(&format!("topics create {topic} {options}")).run().success();
    eventually("every broker knows the topic", || {
        let request = MetadataRequest { topics: None, ..Default::default() };
        call_every_broker(&request)
            .iter()
            .all(|answer| answer.topics.iter().any(|known| known.name.as_deref() == Some(topic)))
    });
}

fn perf(line: &str) -> Finished {
    klamm(&format!("perf {line} -o json")).run()
}

fn log_ends(topic: &str, partitions: i32) -> Vec<i64> {
    let partitions = Vec::from_iter((0..partitions).map(|index| TopicPartition::new(topic, index)));
    let ends = ask(async |admin| admin.list_offsets(&partitions, OffsetQuery::Latest).await);
    ends.values().map(|end| end.offset).collect()
}

/// Whether the run was complete, its records and its bytes.
fn counts(summary: &Value) -> Value {
    json!([summary["complete"], summary["records"], summary["bytes"]])
}

#[track_caller]
fn counts_of_failure(finished: Finished, words: &str) -> Value {
    let summary = serde_json::from_slice(&finished.stdout);
    finished.fails_saying(words);
    counts(&summary.expect("the output is JSON"))
}

#[track_caller]
fn assert_latencies_ascend(summary: &Value) {
    let figure = |name: &str| summary["latency_ms"][name].as_f64().expect("it is a number");
    assert!(["p50", "p95", "p99", "p99_9", "max"].map(figure).is_sorted(), "{summary}");
    assert!(figure("mean") <= figure("max"), "{summary}");
}

#[test]
fn what_is_reported_as_written_is_in_the_log_and_is_read_back() {
    create("perf-counted", "--partitions 3");
    assert_eq!(counts(&perf("consume -t perf-counted").json()), json!([true, 0, 0]));

    let written = perf("produce -t perf-counted --records 2000 --record-size 100").json();
    let mut fields = Vec::from_iter(written.as_object().unwrap().keys().map(String::as_str));
    fields.sort_unstable();
    assert_eq!(
        fields.join(" "),
        "bytes complete latency_ms mb_per_second records records_per_second seconds topic"
    );
    assert_eq!(counts(&written), json!([true, 2000, 200_000]));
    assert_latencies_ascend(&written);
    assert_eq!(log_ends("perf-counted", 3).iter().sum::<i64>(), 2000);

    let read = perf("consume -t perf-counted").json();
    assert_eq!((counts(&read), &read["latency_ms"]), (counts(&written), &Value::Null));
    let some = klamm("perf consume -t perf-counted --messages 7").run().success();
    assert!(some.starts_with("records:     7 "), "{some}");
    assert!(!klamm("groups list").run().success().contains("perf"));
}

#[test]
fn batches_have_the_size_and_codec_asked_for_and_do_not_shrink() {
    create("perf-batched", "--partitions 1");
    let options = "--record-size 1000 --batch-size 5KB --compression zstd --throughput -1";
    perf(&format!("produce -t perf-batched --num-records 40 {options}")).success();

    let topic_id = ask(async |admin| admin.describe_topic("perf-batched").await).unwrap().id;
    let partitions = vec![FetchPartition { partition_max_bytes: 1 << 20, ..Default::default() }];
    let topics = vec![FetchTopic { topic_id, partitions, ..Default::default() }];
    let fetch = FetchRequest { max_bytes: 1 << 20, topics, ..Default::default() };
    let logs = call_every_broker(&fetch).into_iter().flat_map(|answer| answer.responses);
    let logs = logs.flat_map(|topic| topic.partitions).filter_map(|partition| partition.records);
    let log = logs.max_by_key(|log| log.len()).unwrap();
    assert!(log.len() > 40_000, "{}", log.len());
    for batch in batch::batches(&log).map(Result::unwrap) {
        assert!(batch.as_bytes().len() <= 5000);
        assert_eq!(batch.header().compression, Compression::Zstd);
    }
}

#[test]
fn a_duration_ends_a_run_and_a_rate_bounds_it() {
    create("perf-paced", "--partitions 1");
    let finished = perf("produce -t perf-paced --duration 300ms --rate 100 --report-interval 1ms");
    assert!(finished.stderr.contains("records/s"), "{finished:?}");
    let summary = finished.json();
    let records = summary["records"].as_i64().unwrap();
    assert!(records <= 30 && summary["complete"] == true, "{summary}");
    assert_eq!(log_ends("perf-paced", 1), [records]);
}

/// All are due at once, and they are three times the producer's buffer.
#[test]
fn records_that_wait_to_be_sent_count_that_wait() {
    create("perf-late", "--partitions 1 --replication-factor 1");
    let run =
        perf("produce -t perf-late --records 200 --record-size 500KB --rate 4000000000").json();
    let (slowest_ms, seconds) = (&run["latency_ms"]["max"], &run["seconds"]);
    assert!(slowest_ms.as_f64().unwrap() > 600.0 * seconds.as_f64().unwrap(), "{run}");
}

#[test]
fn latency_counts_from_when_a_record_was_due() {
    create("perf-behind", "--partitions 1 --replication-factor 1");
    let lateness = Duration::from_secs(600);
    let (observer, latencies) = mpsc::channel();
    ask(async |_| {
        let (client, config) = (ClientConfig::new(bootstrap()), ProducerConfig::new("perf-behind"));
        let observe = move |latency| observer.send(latency).unwrap();
        let mut producer = Producer::open_timed(client.unwrap(), config, observe).await?;
        producer.send_due(ProducerRecord::default(), Instant::now() - lateness).await?;
        producer.send(ProducerRecord::default()).await?;
        producer.flush().await
    });
    assert_eq!(Vec::from_iter(latencies.try_iter().map(|it| it >= lateness)), [true, false]);
}

#[test]
fn a_signal_ends_a_writing_run_with_its_summary() {
    for (topic, line) in [("perf-stopped", "produce --rate 1000"), ("perf-halted", "latency")] {
        create(topic, "--partitions 1");
        let running = klamm(&format!("perf {line} -t {topic} --duration 2m -o json")).start();
        eventually("records are written", || log_ends(topic, 1)[0] > 1);
        let summary = running.terminate().json();
        assert_eq!(summary["complete"], false);
        assert_latencies_ascend(&summary);
        let uncounted = log_ends(topic, 1)[0] - summary["records"].as_i64().unwrap();
        assert!(uncounted == 0 || (line == "latency" && uncounted == 1), "{summary}");
    }
}

#[test]
fn a_read_that_lacks_records_fails_at_its_timeout_or_ends_at_ctrl_c() {
    create("perf-short", "--partitions 1");
    let timed_out = perf("consume -t perf-short --records 5 --timeout 50ms");
    assert_eq!(counts_of_failure(timed_out, "5 records still to read"), json!([false, 0, 0]));

    let mut command =
        klamm("perf consume -t perf-short --records 5 --timeout 2m --report-interval 1ms");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.contains("records/s")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    progress.for_each(drop);
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("cut short"));
}

#[test]
fn a_log_that_ends_in_a_marker_is_read_to_its_end() {
    create("perf-marked", "--partitions 1");
    let topic = WritableTxnMarkerTopic { name: "perf-marked".into(), partition_indexes: vec![0] };
    let marker = WritableTxnMarker {
        producer_id: ProducerId(1 << 40),
        topics: vec![topic],
        ..Default::default()
    };
    let request = WriteTxnMarkersRequest { markers: vec![marker] };
    eventually("the marker is written", || {
        call_every_broker(&request);
        log_ends("perf-marked", 1) != [0]
    });
    assert_eq!(counts(&perf("consume -t perf-marked --timeout 2m").json()), json!([true, 0, 0]));
}

#[test]
fn latency_visits_the_partitions_in_turn_and_counts_no_earlier_records() {
    create("perf-echo", "--partitions 3");
    klamm("produce -t perf-echo --partition 0").run_with(numbers(0..5)).success();
    let summary = perf("latency -t perf-echo --records 12 --record-size 10").json();
    assert_eq!(counts(&summary), json!([true, 12, 120]));
    assert_latencies_ascend(&summary);
    assert_eq!(log_ends("perf-echo", 3), [9, 4, 4]);
}

#[test]
fn a_refused_write_fails_the_run_with_its_cause() {
    create("perf-narrow", "--partitions 1 --config max.message.bytes=500");
    for action in ["produce", "latency"] {
        let finished = perf(&format!("{action} -t perf-narrow --records 3"));
        assert!(finished.stderr.contains("MESSAGE_TOO_LARGE"), "{finished:?}");
        assert_eq!(counts_of_failure(finished, "hint: raise the limit"), json!([false, 0, 0]));
    }
    perf("latency -t perf-narrow --records 3 --acks 0 --delivery-timeout 200ms")
        .fails_saying("stopped after 0 records");
    assert_eq!(log_ends("perf-narrow", 1), [0]);
}

#[test]
fn bad_arguments_are_refused_and_create_nothing() {
    for (line, words) in [
        ("produce --records 1", "--topic"),
        ("produce -t perf-absent", "--records <COUNT>|--duration"),
        ("produce -t perf-absent --records 1 --duration 1s", "cannot be used with"),
        ("produce -t perf-absent --records 0", "--records"),
        ("produce -t perf-absent --records 1 --rate 0", "above 0"),
        ("produce -t perf-absent --records 1 --record-size 1GB", "up to 16"),
        ("latency -t perf-absent --records 1 --batch-size 1", "unexpected argument"),
        ("consume -t perf-absent --group billing", "unexpected argument"),
        ("consume -t perf-absent", "does not exist"),
    ] {
        perf(line).fails_saying(words);
    }
    assert!(!klamm("topics list").run().success().contains("perf-absent"));
}
