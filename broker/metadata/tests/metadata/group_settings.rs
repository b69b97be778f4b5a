//! The settings of single consumer groups.

use std::time::Duration;

use klamm_metadata::limits::MAX_CONFIGURED_GROUPS;
use klamm_metadata::settings::{GroupSettings, Layers};
use klamm_wire::ErrorCode;
use klamm_wire::messages::validate_settings::resource_type::GROUP;

use crate::cluster::{BROKER, Cluster, edit, overrides};

const SESSION: &str = "consumer.session.timeout.ms";
const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";
const ASSIGNMENT: &str = "consumer.assignment.interval.ms";
const DEFAULT_ASSIGNMENT: &str = "group.consumer.assignment.interval.ms";
const LOWEST_SESSION: &str = "group.consumer.min.session.timeout.ms";

#[test]
fn a_group_is_listed_for_as_long_as_it_has_an_override() {
    let mut cluster = Cluster::new(1, &[]);
    assert_eq!(cluster.set((GROUP, "g"), SESSION, Some("50000")), ErrorCode::NONE);
    assert_eq!(cluster.image.group_overrides("g"), Some(&overrides(&[(SESSION, "50000")])));
    assert_eq!(cluster.set((GROUP, "g"), SESSION, None), ErrorCode::NONE);
    assert_eq!(cluster.image.configured_groups().len(), 0);
}

#[test]
fn a_refusal_names_its_cause() {
    let mut cluster = Cluster::new(1, &[(LOWEST_SESSION, "1000")]);
    let long_id = "g".repeat(1025);
    for (resource, name, value, words) in [
        ((GROUP, "g"), SESSION, "999", LOWEST_SESSION),
        ((GROUP, "g"), SESSION, "5000", "less than consumer.session.timeout.ms"),
        ((GROUP, "g"), HEARTBEAT, "15001", "group.consumer.max.heartbeat.interval.ms"),
        ((GROUP, "g"), ASSIGNMENT, "soon", "a whole number"),
        ((GROUP, "g"), "consumer.session.timeout", "1", "did you mean"),
        ((GROUP, "g"), "share.isolation.level", "read_committed", "not built yet"),
        ((GROUP, "g"), "streams.num.standby.replicas", "1", "not built yet"),
        ((GROUP, ""), SESSION, "50000", "1 to 1024 bytes"),
        ((GROUP, &long_id), SESSION, "50000", "1 to 1024 bytes"),
        ((BROKER, ""), DEFAULT_ASSIGNMENT, "15001", "group.consumer.max.assignment.interval.ms"),
    ] {
        let response = cluster.call(&edit(resource, &[(name, 0, Some(value))])).responses.remove(0);
        assert!(!response.error_code.is_ok(), "{name}={value}");
        assert!(response.error_message.as_ref().unwrap().contains(words), "{response:?}");
    }
    assert_eq!(cluster.image.configured_groups().len(), 0);
}

#[test]
fn only_so_many_groups_have_settings() {
    let mut cluster = Cluster::new(1, &[]);
    let mut request = edit((GROUP, "0"), &[(ASSIGNMENT, 0, Some("1"))]);
    for id in 1..MAX_CONFIGURED_GROUPS {
        request.resources.push(request.resources[0].clone());
        request.resources[id].resource_name = id.to_string();
    }
    assert!(cluster.call(&request).responses.iter().all(|it| it.error_code.is_ok()));
    assert_eq!(cluster.set((GROUP, "new"), ASSIGNMENT, Some("1")), ErrorCode::POLICY_VIOLATION);
    assert_eq!(cluster.set((GROUP, "0"), ASSIGNMENT, Some("2")), ErrorCode::NONE);
    assert_eq!(cluster.set((GROUP, "0"), ASSIGNMENT, None), ErrorCode::NONE);
    assert_eq!(cluster.set((GROUP, "new"), ASSIGNMENT, Some("1")), ErrorCode::NONE);
}

#[test]
fn what_is_in_force_stays_within_the_brokers_bounds() {
    let file = overrides(&[(LOWEST_SESSION, "1000")]);
    let cluster = overrides(&[(DEFAULT_ASSIGNMENT, "7")]);
    let layers = Layers { cluster: &cluster, ..Layers::of_file(&file) };
    for (own, expected) in [
        (&[][..], [45_000, 5000, 7]),
        (&[(SESSION, "50000"), (HEARTBEAT, "6000"), (ASSIGNMENT, "0")], [50_000, 6000, 0]),
        (&[(SESSION, "99000"), (HEARTBEAT, "1"), (ASSIGNMENT, "99000")], [60_000, 5000, 15_000]),
        (&[(SESSION, "1")], [1000, 999, 7]),
    ] {
        let [session_timeout, heartbeat_interval, assignment_interval] =
            expected.map(Duration::from_millis);
        let expected = GroupSettings { session_timeout, heartbeat_interval, assignment_interval };
        assert_eq!(GroupSettings::resolve(&layers, Some(&overrides(own))), expected, "{own:?}");
    }
}
