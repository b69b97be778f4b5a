//! Just enough of the API server, the StatefulSet controller and the brokers.

use std::collections::BTreeSet;

use clap::Parser;
use k8s_openapi::{
    api::core::v1::{Node, Pod},
    jiff::Timestamp,
};
use klamm_client::{Address, BrokerDescription, ClusterDescription, SettingVerdict, Verdict};
use klamm_crds::{
    CLUSTER_LABEL, DEFAULT_TOPOLOGY_KEY, KafkaCluster,
    condition::{self, Condition},
};
use klamm_wire::NodeId;
use kube::{ResourceExt, api::DynamicObject};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::controller::Controller;
use crate::{
    Options,
    cluster::{
        child::{Child, Kind},
        identity::{IDENTITY_KEY, Identity, Progress},
        names::{Names, fingerprint},
        observed::Observed,
        plan::{Step, plan},
        pods,
        properties::PROPERTIES_KEY,
        scaling::{Reply, defaults::OFFSETS_TOPIC},
        settings::Accepted,
        status::status,
        stored,
    },
    report::{Notice, Problem},
};

pub const CLUSTER_ID: &str = "bGl2ZS1jbHVzdGVyLWlkIQ";

pub struct World {
    pub cluster: KafkaCluster,
    pub observed: Observed,
    pub options: Options,
    pub events: Vec<Notice>,
    pub live_cluster_id: &'static str,
    pub controller: Controller,
    /// Pods that are told to stop stay `Terminating`.
    pub pods_linger: bool,
    pub second: i64,
    pods_created: u32,
}

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn node(zone: &str, spec: Value) -> Node {
    parse(json!({"metadata": {"labels": {DEFAULT_TOPOLOGY_KEY: zone}}, "spec": spec}))
}

fn id_of(pod: &str) -> NodeId {
    NodeId(pod.rsplit_once('-').unwrap().1.parse().unwrap())
}

/// Whether its set has let it go.
fn is_stopping(pod: &Pod) -> bool {
    pod.metadata.deletion_grace_period_seconds.is_some()
}

impl World {
    /// A new resource, on nodes in the zones a, b and c.
    pub fn new(spec: Value) -> Self {
        let metadata = json!({"name": "main", "namespace": "ns", "uid": "first", "generation": 1});
        let nodes = ["c", "a", "b", "a"].map(|zone| node(zone, json!({})));
        Self {
            cluster: parse(json!({"metadata": metadata, "spec": spec})),
            observed: Observed { nodes: Ok(nodes.into()), ..Observed::default() },
            options: Options::parse_from(["operator", "--broker-image=broker:1"]),
            events: Vec::new(),
            live_cluster_id: CLUSTER_ID,
            controller: Controller::default(),
            pods_linger: false,
            second: 0,
            pods_created: 0,
        }
    }

    pub fn running(spec: Value) -> Self {
        let mut world = Self::new(spec);
        world.settle();
        world.start_all();
        assert_eq!(world.reason(), "Running");
        world
    }

    /// A running cluster with the topic `orders` and the offsets topic, at the default factor.
    pub fn with_data(spec: Value) -> Self {
        let mut world = Self::running(spec);
        let factor = world.controller.setting("default.replication.factor").try_into().unwrap();
        world.controller.create_topic("orders", factor);
        world.controller.create_topic(OFFSETS_TOPIC, factor);
        world
    }

    /// Replaces the spec. Returns the steps that follow.
    pub fn edit(&mut self, spec: Value) -> Vec<Step> {
        self.cluster.spec = parse(spec);
        self.cluster.metadata.generation = self.cluster.metadata.generation.map(|last| last + 1);
        self.settle()
    }

    /// Deletes the resource, lets the garbage collector finish, and makes the resource again.
    pub fn recreate(&mut self, spec: Value) {
        self.cluster.metadata.uid = Some("second".into());
        self.cluster.spec = parse(spec);
        self.cluster.status = None;
        self.observed.children.clear();
        self.observed.pods.clear();
    }

