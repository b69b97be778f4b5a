use klamm_crds::CLUSTER_LABEL;
use kube::ResourceExt;
use serde_json::json;

use super::world::{CLUSTER_ID, World, node, parse, ready};
use crate::cluster::{
    child::Kind, cleanup::reason_to_keep_identity, identity::Identity, names::Names, step::Step,
    stored,
};

#[test]
fn nothing_is_built_before_the_identity_is_recorded() {
    let mut world = World::new(json!({"replicas": 3}));
    assert!(matches!(world.pass()[..], [Step::Record(_), Step::Announce(_)]));
    world.settle();
    assert_eq!(world.pod_names(), ["main-a-0", "main-b-1000", "main-c-2000"]);
}

#[test]
fn the_id_is_recorded_and_formation_withdrawn_before_the_cluster_is_ready() {
    let mut world = World::new(json!({"replicas": 1}));
    world.settle();
    assert_eq!(world.setting("cluster.formation.enable"), Some("true"));
    let template = world.template("main-a");

    world.set_pod("main-a-0", ready());
    assert!(matches!(world.pass()[0], Step::Record(_)));
    world.assert_not_ready("Starting", "cluster id");
    assert_eq!(world.condition("Available").status, "False");
    assert_eq!(world.setting("cluster.formation.enable"), Some("false"));
    assert_eq!(world.setting("cluster.id"), Some(CLUSTER_ID));

    world.settle();
    assert_eq!((world.reason(), &*world.condition("Available").status), ("Running", "True"));
    assert_eq!(world.template("main-a"), template);
}

#[test]
fn zones_come_only_from_schedulable_untainted_nodes() {
    let tainted = |effect: &str| json!({"taints": [{"key": "k", "effect": effect}]});
    let mut world = World::new(json!({"replicas": 3}));
    world.observed.nodes = Ok(vec![
        node("cordoned", json!({"unschedulable": true})),
        node("control-plane", tainted("NoSchedule")),
        node("dead", tainted("NoExecute")),
        node("reluctant", tainted("PreferNoSchedule")),
        node("plain", json!({})),
        parse(json!({})),
    ]);
    world.settle();
    assert_eq!(Vec::from_iter(world.identity().zone_names()), ["plain", "reluctant"]);
}

#[test]
fn zones_come_from_the_nodes_that_spec_pod_leads_to() {
    let nodes =
        [("a", "1", "kafka"), ("b", "2", "kafka"), ("c", "3", "web")].map(|(zone, size, pool)| {
            let taint = json!({"key": "pool", "value": pool, "effect": "NoSchedule"});
            let mut node = node(zone, json!({"taints": [taint]}));
            node.labels_mut().insert("size".into(), size.into());
            node
        });
    let anywhere = json!([{"operator": "Exists"}]);
    let sized = |operator: &str, values: &[&str]| {
        let term =
            json!({"matchExpressions": [{"key": "size", "operator": operator, "values": values}]});
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        json!({"tolerations": anywhere, "affinity": {"nodeAffinity": required}})
    };
    for (pod, zones) in [
        (json!({"tolerations": anywhere}), "abc"),
        (json!({"tolerations": [{"key": "pool", "value": "kafka"}]}), "ab"),
        (json!({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}), ""),
        (json!({"tolerations": anywhere, "nodeSelector": {"size": "2"}}), "b"),
        (sized("In", &["1", "3"]), "ac"),
        (sized("NotIn", &["1"]), "bc"),
        (sized("Gt", &["2"]), "c"),
        (sized("Lt", &["2"]), "a"),
        (sized("Exists", &[]), "abc"),
        (sized("DoesNotExist", &[]), ""),
    ] {
        let mut world = World::new(json!({"replicas": 3, "pod": pod}));
        world.observed.nodes = Ok(nodes.to_vec());
        world.settle();
        let found = world.cluster.status.unwrap().zones.into_iter().map(|zone| zone.name);
        assert_eq!(found.collect::<String>(), zones, "{pod}");
    }
}

