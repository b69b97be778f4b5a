use std::process::Command;

use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::{Value, json};

use super::world::{World, deleted, parse, ready};
use crate::{
    cluster::{child::Kind, listeners, names::Names},
    pki::Credential,
};

fn outside(type_: &str) -> Value {
    json!({"name": "out", "port": 9094, "type": type_, "tls": true, "authentication": "Scram"})
}

fn spec(replicas: i32, listener: &Value) -> Value {
    json!({"replicas": replicas, "listeners": [{"name": "in", "port": 9092}, listener]})
}

impl World {
    fn address(&self, pod: &str) -> Option<&str> {
        self.observed.config_entry(&Names::of(&self.cluster), &format!("{pod}.OUT")).map(str::trim)
    }

    fn servers(&self) -> Vec<Option<&str>> {
        let listeners = &self.cluster.status.as_ref().unwrap().listeners;
        listeners.iter().map(|it| it.bootstrap_servers.as_deref()).collect()
    }

    fn hosts(&self) -> Vec<String> {
        let presented = Credential::read(self.mounted(), "listener-out").unwrap();
        presented.certificate.hosts.into_iter().collect()
    }

    fn balance(&mut self, whose: &str, ingress: Value) {
        self.service(&format!("main-out-{whose}"))["status"] =
            json!({"loadBalancer": {"ingress": [ingress]}});
    }
}

#[test]
fn with_none_set_there_is_the_plain_listener_and_with_some_there_is_not() {
    let mut world = World::running(json!({"replicas": 1}));
    let own = "OPERATOR:SSL,REPLICATION:SSL,CONTROLLER:SSL";
    let protocols =
        |world: &World| world.setting("listener.security.protocol.map").unwrap().to_owned();
    assert_eq!(protocols(&world), format!("CLIENT:PLAINTEXT,{own}"));
    assert_eq!(world.servers(), [Some("main-bootstrap.ns.svc:9092")]);
    assert_eq!(world.setting("authorizer.class.name"), None);

    let authorization = json!({"enabled": true, "superUsers": ["root", "admin"]});
    world.edit(
        json!({"replicas": 1, "listeners": [outside("NodePort")], "authorization": authorization}),
    );
    assert_eq!(world.finish_roll().len() + 2, world.pods_created as usize);
    assert_eq!(protocols(&world), format!("OUT:SASL_SSL,{own}"));
    assert_eq!(
        world.setting("listener.name.out.sasl.enabled.mechanisms"),
        Some("SCRAM-SHA-512,SCRAM-SHA-256")
    );
    assert_eq!(world.setting("super.users"), Some("User:klamm:node;User:admin;User:root"));
    assert_eq!(world.cluster.status.as_ref().unwrap().bootstrap_servers, None);
}

#[test]
fn node_ports_reach_the_brokers_the_certificate_and_the_status_and_scaling_restarts_nothing() {
    let mut listener = outside("NodePort");
    listener["service"] =
        json!({"nodePorts": {"bootstrap": 31000}, "annotations": {"dns": "b{id}.x"}});
    let mut world = World::with_data(spec(3, &listener));
    let mut status = ready();
    status["hostIP"] = json!("fd00::1");
    world.set_all_pods(&status);
    assert_eq!(world.address("main-b-1000"), Some(":30002"));
    assert_eq!(
        (world.servers()[1], world.hosts()),
        (Some("[fd00::1]:31000"), vec!["fd00::1".into()])
    );
    let service = world.observed.child(Kind::Service, "main-out-1000").unwrap();
    assert_eq!(service.metadata.annotations.as_ref().unwrap()["dns"], "b1000.x");
    assert_eq!(
        service.data["spec"]["selector"]["statefulset.kubernetes.io/pod-name"],
        "main-b-1000"
    );

    let template = world.template("main-a");
    world.edit(spec(4, &listener));
    assert_eq!((world.finish_roll(), world.address("main-a-1")), (vec![], Some(":30004")));
    world.edit(spec(3, &listener));
    world.assert_at_rest(3);
    assert_eq!((world.template("main-a"), world.address("main-a-1")), (template, None));
    assert!(world.observed.child(Kind::Service, "main-out-1").is_none());
}

#[test]
fn no_broker_restarts_for_a_load_balancer_until_each_has_its_address() {
    let mut world = World::with_data(json!({"replicas": 2}));
    let listener = outside("LoadBalancer");
    assert_eq!(deleted(&world.edit(spec(2, &listener))), [""; 0]);
    world.balance("0", json!({"ip": "192.0.2.1"}));
    assert_eq!(deleted(&world.settle()), [""; 0]);
    world.assert_not_ready("AddressPending", "main-out-1000, main-out-bootstrap");
    assert_eq!(world.servers(), [Some("main-bootstrap.ns.svc:9092")]);

    world.balance("1000", json!({"hostname": "B.example.com"}));
    world.balance("bootstrap", json!({"ip": "192.0.2.9"}));
    assert_eq!(world.finish_roll().len(), 2);
    assert_eq!(
        (world.address("main-a-0"), world.servers()[1]),
        (Some("192.0.2.1:9094"), Some("192.0.2.9:9094"))
    );
    assert_eq!(world.hosts(), ["192.0.2.1", "192.0.2.9", "b.example.com"]);

    // Neither a new broker's wait nor a lost address takes the listener away.
    world.service("main-out-0")["status"] = json!({});
    assert_eq!(deleted(&world.edit(spec(3, &listener))), [""; 0]);
    assert_eq!(
        (world.address("main-a-0"), world.address("main-c-2000")),
        (Some("192.0.2.1:9094"), None)
    );
}

