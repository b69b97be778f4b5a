use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Service},
    networking::v1::NetworkPolicy,
    policy::v1::PodDisruptionBudget,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::world::{World, parse};
use crate::cluster::{child::Kind, step::Step};

fn full_spec() -> Value {
    json!({
        "replicas": 3,
        "imagePullPolicy": "Never",
        "imagePullSecrets": [{"name": "registry"}],
        "resources": {"limits": {"memory": "1Gi"}},
        "storage": {"size": "5Gi", "className": "fast"},
        "pod": {
            "labels": {"team": "data"},
            "annotations": {"note": "$(x): \"y\""},
            "env": [{"name": "KLAMM_LOG", "value": "debug"}],
            "tolerations": [{"key": "kafka", "operator": "Exists"}],
            "priorityClassName": "high",
        },
    })
}

fn through<K: Serialize + DeserializeOwned>(manifest: &Value) -> Value {
    serde_json::to_value(parse::<K>(manifest.clone())).unwrap()
}

#[test]
fn every_field_that_is_applied_is_one_that_kubernetes_knows() {
    let mut applied = 0;
    let mut spec = full_spec();
    let service = json!({"loadBalancerClass": "c", "loadBalancerSourceRanges": ["::/0"], "externalTrafficPolicy": "Local"});
    spec["listeners"] =
        json!([{"name": "a", "port": 9094, "type": "LoadBalancer", "service": service}]);
    spec["networkPolicy"] = json!({"enabled": true});
    for step in World::new(spec).settle() {
        let (Step::Apply(child) | Step::Offer(child)) = step else { continue };
        let understood = match child.kind {
            Kind::ConfigMap => through::<ConfigMap>(&child.manifest),
            Kind::Service => through::<Service>(&child.manifest),
            Kind::PodDisruptionBudget => through::<PodDisruptionBudget>(&child.manifest),
            Kind::NetworkPolicy => through::<NetworkPolicy>(&child.manifest),
            Kind::StatefulSet => through::<StatefulSet>(&child.manifest),
        };
        assert_eq!(understood, child.manifest);
        applied += 1;
    }
    assert_eq!(applied, 13);
}

#[test]
fn a_zones_set_follows_the_spec_and_avoids_the_known_traps() {
    let world = World::running(full_spec());
    let set = &world.child(Kind::StatefulSet, "main-b")["spec"];
    let pod = &set["template"]["spec"];
    let broker = &pod["containers"][0];
    let zone =
        "/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions";
    assert_eq!(pod["affinity"]["nodeAffinity"].pointer(zone).unwrap()[0]["values"], json!(["b"]));
    assert_eq!(broker["env"][3], json!({"name": "KAFKA_BROKER_RACK", "value": "b"}));
    assert_eq!(
        broker["env"][2]["value"],
        "CLIENT://$(POD_NAME).main-brokers.ns.svc:9092,\
         OPERATOR://$(POD_NAME).main-brokers.ns.svc:9090,\
         REPLICATION://$(POD_NAME).main-brokers:9091,\
         CONTROLLER://$(POD_NAME).main-brokers:9093"
    );
    assert_eq!(set["ordinals"]["start"], 1000);
    assert_eq!(broker["imagePullPolicy"], "Never");
    assert_eq!(broker["resources"], full_spec()["resources"]);
    assert_eq!(pod["imagePullSecrets"], full_spec()["imagePullSecrets"]);
    assert_eq!(set["volumeClaimTemplates"][0]["spec"]["storageClassName"], "fast");

    assert_eq!(set["updateStrategy"]["type"], "OnDelete");
    assert_eq!(set["persistentVolumeClaimRetentionPolicy"]["whenDeleted"], "Retain");
    assert_eq!(pod["enableServiceLinks"], false);
    assert_eq!(
        set["selector"]["matchLabels"],
        json!({
            "app.kubernetes.io/component": "broker",
            "app.kubernetes.io/managed-by": "klamm-operator",
            "klamm.dev/cluster": "main",
            "klamm.dev/zone": "b",
        })
    );
}

#[test]
fn brokers_find_each_other_before_they_are_ready_but_clients_do_not() {
    let world = World::running(json!({"replicas": 3}));
    let publishes = |name| &world.child(Kind::Service, name)["spec"]["publishNotReadyAddresses"];
    assert_eq!(publishes("main-brokers"), true);
    assert!(publishes("main-bootstrap").is_null());
}

#[test]
fn the_services_and_the_budget_select_only_brokers() {
    let world = World::running(json!({"replicas": 1}));
    let selector = |kind, name| &world.child(kind, name)["spec"]["selector"];
    for labels in [
        selector(Kind::Service, "main-brokers"),
        selector(Kind::Service, "main-bootstrap"),
        &selector(Kind::PodDisruptionBudget, "main-brokers")["matchLabels"],
    ] {
        assert_eq!(labels["app.kubernetes.io/component"], "broker");
    }
}

#[test]
fn only_an_object_that_was_edited_or_deleted_is_written_again() {
    let mut world = World::running(json!({"replicas": 3}));
    let events = world.events.len();
    assert_eq!(world.settle(), []);
    assert_eq!(world.events.len(), events);

    world.observed.children.remove(&(Kind::Service, "main-bootstrap".into()));
    let budget = (Kind::PodDisruptionBudget, "main-brokers".into());
    world.observed.children.get_mut(&budget).unwrap().data["spec"]["minAvailable"] = json!(0);
    let steps = world.settle();
    assert!(matches!(&steps[..], [Step::Apply(first), Step::Apply(second)]
        if first.name == "main-bootstrap" && second.kind == Kind::PodDisruptionBudget));
}

#[test]
fn a_field_that_leaves_the_spec_leaves_the_set() {
    let mut world = World::running(json!({"replicas": 1, "imagePullSecrets": [{"name": "old"}]}));
    world.edit(json!({"replicas": 1}));
    assert_eq!(world.template("main-a")["spec"]["imagePullSecrets"], json!([]));
}

#[test]
fn what_a_user_adds_reaches_the_pods_and_cannot_take_a_broker_out_of_its_zone() {
    let term = |key: &str| json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let mut spec = full_spec();
    spec["rack"] = json!({"zones": ["a"]});
    spec["pod"]["nodeSelector"] = json!({"pool": "kafka"});
    spec["pod"]["affinity"] = json!({
        "nodeAffinity": {required: {"nodeSelectorTerms": [term("ssd"), term("nvme")]}},
        "podAntiAffinity": {required: [{"topologyKey": "host"}]},
    });
    let template = World::running(spec.clone()).template("main-a");
    let (pod, options) = (&template["spec"], &spec["pod"]);
    for field in ["nodeSelector", "tolerations", "priorityClassName"] {
        assert_eq!(pod[field], options[field]);
    }
    assert_eq!(template["metadata"]["labels"]["team"], "data");
    assert_eq!(template["metadata"]["annotations"]["note"], options["annotations"]["note"]);
    assert_eq!(pod["containers"][0]["env"][4], options["env"][0]);

    let terms = pod["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"].as_array().unwrap();
    for (term, key) in terms.iter().zip(["ssd", "nvme"]) {
        assert_eq!(term["matchExpressions"][0]["key"], key);
        assert_eq!(term["matchExpressions"][1]["values"], json!(["a"]));
    }
    assert_eq!(pod["affinity"]["podAntiAffinity"].as_object().unwrap().len(), 2);
}