    /// Runs passes until nothing changes. Returns the steps of all that changed something.
    pub fn settle(&mut self) -> Vec<Step> {
        let mut all = Vec::new();
        for _ in 0..200 {
            let before = self.controller.clone();
            let changed = self.tick() || self.controller != before;
            let (before, mut steps) = (self.controller.clone(), self.pass());
            steps.retain(|step| !matches!(step, Step::Ask(_)) || self.controller != before);
            if steps.is_empty() && !changed {
                return all;
            }
            all.extend(steps);
        }
        panic!("the passes do not settle: {:#?}", all.last());
    }

    /// Lets Kubernetes and the brokers take a step. Returns whether Kubernetes did.
    pub fn tick(&mut self) -> bool {
        let changed = self.run_set_controller();
        self.register();
        self.controller.tick();
        changed
    }

    fn register(&mut self) {
        let up = self.observed.pods.iter().filter(|(_, pod)| pods::is_ready(pod));
        self.controller.up = up.map(|(name, _)| id_of(name)).collect();
        self.controller.registered.extend(&self.controller.up);
    }

    pub fn pass(&mut self) -> Vec<Step> {
        self.pass_cut_short(usize::MAX)
    }

    /// A pass in which the operator dies after this many steps.
    pub fn pass_cut_short(&mut self, steps: usize) -> Vec<Step> {
        self.second += 1;
        self.register();
        self.ask_brokers();
        let plan = plan(&self.cluster, &self.observed, &self.options, self.now());
        let (seen, mut reply) = (self.observed.clone(), Reply::default());
        for step in plan.steps.iter().take(steps) {
            if !matches!(reply, Reply::Refused(_)) {
                self.take(step, &mut reply);
            }
        }
        if steps >= plan.steps.len() {
            let (status, notices) = status(&self.cluster, &seen, &plan, &reply, self.now());
            self.cluster.status = Some(status);
            self.events.extend(notices);
        }
        plan.steps.into_iter().filter(|_| !matches!(reply, Reply::Refused(_))).collect()
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(self.second).unwrap()
    }

    /// These brokers refuse `bad.*` settings, and find `idle.*` ones without effect.
    fn ask_brokers(&mut self) {
        let is_up = |pod: &str| self.observed.pods.get(pod).is_some_and(pods::is_ready);
        let recorded = self.observed.identity(&Names::of(&self.cluster)).ok().flatten();
        let address = Address { host: "broker".into(), port: 1 };
        let brokers = recorded.iter().flat_map(Identity::brokers).filter(|it| is_up(&it.pod));
        let brokers =
            brokers.map(|it| BrokerDescription { id: it.id, address: address.clone(), rack: None });
        let live = ClusterDescription {
            fenced: Vec::new(),
            cluster_id: self.live_cluster_id.into(),
            brokers: brokers.collect(),
        };
        let answers = self.observed.pods.values().any(pods::is_ready);

        let judge = |name: String| SettingVerdict {
            verdict: match name.split('.').next() {
                Some("bad") => Verdict::Invalid,
                Some("idle") => Verdict::NoEffect,
                _ => Verdict::NeedsRestart,
            },
            name,
            message: None,
        };
        let unchecked = Accepted::unchecked(&self.cluster, &self.observed).filter(|_| answers);
        self.observed.verdicts = unchecked.map(|all| Ok(all.into_keys().map(judge).collect()));
        self.observed.brokers = answers.then_some(Ok(live));
        self.observed.live = answers.then(|| match self.controller.is_silent {
            true => Err(Problem::fault("KafkaError", "no controller")),
            false => Ok(self.controller.describe()),
        });
    }