#[test]
fn only_the_broker_whose_address_changed_restarts() {
    let mut listener = outside("NodePort");
    listener["advertisedHost"] = json!("b{id}.example.com");
    let mut world = World::with_data(spec(3, &listener));
    for pod in world.pod_names() {
        let told = format!("IN://x:1,OUT://{}", world.address(&pod).unwrap());
        world.observed.advertised.insert(pod, told);
    }
    assert_eq!(world.settle(), []);
    listener["brokers"] = json!([{"id": 1000, "host": "other.example.com", "port": 443}]);
    assert_eq!(deleted(&world.edit(spec(3, &listener))), ["main-b-1000"]);
    assert_eq!(
        (world.finish_roll(), world.address("main-b-1000")),
        (vec![], Some("other.example.com:443"))
    );
    assert_eq!(
        world.hosts(),
        ["b0", "b1000", "b2000", "other"].map(|it| format!("{it}.example.com"))
    );
}

#[test]
fn an_address_that_cannot_work_is_named_and_changes_nothing() {
    for (field, value, words) in [
        (
            "advertisedHost",
            json!("one.example.com"),
            "two brokers would be at one.example.com:9094",
        ),
        ("advertisedHost", json!("b{id}:9094"), "\"b0:9094\" is no host name"),
        ("bootstrapHost", json!("0.0.0.0"), "\"0.0.0.0\" is no host name"),
        ("service", json!({"nodePorts": {"broker-0": 30000}}), "nodePorts[\"broker-0\"]"),
    ] {
        let mut world = World::running(json!({"replicas": 2}));
        let mut listener = outside("LoadBalancer");
        listener[field] = value;
        assert_eq!(world.edit(spec(2, &listener)), []);
        world.assert_not_ready("InvalidListener", words);
    }

    let listener = json!({"name": "out", "port": 9094, "advertisedHost": "one.example.com"});
    let mut world = World::running(spec(1, &listener));
    world.edit(spec(2, &listener));
    world.assert_not_ready("InvalidListener", "two brokers");
    assert_eq!(
        ["main-a-0", "main-b-1000"].map(|it| world.address(it)),
        [Some("one.example.com:9094"), None]
    );
}

#[test]
fn the_policy_keeps_others_off_the_brokers_own_ports_and_goes_with_its_field() {
    let (mut listener, peer) = (outside("NodePort"), json!({"ipBlock": {"cidr": "192.0.2.0/24"}}));
    listener["allowFrom"] = json!([peer]);
    let mut with_policy = spec(1, &listener);
    with_policy["networkPolicy"] = json!({"enabled": true});
    let mut world = World::running(with_policy);
    let key = (Kind::NetworkPolicy, "main-brokers".to_owned());
    let policy = world.child(key.0, &key.1).clone();
    assert_eq!(json!(parse::<NetworkPolicy>(policy.clone()))["spec"], policy["spec"]);
    let from = |port: u16| {
        let mut rules = policy["spec"]["ingress"].as_array().unwrap().iter();
        let has_port =
            |rule: &&Value| rule["ports"].as_array().unwrap().iter().any(|it| it["port"] == port);
        rules.find(has_port).unwrap()["from"].clone()
    };
    let (brokers, operator) =
        (json!({"podSelector": policy["spec"]["podSelector"]}), from(9090)[1].clone());
    assert_eq!(
        operator["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"],
        "klamm-system"
    );
    assert_eq!(
        [from(9091), from(9093), from(9092), from(9094)],
        [json!([brokers]), json!([brokers]), Value::Null, json!([peer, operator])]
    );

    let live = &mut world.observed.children.get_mut(&key).unwrap().data;
    live["spec"]["ingress"].as_array_mut().unwrap().push(json!({}));
    world.settle();
    assert_eq!(world.child(key.0, &key.1)["spec"], policy["spec"]);
    assert_eq!(deleted(&world.edit(spec(1, &outside("NodePort")))), [""; 0]);
    assert!(!world.observed.children.contains_key(&key));
}

#[test]
fn the_pods_command_adds_its_own_addresses() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("p.OUT"), ":30001\n").unwrap();
    std::fs::write(directory.path().join("p.FAR"), "far.example.com:443\n").unwrap();
    let far = json!({"name": "far", "port": 9095, "advertisedHost": "x"});
    let mut command = listeners::command(&[parse(outside("NodePort")), parse(far)]);
    assert!(!command[2].contains("$(") && !command[2].contains("$$"), "Kubernetes would expand it");
    command[2] = command[2].replace("exec klamm", "echo \"$KAFKA_ADVERTISED_LISTENERS\" #");
    command[3] = directory.path().display().to_string();
    for (node, host) in [("192.0.2.1", "192.0.2.1"), ("fd00::1", "[fd00::1]")] {
        let variables =
            [("POD_NAME", "p"), ("KLAMM_NODE_IP", node), ("KAFKA_ADVERTISED_LISTENERS", "A://a:1")];
        let output =
            Command::new(&command[0]).args(&command[1..]).envs(variables).output().unwrap();
        let expected = format!("A://a:1,OUT://{host}:30001,FAR://far.example.com:443\n");
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    }
}

#[test]
fn a_listener_that_is_exposed_and_secured_at_once_never_leads_to_its_open_port() {
    let mut world = World::running(spec(3, &json!({"name": "out", "port": 9094})));
    let ports = |world: &World| world.template("main-a")["spec"]["containers"][0]["ports"].clone();
    let has = |ports: &Value, name: &Value| {
        ports.as_array().unwrap().iter().any(|port| port["name"] == *name)
    };
    let open = ports(&world);
    world.edit(spec(3, &outside("NodePort")));
    for whose in ["0", "bootstrap"] {
        let service = world.service(&format!("main-out-{whose}")).clone();
        let target = &service["spec"]["ports"][0]["targetPort"];
        assert!(!has(&open, target) && has(&ports(&world), target), "{target}");
    }
}