#[test]
fn nodes_without_zones_give_one_set_and_no_rack() {
    let mut world = World::new(json!({"replicas": 2}));
    world.observed.nodes = Ok(vec![parse(json!({}))]);
    world.settle();
    assert_eq!(world.pod_names(), ["main-broker-0", "main-broker-1"]);
    let template = world.template("main-broker").to_string();
    assert!(!template.contains("KAFKA_BROKER_RACK") && !template.contains("nodeAffinity"));
    assert_eq!(world.setting("replica.selector.class"), None);
}

#[test]
fn zones_are_not_guessed_when_discovery_fails() {
    let plain = || Ok(vec![node("a", json!({}))]);
    for (rack, nodes, words) in [
        (json!({"topologyKey": "rakc"}), plain(), "has the label rakc"),
        (json!({}), Ok(Vec::new()), "no node is schedulable"),
        (json!({}), Err("forbidden".to_owned()), "forbidden"),
    ] {
        let mut world = World::new(json!({"replicas": 1, "rack": rack}));
        world.observed.nodes = nodes;
        assert_eq!(world.settle(), []);
        world.assert_not_ready("ZonesNotFound", words);
        world.edit(json!({"replicas": 1, "rack": {"zones": ["z"]}}));
        assert_eq!(world.pod_names(), ["main-z-0"]);
    }
}

#[test]
fn a_zone_outage_is_no_scale_in() {
    let mut world = World::running(json!({"replicas": 3}));
    world.observed.nodes = Ok(vec![node("b", json!({}))]);
    assert_eq!(world.settle(), []);
}

#[test]
fn a_recreated_cluster_finds_its_disks_again() {
    let mut world = World::running(json!({"replicas": 4}));
    let (identity, pods) = (world.identity(), world.pod_names());
    world.recreate(json!({"replicas": 4}));
    world.observed.nodes = Ok(vec![node("elsewhere", json!({}))]);
    world.settle();
    assert_eq!((world.identity(), world.pod_names()), (identity, pods));
    assert_eq!(world.setting("cluster.formation.enable"), Some("false"));
    world.assert_not_ready("Starting", "main-a-0");
}

#[test]
fn a_record_whose_claims_are_gone_says_what_to_do() {
    let mut world = World::running(json!({"replicas": 3}));
    world.recreate(json!({"replicas": 3}));
    world.observed.claims.clear();
    assert_eq!(world.settle(), []);
    world.assert_not_ready("DataMissing", "kubectl -n ns delete configmap main-identity");

    world.observed.record = None;
    world.settle();
    assert_eq!(world.setting("cluster.formation.enable"), Some("true"));
}

#[test]
fn losing_every_claim_of_a_live_cluster_forms_no_second_cluster() {
    let mut world = World::running(json!({"replicas": 1}));
    world.observed.claims.clear();
    world.observed.pods.clear();
    world.settle();
    assert_eq!(world.setting("cluster.formation.enable"), Some("false"));
    world.assert_not_ready("DataMissing", "delete pvc,configmap -l klamm.dev/cluster=main");
}

#[test]
fn a_cluster_that_never_formed_and_left_no_claims_binds_no_successor() {
    let mut world = World::new(json!({"replicas": 3, "rack": {"zones": ["typo"]}}));
    world.settle();
    world.recreate(json!({"replicas": 1}));
    world.observed.claims.clear();
    world.settle();
    assert_eq!(world.pod_names(), ["main-a-0"]);
}

#[test]
fn a_deleted_record_is_restored_and_never_decided_again() {
    let mut world = World::running(json!({"replicas": 3}));
    let identity = world.identity();
    world.observed.record = None;
    world.settle();
    assert_eq!(world.identity(), identity);

    world.recreate(json!({"replicas": 3}));
    world.observed.record = None;
    assert_eq!(world.settle(), []);
    world.assert_not_ready("IdentityMissing", "data-main-a-0");
}

