use crate::settings::catalogue::broker_settings;
use crate::settings::{
    Layers, TopicSettings, broker, inert, lag, security, topic, validate_static_broker_setting,
    validate_topic_setting,
};

use super::overrides;

#[test]
fn no_name_is_declared_twice() {
    let synonyms = topic::ALL.iter().flat_map(|setting| setting.synonyms).count();
    let declared = broker::ALL.len()
        + security::ALL.len()
        + lag::ALL.len()
        + synonyms
        + inert::broker_settings().count();
    assert_eq!(broker_settings().count(), declared);
}

#[test]
fn every_default_is_valid() {
    for setting in topic::ALL {
        validate_topic_setting(setting.name, setting.default.unwrap()).unwrap();
    }
    for setting in broker_settings() {
        if let Some(default) = setting.default {
            validate_static_broker_setting(setting.name, default).unwrap();
        }
    }
}

#[test]
fn the_default_of_a_topic_setting_is_that_of_its_synonyms() {
    let file = overrides(&[]);
    for setting in topic::ALL {
        let (value, _) = Layers::of_file(&file).topic_value(setting).unwrap();
        assert_eq!(Some(value.to_string().as_str()), setting.default, "{}", setting.name);
    }
}

#[test]
fn every_warning_says_whether_the_setting_may_come_to_work() {
    for setting in broker_settings().chain(topic::ALL) {
        if let Some(reason) = setting.inert {
            let says = |words| reason.contains(words);
            assert!(says("not built yet") != says("no meaning here"), "{reason}");
        }
    }
}

#[test]
fn a_topic_setting_is_honoured_exactly_if_it_changes_the_resolved_settings() {
    let samples = ["2000000", "5", "0.25", "true", "compact", "zstd", "LogAppendTime", "*"];
    let file = overrides(&[]);
    for setting in topic::ALL {
        let is_valid = |sample: &&&str| validate_topic_setting(setting.name, sample).is_ok();
        // Tiered storage can only be left off.
        let sample = samples.iter().find(is_valid).unwrap_or(&"false");
        let own = overrides(&[(setting.name, sample)]);
        let resolved =
            TopicSettings::resolve(&Layers { topic: Some(&own), ..Layers::of_file(&file) });
        assert_eq!(resolved != TopicSettings::default(), setting.inert.is_none(), "{own:?}");
    }
}
