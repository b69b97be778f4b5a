//! The admin calls that no command makes, against real brokers.

use std::collections::BTreeMap;

use klamm_client::{
    ConfigChange, ConfigResource, ConfigSource, NewTopic, OffsetQuery, SettingScope,
    TopicPartition, Verdict,
};
use klamm_wire::NodeId;

use crate::harness::{Run, ask, eventually, klamm, numbers};

#[test]
fn a_topic_id_does_not_outlive_its_topic() {
    let topic = NewTopic { name: "reborn".into(), ..Default::default() };
    let create = || ask(async |admin| admin.create_topic(&topic).await).id;
    let name_of =
        |id| ask(async |admin| admin.describe_topic_by_id(id).await).map(|topic| topic.name);
    let old = create();
    ask(async |admin| admin.delete_topic(old).await);
    let new = create();
    ask(async |admin| admin.delete_topic(old).await);

    eventually("the new topic is known", || name_of(new).as_deref() == Some("reborn"));
    assert_eq!(name_of(old), None);
}

#[test]
fn a_brokers_settings_come_with_their_sources() {
    let broker = ConfigResource::Broker(NodeId(2));
    let setting = |name: &str| {
        let entries = ask(async |admin| admin.describe_configs(&broker).await);
        entries
            .into_iter()
            .find(|entry| entry.name == name)
            .map(|entry| (entry.value, entry.source))
    };
    assert_eq!(setting("broker.rack"), Some((Some("zone-b".into()), ConfigSource::File)));

    let change = ConfigChange::Set { name: "log.retention.ms".into(), value: "90000000".into() };
    ask(async |admin| admin.alter_configs(&broker, &[change]).await);
    let changed = Some((Some("90000000".into()), ConfigSource::Broker));
    eventually("the broker has the setting", || setting("log.retention.ms") == changed);
}

#[test]
fn each_setting_gets_a_verdict() {
    let settings =
        [("log.retention.ms", "1000"), ("no.such.setting", "1"), ("num.partitions", "2")];
    let settings =
        BTreeMap::from(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let verdicts =
        ask(async |admin| admin.validate_settings(SettingScope::Broker, &settings).await);
    let verdicts = Vec::from_iter(verdicts.iter().map(|setting| setting.verdict));
    assert_eq!(verdicts, [Verdict::Dynamic, Verdict::Invalid, Verdict::NeedsRestart]);
}

#[test]
fn offsets_are_found_by_position_and_by_time() {
    klamm("produce -t timed").run_with(numbers(0..5)).success();
    let partitions = [TopicPartition::new("timed", 0)];
    for (query, expected) in [
        (OffsetQuery::Earliest, Some(0)),
        (OffsetQuery::Latest, Some(5)),
        (OffsetQuery::Timestamp(1), Some(0)),
        (OffsetQuery::Timestamp(i64::MAX), None),
    ] {
        let found = ask(async |admin| admin.list_offsets(&partitions, query).await);
        assert_eq!(found.get(&partitions[0]).map(|found| found.offset), expected, "{query:?}");
    }
}
