use klamm_wire::ErrorCode;
use klamm_wire::messages::validate_settings::{
    Setting, ValidateSettingsRequest, resource_type, verdict,
};

use crate::settings::{
    Effect, Operation, Scope, SettingError, apply_operation, validate_settings,
    validate_static_broker_setting, validate_topic_setting,
};

use super::overrides;

fn suggestion(outcome: Result<Effect, SettingError>) -> Option<String> {
    match outcome {
        Err(SettingError::Unknown { suggestion, .. }) => suggestion,
        other => panic!("expected an unknown name, got {other:?}"),
    }
}

#[test]
fn values_are_read_as_kafka_reads_them() {
    for (name, value) in [
        ("unclean.leader.election.enable", " TRUE\t"),
        ("retention.ms", " +86400000 "),
        ("retention.ms", "-1"),
        ("retention.ms", "0"),
        ("retention.bytes", "-9223372036854775808"),
        ("segment.bytes", "1048576"),
        ("cleanup.policy", "delete, delete"),
        ("cleanup.policy", ""),
    ] {
        assert_eq!(validate_topic_setting(name, value), Ok(Effect::Full), "{name}={value}");
    }
}

#[test]
fn a_bad_value_is_told_what_is_expected() {
    for (name, value, expectation) in [
        ("unclean.leader.election.enable", "yes", "true or false"),
        ("retention.ms", "7d", "at least -1"),
        ("retention.ms", "", "at least -1"),
        ("retention.ms", "9223372036854775808", "64 bits"),
        ("segment.bytes", "1048575", "from 1048576 to 2147483647"),
        ("segment.bytes", "2147483648", "from 1048576 to 2147483647"),
        ("compression.type", "GZIP", "one of producer, uncompressed, gzip"),
        ("cleanup.policy", "delete,", "list of compact and delete"),
        ("compression.gzip.level", "0", "other than 0"),
        ("min.cleanable.dirty.ratio", "NaN", "from 0 to 1"),
        ("leader.replication.throttled.replicas", "0:1,*", "partition:broker"),
        ("leader.replication.throttled.replicas", "0:+1", "partition:broker"),
        ("follower.replication.throttled.replicas", "0:4294967297", "partition:broker"),
        ("follower.replication.throttled.replicas", "7", "partition:broker"),
    ] {
        let message = validate_topic_setting(name, value).unwrap_err().to_string();
        assert!(message.starts_with(name) && message.contains(expectation), "{message}");
    }
}

#[test]
fn a_broker_that_would_drop_every_record_at_once_is_a_mistake() {
    for name in ["log.retention.ms", "log.retention.minutes", "log.retention.hours"] {
        let outcome = validate_static_broker_setting(name, "0");
        assert!(matches!(outcome, Err(SettingError::Invalid { .. })), "{outcome:?}");
    }
}

#[test]
fn a_misspelt_name_gets_the_right_one() {
    for (written, meant) in [
        ("min.insync.replica", "min.insync.replicas"),
        ("min.in.sync.replicas", "min.insync.replicas"),
        ("NUM_PARTITIONS", "num.partitions"),
        ("log.retention.huors", "log.retention.hours"),
        ("listener", "listeners"),
        ("retention.ms", "log.retention.ms"),
        ("max.message.bytes", "message.max.bytes"),
        ("listener.name.a.ssl.keystore.locaton", "listener.name.a.ssl.keystore.location"),
        ("listener.name.a.plian.sasl.jaas.config", "listener.name.a.plain.sasl.jaas.config"),
        ("listener.name.a.plain.sasl.jas.config", "listener.name.a.plain.sasl.jaas.config"),
    ] {
        let outcome = validate_static_broker_setting(written, "1");
        assert_eq!(suggestion(outcome).as_deref(), Some(meant));
    }
    for (written, meant) in [("retension.ms", "retention.ms"), ("log.roll.hours", "segment.ms")] {
        assert_eq!(suggestion(validate_topic_setting(written, "1")).as_deref(), Some(meant));
    }
    for written in ["", "colour", "listener.name.", "listener.name.a."] {
        assert_eq!(suggestion(validate_static_broker_setting(written, "1")), None);
    }
}

#[test]
fn a_setting_without_effect_says_why() {
    for (name, why) in [
        ("num.io.threads", "no meaning here"),
        ("zookeeper.connect", "ZooKeeper"),
        ("log.message.format.version", "Kafka has removed it"),
        ("share.coordinator.state.topic.min.isr", "share groups are not built yet"),
        ("log.cleaner.io.max.bytes.per.second", "a throttle on compaction is not built yet"),
        ("listener.name.internal.max.connections", "one listener"),
        ("listener.name.sasl_ssl.oauthbearer.sasl.login.class", "OAUTHBEARER"),
        ("rsm.config.bucket", "plug-in"),
    ] {
        let Ok(Effect::Inert(warning)) = validate_static_broker_setting(name, "1") else {
            panic!("{name} should be accepted without effect");
        };
        assert!(warning.starts_with(name) && warning.contains(why), "{warning}");
    }
}

