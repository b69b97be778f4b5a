use std::collections::BTreeMap;

use serde_json::json;

use crate::harness::{Run, klamm, numbers};

fn read_all(topic: &str, count: u32, options: &str) -> String {
    klamm(&format!("consume -t {topic} --from-beginning --max-messages {count} {options}"))
        .run()
        .success()
}

#[test]
fn records_come_back_in_order_under_every_codec_and_acks() {
    klamm("topics create codecs --partitions 1").run().success();
    let codecs =
        ["none", "gzip", "snappy", "lz4", "zstd"].map(|codec| format!("--compression {codec}"));
    let mut end = 0;
    for options in codecs.iter().map(String::as_str).chain(["--acks 1", "--acks 0"]) {
        let produced = klamm(&format!("produce -t codecs -o json {options}"))
            .run_with(numbers(end..end + 3000));
        assert_eq!(produced.json(), json!({ "topic": "codecs", "records": 3000 }));
        end += 3000;
    }
    assert_eq!(read_all("codecs", end, ""), numbers(0..end));
}

#[test]
fn each_key_stays_in_one_partition_and_in_order() {
    klamm("topics create keyed --partitions 4").run().success();
    let input: String = (0..1000).map(|number| format!("key-{}:{number}\n", number % 20)).collect();
    klamm("produce -t keyed --key-separator :").run_with(input).success();

    let output = read_all("keyed", 1000, "--print-partition --print-key");
    let mut last_seen = BTreeMap::new();
    for line in output.lines() {
        let [partition, key, number] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let number: u32 = number.parse().unwrap();
        if let Some(last) = last_seen.insert(key, (partition, number)) {
            assert_eq!((partition, number), (last.0, last.1 + 20));
        }
    }
    assert_eq!(last_seen.len(), 20);
}

#[test]
fn bytes_that_are_not_text_and_headers_survive() {
    klamm("topics create binary --partitions 2").run().success();
    let produce = "produce -t binary --partition 1 --key-separator = --header h=1 --header h=2";
    klamm(produce).run_with(b"k=\xff\xfe\n").success();

    let consume = "consume -t binary --partition 1 --from-beginning --max-messages 1";
    assert_eq!(klamm(consume).run().stdout, b"\xff\xfe\n");
    let record = klamm(consume).args(["-o", "json"]).run().json();
    assert_eq!((&record["key"], &record["value_base64"]), (&json!("k"), &json!("//4=")));
    assert_eq!(
        record["headers"],
        json!([{ "key": "h", "value": "1" }, { "key": "h", "value": "2" }])
    );
}

#[test]
fn a_line_is_sent_while_the_input_is_still_open() {
    let mut producer = klamm("produce -t typed").start();
    producer.write("first\n");
    assert_eq!(read_all("typed", 1, "--group typed"), "first\n");
    producer.terminate().fails_saying("1 of 1 records acknowledged: interrupted");
}

#[test]
fn a_bad_line_fails_the_command_after_the_lines_before_it() {
    klamm("topics create strict --partitions 1").run().success();
    let produced = klamm("produce -t strict --key-separator :").run_with("a:1\nb\nc:3\n");
    produced.fails_saying("1 of 1 records acknowledged: line 2: it lacks the key separator");
    assert_eq!(read_all("strict", 1, ""), "1\n");
    klamm("consume -t strict --from-beginning --max-messages 2 --timeout 1s")
        .run()
        .fails_saying("of 2 records");
    klamm("produce -t strict --partition 5").run_with("x\n").fails_saying("no partition 5");
}

#[test]
fn a_small_limit_splits_batches_and_refuses_only_a_record_that_is_over_it() {
    klamm("topics create narrow --partitions 1 --config max.message.bytes=1000").run().success();
    klamm("produce -t narrow").run_with(numbers(0..1000)).success();
    assert_eq!(read_all("narrow", 1000, ""), numbers(0..1000));

    let mut producer = klamm("produce -t narrow").start();
    producer.write("x".repeat(2000) + "\n");
    producer.wait().fails_saying("max.message.bytes");
}

#[test]
fn a_reader_that_has_left_is_no_failure() {
    klamm("produce -t piped").run_with(numbers(0..50_000)).success();
    for line in ["consume -t piped --from-beginning", "topics list"] {
        let mut running = klamm(line).start();
        drop(running.stdout());
        let finished = running.wait();
        assert!(!finished.stderr.contains("error"), "{finished:?}");
        finished.success();
    }
}
