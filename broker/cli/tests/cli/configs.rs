use serde_json::json;

use crate::harness::{Run, json_when, klamm, klamm_alone};

#[test]
fn settings_are_set_shown_and_unset_in_each_place() {
    klamm("topics create tuned").run().success();
    for (target, key, value, source) in [
        ("--topic tuned", "max.message.bytes", "7000000", "topic"),
        ("--broker 3", "log.segment.bytes", "500000000", "broker"),
        ("--cluster", "log.retention.bytes", "900000000000", "cluster"),
        ("--group tuned", "consumer.session.timeout.ms", "50000", "group"),
    ] {
        let describe = || klamm(&format!("configs describe {target}"));
        klamm(&format!("configs set {target} {key}={value}")).run().success();
        json_when(describe(), |it| it[key] == json!({ "value": value, "source": source }));
        klamm(&format!("configs unset {target} {key}")).run().success();
        json_when(describe(), |it| it[key].is_null());
    }
    assert!(klamm("configs describe --topic tuned --all").run().success().contains("retention.ms"));
}

#[test]
fn a_setting_that_cannot_be_made_is_explained() {
    klamm("topics create untuned").run().success();
    klamm("configs set --topic untuned retention.ns=1").run().fails_saying("retention.ms");
    klamm("configs set --topic nowhere retention.ms=1").run().fails_saying("does not exist");
    klamm("configs describe --broker 9").run().fails_saying("klamm cluster");
    klamm("configs set --broker 1 node.id=5").run().fails_saying("node.id");
    klamm_alone("configs describe").run().fails_saying("--cluster");
    klamm_alone("configs set --cluster a=1 a=2").run().fails_saying("a is set twice");
}