#[test]
fn a_newer_or_damaged_record_is_left_untouched() {
    let mut world = World::running(json!({"replicas": 3}));
    let good = stored::encode(&world.identity()).unwrap();
    world.cluster.status = None;
    for (from, to, words) in [
        ("\"version\": 1", "\"version\": 2", "upgrade the operator"),
        ("\"zones\"", "\"zoens\"", "missing field `zones`"),
        ("\"firstNodeId\": 2000", "\"firstNodeId\": 2147483000", "out of range"),
        ("\"firstNodeId\": 2000", "\"firstNodeId\": 1000", "overlap"),
        ("\"brokers\": 1", "\"brokers\": 0", "no brokers"),
        (
            "\"throttle\"",
            r#""removing": {"id": 7, "time": "2026-01-01T00:00:00Z"}, "x""#,
            "removing",
        ),
    ] {
        world.write_record(&good.replace(from, to));
        assert_eq!(world.settle(), []);
        world.assert_not_ready("IdentityUnreadable", words);
    }
}

#[test]
fn brokers_of_another_cluster_do_not_change_the_record() {
    let mut world = World::running(json!({"replicas": 1}));
    world.live_cluster_id = "other";
    let steps = world.settle();
    assert!(matches!(&steps[..], [Step::Apply(it)] if it.kind == Kind::PodDisruptionBudget));
    world.assert_not_ready("ClusterIdMismatch", CLUSTER_ID);
    assert_eq!(world.condition("Available").status, "False");
}

#[test]
fn someone_elses_object_is_not_taken_over() {
    let mut world = World::new(json!({"replicas": 1}));
    let theirs = parse(json!({"metadata": {"labels": {CLUSTER_LABEL: "main-2"}}}));
    world.observed.children.insert((Kind::Service, "main-bootstrap".into()), theirs);
    assert_eq!(world.settle(), []);
    world.assert_not_ready("NameConflict", "Service main-bootstrap");
}

#[test]
fn a_successor_waits_for_what_is_being_deleted_and_adopts_what_was_orphaned() {
    let mut world = World::running(json!({"replicas": 1}));
    world.cluster.metadata.uid = Some("second".into());
    assert_eq!(world.settle(), []);
    world.assert_not_ready("WaitingForCleanup", "ConfigMap main-clients-ca");

    world.observed.children.values_mut().for_each(|child| child.metadata.owner_references = None);
    assert_eq!(world.settle(), []);
    world.assert_not_ready("WaitingForCleanup", "Secret main-certificates");
    world.observed.secrets.values_mut().for_each(|it| it.metadata.owner_references = None);
    world.settle();
    assert_eq!(world.observed.secrets["main-certificates"].controller().unwrap(), "second");
    assert_eq!(world.reason(), "Running");

    world.recreate(json!({"replicas": 1}));
    world.observed.record = None;
    world.observed.claims[0].metadata.deletion_timestamp = parse(json!("2026-01-01T00:00:00Z"));
    assert_eq!(world.settle(), []);
    world.assert_not_ready("WaitingForCleanup", "data-main-a-0");
}

#[test]
fn deleting_the_claims_keeps_the_identity_while_one_that_it_names_remains() {
    let mut world = World::running(json!({"replicas": 2}));
    let names = Names::of(&world.cluster);
    let deleted = || parse(json!("2026-01-01T00:00:00Z"));
    world.observed.claims[0].metadata.deletion_timestamp = deleted();
    let warning = reason_to_keep_identity(&names, &world.observed).unwrap();
    assert!(warning.is_warning && warning.message.ends_with("deleted: data-main-b-1000."));

    world.observed.claims[1].metadata.deletion_timestamp = deleted();
    assert_eq!(reason_to_keep_identity(&names, &world.observed), None);
    world.write_record(r#"{"version": 2}"#);
    assert!(reason_to_keep_identity(&names, &world.observed).is_some());
}

#[test]
fn the_record_in_the_manual_can_be_used() {
    let manual = include_str!("../../../../docs/operator.md");
    let example = manual.split("```json").nth(1).unwrap().split("```").next().unwrap();
    let claims = Vec::from_iter(Identity::decode(example).unwrap().brokers().map(|it| it.claim()));
    assert_eq!(claims, ["data-main-zone-a-0", "data-main-zone-b-1000", "data-main-zone-c-2000"]);
}