    fn take(&mut self, step: &Step, reply: &mut Reply) {
        match step {
            Step::Record(identity) => self.write_record(&stored::encode(identity).unwrap()),
            Step::Apply(child) => self.apply(child),
            Step::ReplacePod { name, uid } => {
                assert_eq!(self.observed.pods.remove(name).unwrap().uid().as_ref(), Some(uid));
            }
            Step::DeleteSet(set) => {
                let name = set.name.clone().unwrap();
                self.stop_pods(&name, 0);
                self.observed.children.remove(&(Kind::StatefulSet, name)).unwrap();
            }
            Step::DeleteUnboundClaim(claim) => {
                self.observed.claims.retain(|other| other.metadata != **claim);
            }
            Step::Ask(request) => *reply = request.reply(self.controller.answer(request)),
            Step::Announce(notice) => self.events.push(notice.clone()),
        }
    }

    pub fn write_record(&mut self, text: &str) {
        self.observed.record = Some(parse(json!({"data": {IDENTITY_KEY: text}})));
    }

    fn apply(&mut self, child: &Child) {
        let mut object: DynamicObject = parse(child.manifest.clone());
        let live = self.observed.child(child.kind, &child.name);
        object.metadata.generation =
            Some(live.and_then(|it| it.metadata.generation).unwrap_or(0) + 1);
        if let Some(live) = live {
            let claims = |set: &DynamicObject| set.data["spec"]["volumeClaimTemplates"].clone();
            assert_eq!(claims(live), claims(&object), "claim templates are immutable");
            object.data["status"] = live.data["status"].clone();
        }
        self.observed.children.insert((child.kind, child.name.clone()), object);
    }

    /// Returns whether it changed anything.
    fn run_set_controller(&mut self) -> bool {
        let before = self.observed.pods.len();
        self.observed.pods.retain(|_, pod| self.pods_linger || !is_stopping(pod));
        let mut changed = self.observed.pods.len() < before;
        for mut set in Vec::from_iter(self.observed.stateful_sets().cloned()) {
            let spec = set.data["spec"].clone();
            let revision = fingerprint(&spec["template"].to_string());
            let status =
                json!({"observedGeneration": set.metadata.generation, "updateRevision": revision});
            changed |= std::mem::replace(&mut set.data["status"], status.clone()) != status;
            let first = spec["ordinals"]["start"].as_i64().unwrap();
            let end = first + spec["replicas"].as_i64().unwrap();
            changed |= self.stop_pods(&set.name_any(), end);
            for ordinal in first..end {
                let name = format!("{}-{ordinal}", set.name_any());
                if !self.observed.pods.contains_key(&name) {
                    self.create_pod(name, &revision, &spec["volumeClaimTemplates"][0]["spec"]);
                    changed = true;
                }
            }
            self.observed.children.insert((Kind::StatefulSet, set.name_any()), set);
        }
        changed
    }

    /// Those of a set from this ordinal on. Returns whether there were any.
    fn stop_pods(&mut self, set: &str, end: i64) -> bool {
        let is_surplus = |name: &String| {
            name.rsplit_once('-').unwrap().0 == set && i64::from(id_of(name).0) >= end
        };
        let mut surplus = Vec::from_iter(self.pod_names().into_iter().filter(is_surplus));
        surplus.retain(|name| !is_stopping(&self.observed.pods[name]));
        for name in &surplus {
            let id = id_of(name);
            assert!(self.controller.replicas_on(id) == 0, "{name} has replicas");
            assert!(!self.controller.voters.contains(&id), "{name} has a vote");
            let metadata = &mut self.observed.pods.get_mut(name).unwrap().metadata;
            metadata.deletion_grace_period_seconds = Some(30);
            metadata.deletion_timestamp = parse(json!("2026-01-01T00:00:00Z"));
        }
        assert!(surplus.len() < 2 || self.controller.registered.is_empty(), "{surplus:?} at once");
        !surplus.is_empty()
    }

