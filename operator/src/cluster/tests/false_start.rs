use serde_json::{Value, json};

use super::world::{World, parse};

fn in_zone(zone: &str) -> Value {
    json!({"replicas": 2, "rack": {"zones": [zone]}})
}

fn of_class(class: Option<&str>) -> Value {
    json!({"replicas": 2, "storage": {"className": class}})
}

fn pending(spec: Value) -> World {
    let mut world = World::new(spec);
    world.settle();
    world
}

#[test]
fn a_typo_at_creation_heals_by_an_edit_or_by_creating_again_while_no_claim_is_bound() {
    for (typo, corrected) in [
        (in_zone("typo"), in_zone("a")),
        (in_zone("typo"), json!({"replicas": 2})),
        (of_class(Some("typo")), of_class(Some("fast"))),
        (of_class(Some("typo")), of_class(None)),
    ] {
        for recreates in [false, true] {
            let mut world = pending(typo.clone());
            if recreates {
                world.recreate(corrected.clone());
            }
            world.edit(corrected.clone());
            world.start_all();
            assert_eq!((world.reason(), world.observed.claims.len()), ("Running", 2));
            let left = format!("{:?}", world.observed);
            assert!(!left.contains("typo"), "{left}");
        }
    }
}

#[test]
fn claims_stay_until_the_pods_that_could_bind_them_are_gone() {
    let mut world = pending(in_zone("typo"));
    let pods = world.observed.pods.clone();
    world.cluster.spec = parse(in_zone("a"));
    world.pass();
    world.observed.pods = pods;
    assert_eq!(world.settle(), []);
    world.assert_not_ready("StartingOver", "no data");
}

#[test]
fn one_claim_that_may_hold_data_keeps_all_and_the_message_says_how_to_start_over() {
    let marks = [
        ("status", json!({"phase": "Bound"})),
        ("status", json!({"phase": "Lost"})),
        ("spec", json!({"volumeName": "restored"})),
        ("spec", json!({"dataSource": {"kind": "VolumeSnapshot", "name": "backup"}})),
        ("metadata", json!({"name": "unlabelled"})),
    ];
    for (typo, corrected, reason) in [
        (in_zone("typo"), in_zone("a"), "ZoneChangeNotSupported"),
        (of_class(Some("typo")), of_class(Some("fast")), "StorageClassMismatch"),
    ] {
        for (field, mark) in &marks {
            let mut world = pending(typo.clone());
            let mut claim = json!(world.observed.claims[0]);
            claim[field] = mark.clone();
            world.observed.claims[0] = parse(claim);
            assert_eq!(world.edit(corrected.clone()), []);
            world.assert_not_ready(reason, "delete kafkacluster main && kubectl -n ns delete pvc,");
        }
    }
}

#[test]
fn scale_in_before_the_first_voters_have_met_says_how_to_start_over() {
    let mut world = pending(json!({"replicas": 3}));
    assert_eq!(world.edit(json!({"replicas": 2})), []);
    world.assert_not_ready("ScaleInBlocked", "delete kafkacluster main");
}

#[test]
fn a_cluster_that_has_formed_is_never_started_over_nor_told_to() {
    let mut world = World::running(in_zone("a"));
    world.edit(in_zone("b"));
    assert_eq!((world.pod_names().len(), world.observed.claims.len()), (4, 4));
    assert!(!world.condition("Ready").message.contains("delete"));
}