#[test]
fn a_guarantee_that_is_not_given_is_refused_while_its_absence_is_accepted() {
    for (name, refused, accepted) in [
        ("authorizer.class.name", "com.example.Authorizer", " "),
        ("create.topic.policy.class.name", "com.example.Policy", ""),
        ("alter.config.policy.class.name", "com.example.Policy", ""),
        ("config.providers", "env", ""),
        ("listener.name.a.principal.builder.class", "com.example.Builder", ""),
        ("remote.log.storage.system.enable", "True", "false"),
        ("zookeeper.metadata.migration.enable", "true", "false"),
        ("log.dirs", "/a,/b", "/a"),
        ("process.roles", "controller", "controller, broker"),
        ("replica.selector.class", "com.example.Selector", ""),
    ] {
        let outcome = validate_static_broker_setting(name, refused);
        assert!(matches!(outcome, Err(SettingError::Refused { .. })), "{outcome:?}");
        validate_static_broker_setting(name, accepted).unwrap();
    }
    let outcome = validate_topic_setting("remote.storage.enable", "true");
    assert!(matches!(outcome, Err(SettingError::Refused { .. })), "{outcome:?}");
    validate_topic_setting("remote.storage.enable", "false").unwrap();
}

#[test]
fn only_the_strongest_synonym_of_a_topic_setting_is_dynamic() {
    assert_eq!(Scope::Broker.validate("log.retention.ms", "1"), Ok(Effect::Full));
    assert_eq!(Scope::Cluster.validate("min.insync.replicas", "2"), Ok(Effect::Full));
    for name in ["log.retention.hours", "log.flush.scheduler.interval.ms", "num.partitions"] {
        let name = name.to_owned();
        assert_eq!(Scope::Cluster.validate(&name, "1"), Err(SettingError::NeedsRestart { name }));
    }
    let outcome = Scope::Cluster.validate("num.io.threads", "1");
    assert!(matches!(outcome, Err(SettingError::Inert { .. })), "{outcome:?}");
    let outcome = Scope::Broker.validate("unclean.leader.election.enable", "true");
    assert!(matches!(outcome, Err(SettingError::ClusterWide { .. })), "{outcome:?}");
    let outcome = Scope::Broker.validate("min.insync.replicas", "2");
    assert!(matches!(outcome, Err(SettingError::ClusterWide { .. })), "{outcome:?}");
}

#[test]
fn a_huge_name_or_value_gets_a_short_message() {
    let huge = "é".repeat(20_000);
    let prefixed = format!("listener.name.{huge}.max.connection");
    for error in [
        validate_topic_setting(&huge, "1"),
        validate_topic_setting("retention.ms", &huge),
        validate_topic_setting("retention.ms", &huge[..30_000]),
        validate_static_broker_setting(&prefixed, "1"),
    ] {
        assert!(error.unwrap_err().to_string().len() < 400);
    }
}

#[test]
fn a_list_is_edited_starting_from_its_default() {
    let mut topic = overrides(&[]);
    let mut edit = |operation, value| {
        apply_operation(&mut topic, Scope::Topic, "cleanup.policy", operation, value).unwrap();
        topic.get("cleanup.policy").cloned()
    };
    assert_eq!(edit(Operation::Append, Some("compact")).unwrap(), "delete,compact");
    assert_eq!(edit(Operation::Append, Some("compact, delete")).unwrap(), "delete,compact");
    assert_eq!(edit(Operation::Subtract, Some("delete,other")).unwrap(), "compact");
    assert_eq!(edit(Operation::Set, Some("delete")).unwrap(), "delete");
    assert_eq!(edit(Operation::Delete, None), None);
    assert_eq!(edit(Operation::Delete, None), None);
}

#[test]
fn a_refused_edit_changes_nothing() {
    let before = overrides(&[("retention.ms", "5")]);
    for (name, operation, value, code) in [
        ("retention.ms", Operation::Append, Some("1"), ErrorCode::INVALID_CONFIG),
        ("retention.ms", Operation::Set, Some("-2"), ErrorCode::INVALID_CONFIG),
        ("retention.ms", Operation::Set, None, ErrorCode::INVALID_REQUEST),
        ("retension.ms", Operation::Delete, None, ErrorCode::INVALID_CONFIG),
        ("cleanup.policy", Operation::Append, Some("shred"), ErrorCode::INVALID_CONFIG),
    ] {
        let mut topic = before.clone();
        let error = apply_operation(&mut topic, Scope::Topic, name, operation, value).unwrap_err();
        assert_eq!((error.error_code(), &topic), (code, &before), "{error}");
    }
    assert_eq!(Operation::try_from(4), Err(SettingError::UnknownOperation(4)));
}