    fn create_pod(&mut self, name: String, revision: &str, claim_spec: &Value) {
        let claim = format!("data-{name}");
        if !self.observed.claims.iter().any(|existing| existing.name_any() == claim) {
            let (labels, now) = (json!({CLUSTER_LABEL: "main"}), self.now().to_string());
            let metadata = json!({"name": claim, "labels": labels, "creationTimestamp": now});
            self.observed.claims.push(parse(json!({"metadata": metadata, "spec": claim_spec})));
        }
        self.pods_created += 1;
        let labels = json!({CLUSTER_LABEL: "main", "controller-revision-hash": revision});
        let metadata =
            json!({"name": name, "uid": self.pods_created.to_string(), "labels": labels});
        self.observed.pods.insert(name, parse(json!({"metadata": metadata})));
    }

    pub fn set_pod(&mut self, name: &str, status: Value) {
        self.observed.pods.get_mut(name).unwrap().status = Some(parse(status));
    }

    pub fn set_all_pods(&mut self, status: &Value) -> Vec<Step> {
        for name in self.pod_names() {
            self.set_pod(&name, status.clone());
        }
        self.settle()
    }

    pub fn start_all(&mut self) -> Vec<Step> {
        self.set_all_pods(&ready())
    }

    pub fn pod_names(&self) -> Vec<String> {
        self.observed.pods.keys().cloned().collect()
    }

    pub fn identity(&self) -> Identity {
        self.observed.identity(&Names::of(&self.cluster)).unwrap().unwrap()
    }

    pub fn child(&self, kind: Kind, name: &str) -> &Value {
        &self.observed.child(kind, name).unwrap().data
    }

    pub fn template(&self, set: &str) -> Value {
        self.child(Kind::StatefulSet, set)["spec"]["template"].clone()
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        let file = self.observed.config_entry(&Names::of(&self.cluster), PROPERTIES_KEY)?;
        file.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn condition(&self, type_: &str) -> &Condition {
        condition::find(&self.cluster.status.as_ref().unwrap().conditions, type_).unwrap()
    }

    pub fn reason(&self) -> &str {
        &self.condition("Ready").reason
    }

    /// The cluster has this many brokers, and nothing is left of a change.
    #[track_caller]
    pub fn assert_at_rest(&self, brokers: i32) {
        let (ready, controller) = (self.condition("Ready"), &self.controller);
        assert_eq!(ready.status, "True", "{}", ready.message);
        let pods = BTreeSet::from_iter(self.observed.pods.keys().map(|pod| id_of(pod)));
        assert_eq!((pods.len(), &pods), (brokers as usize, &controller.registered));
        assert!(controller.draining.is_empty() && controller.rebalance.is_none(), "{controller:?}");
        assert_eq!(controller.voters.len(), pods.len().min(3));
        let progress = Progress { throttle: None, ..self.identity().progress };
        assert_eq!(progress, Progress::default());
        assert_eq!(self.cluster.status.as_ref().unwrap().rebalance, None);
    }

    #[track_caller]
    pub fn assert_not_ready(&self, reason: &str, words: &str) {
        let ready = self.condition("Ready");
        assert_eq!((&*ready.status, &*ready.reason), ("False", reason), "{}", ready.message);
        assert!(ready.message.contains(words), "{}", ready.message);
    }
}

pub fn container(state: Value, last_state: Value) -> Value {
    let broker = json!({"name": "broker", "state": state, "lastState": last_state});
    json!({"containerStatuses": [broker]})
}

/// The broker runs, but is not ready.
pub fn recovering() -> Value {
    container(json!({"running": {}}), json!({}))
}

pub fn ready() -> Value {
    let mut status = recovering();
    status["conditions"] = json!([{"type": "Ready", "status": "True"}]);
    status
}

pub fn crashing(log: &str) -> Value {
    let end = json!({"exitCode": 1, "reason": "Error", "message": log});
    container(json!({"waiting": {"reason": "CrashLoopBackOff"}}), json!({"terminated": end}))
}

pub fn replaced(steps: &[Step]) -> Vec<&str> {
    let names = steps.iter().filter_map(|step| match step {
        Step::ReplacePod { name, .. } => Some(name.as_str()),
        _ => None,
    });
    names.collect()
}
