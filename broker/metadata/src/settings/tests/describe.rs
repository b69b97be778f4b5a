use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult,
    DescribeConfigsResult,
};
use klamm_wire::messages::validate_settings::resource_type::{BROKER, TOPIC};
use klamm_wire::{ErrorCode, NodeId, TopicId, Uuid};

use crate::Image;
use crate::record::{
    BrokerSettingRecord, ClusterSettingRecord, DefaultMinIsrRecord, TopicRecord, TopicSettingRecord,
};
use crate::settings::{Source, ValueType, describe_resource};

use super::overrides;

const NODE: NodeId = NodeId(1);

fn describe(resource_type: i8, name: &str, keys: &[&str], in_full: bool) -> DescribeConfigsResult {
    let topic = TopicId(Uuid([7; 16]));
    let some = |value: &str| Some(value.to_owned());
    let mut image = Image::default();
    image.apply(&[
        TopicRecord { id: topic, name: "orders".into() }.into(),
        TopicSettingRecord { topic, name: "max.message.bytes".into(), value: some(" +1") }.into(),
        BrokerSettingRecord { node: NODE, name: "message.max.bytes".into(), value: some("2") }
            .into(),
        ClusterSettingRecord { name: "message.max.bytes".into(), value: some("3") }.into(),
        DefaultMinIsrRecord { replicas: 2 }.into(),
    ]);
    let file = overrides(&[
        ("message.max.bytes", "4"),
        ("log.retention.hours", "72"),
        ("min.insync.replicas", "3"),
        ("listener.name.a.ssl.key.password", "hunter2"),
    ]);
    let request = DescribeConfigsRequest {
        resources: Vec::new(),
        include_synonyms: in_full,
        include_documentation: in_full,
    };
    let resource = DescribeConfigsResource {
        resource_type,
        resource_name: name.to_owned(),
        configuration_keys: Some(keys.iter().map(|&key| key.to_owned()).collect()),
    };
    describe_resource(&request, &resource, &image, NODE, &file)
}

fn entry(resource_type: i8, name: &str, key: &str) -> DescribeConfigsResourceResult {
    let mut result = describe(resource_type, name, &[key, "no.such.key"], true);
    assert_eq!((result.error_code, result.configs.len()), (ErrorCode::NONE, 1));
    result.configs.remove(0)
}

fn synonyms(entry: &DescribeConfigsResourceResult) -> Vec<(&str, &str, i8)> {
    let synonyms = entry.synonyms.iter();
    synonyms.map(|s| (s.name.as_str(), s.value.as_deref().unwrap(), s.source)).collect()
}

#[test]
fn a_topic_lists_every_setting_with_a_value_and_no_more_than_was_asked_for() {
    let configs = describe(TOPIC, "orders", &[], false).configs;
    assert_eq!(configs.len(), 33);
    for entry in configs {
        assert!(entry.value.is_some() && !entry.read_only && !entry.is_sensitive, "{entry:?}");
        assert!(entry.synonyms.is_empty() && entry.documentation.is_none(), "{entry:?}");
    }
}

#[test]
fn a_topic_setting_has_its_source_and_all_its_synonyms() {
    let entry = entry(TOPIC, "orders", "max.message.bytes");
    assert_eq!((entry.value.as_deref(), entry.config_source), (Some("1"), Source::Topic as i8));
    assert_eq!(entry.config_type, ValueType::Int as i8);
    assert_eq!(
        synonyms(&entry),
        [
            ("max.message.bytes", " +1", 1),
            ("message.max.bytes", "2", 2),
            ("message.max.bytes", "3", 3),
            ("message.max.bytes", "4", 4),
            ("message.max.bytes", "1048588", 5),
        ]
    );
}

#[test]
fn hours_in_the_file_are_milliseconds_for_a_topic_and_stay_hours_for_the_broker() {
    let hours = [("log.retention.hours", "72", 4), ("log.retention.hours", "168", 5)];
    let topic = entry(TOPIC, "orders", "retention.ms");
    assert_eq!((topic.value.as_deref(), topic.config_source), (Some("259200000"), 4));
    assert_eq!(synonyms(&topic), hours);

    let broker = entry(BROKER, "1", "log.retention.hours");
    assert_eq!((broker.value.as_deref(), broker.read_only), (Some("72"), true));
    assert_eq!(synonyms(&broker), hours);
    assert!(broker.documentation.unwrap().ends_with("In hours."));

    let unset = entry(BROKER, "1", "log.retention.ms");
    assert_eq!((&unset.value, unset.config_source, unset.read_only), (&None, 5, false));
    assert_eq!(synonyms(&unset), []);
}

#[test]
fn the_min_isr_that_is_reported_is_the_controllers_not_this_brokers() {
    assert_eq!(entry(TOPIC, "orders", "min.insync.replicas").value.unwrap(), "2");
    assert_eq!(entry(BROKER, "1", "min.insync.replicas").value.unwrap(), "2");
}

#[test]
fn the_cluster_lists_only_what_was_set_for_it() {
    let configs = describe(BROKER, "", &[], true).configs;
    let [entry] = &configs[..] else { panic!("{configs:?}") };
    assert_eq!((entry.value.as_deref(), entry.config_source), (Some("3"), Source::Cluster as i8));
    assert_eq!(synonyms(entry), [("message.max.bytes", "3", 3)]);
}

#[test]
fn a_password_in_the_file_is_listed_but_never_shown() {
    assert!(entry(BROKER, "1", "listener.name.a.ssl.key.password").is_sensitive);
    assert!(!format!("{:?}", describe(BROKER, "1", &[], true)).contains("hunter2"));
}

#[test]
fn a_setting_without_effect_is_documented_as_such() {
    let documentation = entry(TOPIC, "orders", "compression.gzip.level").documentation.unwrap();
    assert!(documentation.ends_with("a choice of compression level is not built yet."));
}

#[test]
fn a_resource_that_cannot_be_described_gets_kafkas_error() {
    for (resource_type, name, code) in [
        (TOPIC, "missing", ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (TOPIC, "not a name", ErrorCode::INVALID_TOPIC_EXCEPTION),
        (BROKER, "2", ErrorCode::INVALID_REQUEST),
        (BROKER, "one", ErrorCode::INVALID_REQUEST),
        (8, "1", ErrorCode::INVALID_REQUEST),
    ] {
        let result = describe(resource_type, name, &[], true);
        assert_eq!((result.error_code, result.resource_name.as_str()), (code, name));
        assert!(result.error_message.is_some() && result.configs.is_empty());
    }
}
