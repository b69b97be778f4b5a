use std::time::Duration;

use klamm_wire::NodeId;
use klamm_wire::batch::{Compression, TimestampType};

use crate::settings::{Layers, TopicSettings};

use super::overrides;

type Pairs<'a> = &'a [(&'a str, &'a str)];

fn resolve(topic: Pairs, broker: Pairs, cluster: Pairs, file: Pairs) -> TopicSettings {
    let [topic, broker, cluster, file] = &[topic, broker, cluster, file].map(overrides);
    TopicSettings::resolve(&Layers { topic: Some(topic), broker, cluster, file })
}

#[test]
fn the_defaults_are_kafkas() {
    let week = Duration::from_secs(7 * 24 * 3600);
    let expected = TopicSettings {
        min_insync_replicas: 1,
        unclean_leader_election: false,
        max_message_bytes: 1024 * 1024 + 12,
        segment_bytes: 1 << 30,
        segment_age: week,
        index_interval_bytes: 4096,
        retention_age: Some(week),
        retention_bytes: None,
        compact: false,
        min_compaction_lag_ms: 0,
        max_compaction_lag_ms: i64::MAX,
        min_dirty_ratio: 0.5,
        delete_retention_ms: 86_400_000,
        may_delete_records: true,
        timestamp_type: TimestampType::CreateTime,
        timestamp_before_max_ms: i64::MAX,
        timestamp_after_max_ms: 3_600_000,
        compression: None,
        flush_messages: None,
        flush_interval: None,
        throttled_leaders: Default::default(),
        throttled_followers: Default::default(),
        producer_id_expiration: Duration::from_hours(24),
    };
    assert_eq!(TopicSettings::default(), expected);
}

#[test]
fn a_topic_wins_over_its_broker_over_the_cluster_over_the_file() {
    let topic = [("max.message.bytes", "1")];
    let [broker, cluster, file] = ["2", "3", "4"].map(|value| [("message.max.bytes", value)]);
    assert_eq!(resolve(&topic, &broker, &cluster, &file).max_message_bytes, 1);
    assert_eq!(resolve(&[], &broker, &cluster, &file).max_message_bytes, 2);
    assert_eq!(resolve(&[], &[], &cluster, &file).max_message_bytes, 3);
    assert_eq!(resolve(&[], &[], &[], &file).max_message_bytes, 4);
}

#[test]
fn the_finest_unit_that_is_set_wins() {
    let all = [
        ("log.retention.ms", "5000"),
        ("log.retention.minutes", "2"),
        ("log.retention.hours", "3"),
    ];
    let seconds = |file| resolve(&[], &[], &[], file).retention_age.map(|age| age.as_secs());
    assert_eq!(seconds(&all), Some(5));
    assert_eq!(seconds(&all[1..]), Some(120));
    assert_eq!(seconds(&all[2..]), Some(10_800));
    assert_eq!(seconds(&[("log.retention.hours", "-1")]), None);
    assert_eq!(seconds(&[("log.retention.hours", "2147483647")]), Some(2_147_483_647 * 3600));
}

#[test]
fn one_broker_cannot_have_a_min_isr_of_its_own() {
    let [broker, cluster] = ["1", "2"].map(|value| [("min.insync.replicas", value)]);
    assert_eq!(resolve(&[], &broker, &cluster, &[]).min_insync_replicas, 2);
}

#[test]
fn only_a_policy_with_delete_drops_segments() {
    for (policy, compact, deletes) in [
        ("delete", false, true),
        ("compact", true, false),
        (" compact , delete ", true, true),
        ("", false, false),
    ] {
        let topic = [("cleanup.policy", policy), ("retention.bytes", "0")];
        let settings = resolve(&topic, &[], &[], &[]);
        assert_eq!(settings.compact, compact, "{policy}");
        assert_eq!(settings.retention_age.is_some(), deletes, "{policy}");
        assert_eq!(settings.retention_bytes, deletes.then_some(0), "{policy}");
    }
}

#[test]
fn each_compression_type_names_its_codec() {
    for (name, codec) in [
        ("producer", None),
        ("uncompressed", Some(Compression::None)),
        ("gzip", Some(Compression::Gzip)),
        ("snappy", Some(Compression::Snappy)),
        ("lz4", Some(Compression::Lz4)),
        ("zstd", Some(Compression::Zstd)),
    ] {
        assert_eq!(resolve(&[("compression.type", name)], &[], &[], &[]).compression, codec);
    }
}

#[test]
fn a_stored_value_that_does_not_parse_gives_way_to_the_next() {
    let settings =
        resolve(&[("compression.type", "brotli")], &[], &[("compression.type", "lz4")], &[]);
    assert_eq!(settings.compression, Some(Compression::Lz4));
}

#[test]
fn a_topic_throttles_the_replicas_that_it_lists() {
    for (list, throttled) in [("", [false; 3]), ("*", [true; 3]), ("0:1, 1:2", [true, false, true])]
    {
        let settings = resolve(&[("follower.replication.throttled.replicas", list)], &[], &[], &[]);
        let is_listed = |(index, node)| settings.throttled_followers.contains(index, NodeId(node));
        assert_eq!([(0, 1), (0, 2), (1, 2)].map(is_listed), throttled, "{list}");
        assert!(!settings.throttled_leaders.contains(0, NodeId(1)));
    }
}