#[test]
fn a_stored_setting_of_a_newer_version_can_be_deleted() {
    let mut topic = overrides(&[("newer.setting", "1")]);
    apply_operation(&mut topic, Scope::Topic, "newer.setting", Operation::Delete, None).unwrap();
    assert!(topic.is_empty());
}

#[test]
fn validate_settings_gives_each_setting_its_verdict() {
    use resource_type::{BROKER, TOPIC};
    for (resource_type, name, value, expected, has_message) in [
        (TOPIC, "retention.ms", "1", verdict::DYNAMIC, false),
        (TOPIC, "cleanup.policy", "compact", verdict::DYNAMIC, false),
        (TOPIC, "preallocate", "true", verdict::NO_EFFECT, true),
        (TOPIC, "num.partitions", "1", verdict::INVALID, true),
        (BROKER, "min.insync.replicas", "2", verdict::DYNAMIC, false),
        (BROKER, "log.retention.hours", "72", verdict::NEEDS_RESTART, false),
        (BROKER, "num.io.threads", "8", verdict::NO_EFFECT, true),
        (BROKER, "num.partitions", "0", verdict::INVALID, true),
    ] {
        let settings = vec![Setting { name: name.into(), value: value.into() }];
        let response = validate_settings(&ValidateSettingsRequest { resource_type, settings });
        let [result] = &response.results[..] else { panic!("{response:?}") };
        assert_eq!(
            (result.name.as_str(), result.verdict, result.message.is_some()),
            (name, expected, has_message)
        );
    }
    let other = ValidateSettingsRequest { resource_type: 32, settings: Vec::new() };
    assert_eq!(validate_settings(&other).error_code, ErrorCode::INVALID_REQUEST);
}

fn broker_request(settings: &[(&str, &str)]) -> ValidateSettingsRequest {
    let setting =
        |&(name, value): &(&str, &str)| Setting { name: name.into(), value: value.into() };
    let settings = settings.iter().map(setting).collect();
    ValidateSettingsRequest { resource_type: resource_type::BROKER, settings }
}

#[test]
fn settings_that_would_stop_a_broker_together_are_invalid() {
    let (lag, wait) = ("replica.lag.time.max.ms", "replica.fetch.wait.max.ms");
    let (longest, heartbeat) = ("group.max.session.timeout.ms", "broker.heartbeat.interval.ms");
    for (settings, refused, words) in [
        (vec![(lag, "400"), ("num.partitions", "3")], vec![lag], "wait.max.ms (500) is above"),
        (vec![(lag, "400"), (wait, "400")], vec![], ""),
        (vec![(lag, "400"), (wait, "401")], vec![lag, wait], "drop out of sync"),
        (vec![(lag, "400"), (wait, "soon")], vec![wait], "expected"),
        (vec![(longest, "5000")], vec![longest], "no consumer could join"),
        (
            vec![(heartbeat, "900"), ("broker.session.timeout.ms", "900")],
            vec![heartbeat, "broker.session.timeout.ms"],
            "is not below",
        ),
    ] {
        let mut results = validate_settings(&broker_request(&settings)).results;
        results.retain(|result| result.verdict == verdict::INVALID);
        assert_eq!(Vec::from_iter(results.iter().map(|it| it.name.as_str())), refused);
        assert!(
            results.iter().all(|it| it.message.as_ref().unwrap().contains(words)),
            "{results:?}"
        );
    }
}

#[test]
fn one_request_validates_a_bounded_number_of_settings() {
    let answer = |count| validate_settings(&broker_request(&vec![("num.partitions", "1"); count]));
    assert_eq!(answer(1024).results.len(), 1024);
    assert_eq!(answer(1025).error_code, ErrorCode::INVALID_REQUEST);
}

#[test]
fn default_replication_factors_change_only_for_the_whole_cluster() {
    for name in ["default.replication.factor", "offsets.topic.replication.factor"] {
        assert_eq!(Scope::Cluster.validate(name, "3").unwrap(), Effect::Full);
        let outcome = Scope::Broker.validate(name, "3");
        assert!(matches!(outcome, Err(SettingError::ClusterWide { .. })), "{outcome:?}");
    }
}

#[test]
fn a_broker_takes_and_clears_every_rate_of_kafkas_reassignment_tool() {
    for (name, has_effect) in [
        ("leader.replication.throttled.rate", true),
        ("follower.replication.throttled.rate", true),
        ("replica.alter.log.dirs.io.max.bytes.per.second", false),
    ] {
        let mut own = overrides(&[]);
        let mut edit =
            |operation, value| apply_operation(&mut own, Scope::Broker, name, operation, value);
        edit(Operation::Delete, None).unwrap();
        assert!(edit(Operation::Set, Some("-1")).is_err());
        assert_eq!(edit(Operation::Set, Some("1000")).unwrap() == Effect::Full, has_effect);
        edit(Operation::Delete, None).unwrap();
        assert!(own.is_empty());
    }
}
