//! A cluster, the passes over it, and what tests ask of it.

use std::collections::{BTreeSet, VecDeque};

use clap::Parser;
use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use klamm_client::{Address, BrokerDescription, ClusterDescription, SettingVerdict, Verdict};
use klamm_crds::{
    DEFAULT_TOPOLOGY_KEY, KafkaCluster, RESTART_ANNOTATION, RollStatus,
    condition::{self, Condition},
};
use klamm_wire::NodeId;
use kube::{ResourceExt, api::ObjectMeta};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{controller::Controller, kubelet::Kubelets};
use crate::{
    Options,
    cluster::{
        child::Kind,
        identity::{IDENTITY_KEY, Identity, Progress},
        names::Names,
        observed::Observed,
        plan::plan,
        pods,
        properties::PROPERTIES_KEY,
        scaling::{Reply, defaults::OFFSETS_TOPIC},
        settings::Accepted,
        status::status,
        step::{Outcome, Step},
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
    pub kubelets: Kubelets,
    /// Pods that are told to stop stay `Terminating`.
    pub pods_linger: bool,
    pub second: i64,
    pub pods_created: u32,
    pub class_expands: bool,
    /// Someone tries to evict this pod between the next pass's reads and its writes.
    pub eviction_in_mid_pass: Option<String>,
    /// The pods that were restarted or evicted while they served, and are not back yet.
    pub taken_down: BTreeSet<String>,
}

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn node(zone: &str, spec: Value) -> Node {
    parse(json!({"metadata": {"labels": {DEFAULT_TOPOLOGY_KEY: zone}}, "spec": spec}))
}

pub fn id_of(pod: &str) -> NodeId {
    NodeId(pod.rsplit_once('-').unwrap().1.parse().unwrap())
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
            kubelets: Kubelets::default(),
            pods_linger: false,
            // Certificates are backdated, and none can start before 1970.
            second: 1000,
            pods_created: 0,
            class_expands: false,
            eviction_in_mid_pass: None,
            taken_down: BTreeSet::new(),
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
        self.observed.secrets.retain(|_, secret| secret.controller().is_none());
    }

    /// Runs passes until nothing changes. Returns the steps of all that changed something.
    pub fn settle(&mut self) -> Vec<Step> {
        let mut all = Vec::new();
        for _ in 0..200 {
            let before = self.controller.clone();
            let changed = self.tick() || self.controller != before;
            let (before, mut steps) = (self.controller.clone(), self.pass());
            let is_request = |it: &Step| {
                matches!(it, Step::Ask(_) | Step::Tend(_) | Step::Attempt(_) | Step::Verify(_))
            };
            steps.retain(|step| !is_request(step) || self.controller != before);
            if steps.is_empty() && !changed {
                return all;
            }
            all.extend(steps);
        }
        panic!("the passes do not settle: {:#?}", all.last());
    }

    /// Lets Kubernetes and the brokers take a step. Returns whether Kubernetes did.
    pub fn tick(&mut self) -> bool {
        let changed = self.run_kubernetes() | self.deliver_files();
        self.register();
        self.controller.tick();
        changed
    }

    /// A broker registers as its pod becomes ready, or when a test says that it is catching up.
    pub fn register(&mut self) {
        self.controller.up.clear();
        for (name, pod) in &self.observed.pods {
            let (id, gate) = (id_of(name), &mut self.controller.gate);
            let runs = !pods::is_down(pod) && pod.metadata.deletion_timestamp.is_none();
            if pods::is_ready(pod) || (runs && gate.behind.contains(&id)) {
                let image = pod.spec.as_ref().and_then(|spec| spec.containers[0].image.as_deref());
                gate.register(id, &pod.uid().unwrap(), if image == Some("next") { 2 } else { 1 });
                self.controller.up.insert(id);
            }
            if pods::is_ready(pod) && !self.is_being_evicted(name) {
                self.taken_down.remove(name);
            }
        }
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
        self.observed
            .advertised
            .retain(|pod, _| self.observed.pods.get(pod).is_some_and(pods::is_ready));
        let plan = plan(&self.cluster, &self.observed, &self.options, self.now());
        let (seen, mut outcome) = (self.observed.clone(), Outcome::default());
        if let Some(pod) = self.eviction_in_mid_pass.take() {
            self.evict(&pod);
        }
        let (mut left, mut taken) = (VecDeque::from(plan.steps.clone()), Vec::new());
        while taken.len() < steps
            && let Some(step) = left.pop_front()
        {
            left = self.take(&step, &mut outcome).into_iter().chain(left).collect();
            if matches!(outcome.reply, Reply::Refused(_)) {
                left.clear();
            } else if self.class_expands || !matches!(step, Step::GrowClaim { .. }) {
                taken.push(step);
            }
        }
        if left.is_empty() {
            let (status, notices) = status(&self.cluster, &seen, &plan, &outcome, self.now());
            self.cluster.status = Some(status);
            self.events.extend(notices);
        }
        taken
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(self.second).unwrap()
    }

    /// These brokers refuse `bad.*` settings, and find `idle.*` ones without effect, and follow
    /// `live.*` ones as they run.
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
        let answers = self.observed.may_get_an_answer(self.now()) && !self.controller.up.is_empty();

        let judge = |name: String| SettingVerdict {
            verdict: match name.split('.').next() {
                Some("bad") => Verdict::Invalid,
                Some("idle") => Verdict::NoEffect,
                Some("live") => Verdict::Dynamic,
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

    /// Returns the steps that follow from it.
    fn take(&mut self, step: &Step, outcome: &mut Outcome) -> Vec<Step> {
        let name = |object: &ObjectMeta| object.name.clone().unwrap();
        match step {
            Step::Record(identity) => self.write_record(&stored::encode(identity).unwrap()),
            Step::Apply(child) => self.apply(child),
            Step::Offer(child) => self.offer(child),
            Step::Withdraw(kind, it) => {
                drop(self.observed.children.remove(&(*kind, name(it))).unwrap())
            }
            Step::Store(it) => drop(self.observed.secrets.insert(it.name().into(), (**it).clone())),
            Step::Verify(it) => match it.probes.iter().try_for_each(|probe| self.probe(probe)) {
                Ok(()) => return it.then.clone(),
                Err(failure) => drop(outcome.unverified.insert(it.side, failure)),
            },
            Step::Hasten => {}
            Step::MarkForRestart(pod) => {
                self.pod(&name(pod))
                    .annotations_mut()
                    .insert(RESTART_ANNOTATION.into(), "a".into());
            }
            Step::Attempt(attempts) => {
                let mut granted = attempts.iter().filter_map(|attempt| {
                    outcome.answered(attempt, self.controller.take_permit(&attempt.permit))
                });
                return granted.next().unwrap_or_default();
            }
            Step::DeletePod(pod) => self.restart_pod(&name(pod)),
            Step::ReplacePod(pod) | Step::ForcePod(pod) => {
                assert!(!self.controller.up.contains(&id_of(&name(pod))), "{pod:?} runs");
                assert_eq!(self.observed.pods.remove(&name(pod)).unwrap().metadata.uid, pod.uid);
            }
            Step::DeleteSet(set) => {
                self.stop_pods(&name(set), 0);
                self.observed.children.remove(&(Kind::StatefulSet, name(set))).unwrap();
            }
            Step::OrphanSet(set) => self.orphan_set(&name(set)),
            Step::DeleteClaim(claim) => self.delete_claim(&name(claim)),
            Step::GrowClaim { name, size } if self.class_expands => {
                let resources = parse(json!({"requests": {"storage": size}}));
                self.claim(name).spec.as_mut().unwrap().resources = Some(resources);
            }
            Step::GrowClaim { .. } => outcome.growth_refusal = Some("the class forbids it".into()),
            Step::Tend(chore) => self.controller.tend(chore),
            Step::Ask(request) => outcome.reply = request.reply(self.controller.answer(request)),
            Step::Announce(notice) => self.events.push(notice.clone()),
        }
        Vec::new()
    }

    pub fn write_record(&mut self, text: &str) {
        self.observed.record = Some(parse(json!({"data": {IDENTITY_KEY: text}})));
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

    /// Starts each pod as it appears, until nothing changes. Returns the pods that were restarted.
    pub fn finish_roll(&mut self) -> Vec<String> {
        let mut restarted = Vec::new();
        loop {
            let steps = self.start_all();
            restarted.extend(deleted(&steps).into_iter().map(str::to_owned));
            if self.observed.pods.values().all(pods::is_ready) {
                return restarted;
            }
        }
    }

    pub fn roll(&self) -> &RollStatus {
        self.cluster.status.as_ref().unwrap().roll.as_ref().unwrap()
    }

    pub fn warnings(&self, reason: &str) -> Vec<&str> {
        let warnings = self.events.iter().filter(|it| it.is_warning && it.reason == reason);
        warnings.map(|event| event.message.as_str()).collect()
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
        let progress = Progress {
            throttle: None,
            dynamic_settings: BTreeSet::new(),
            ..self.identity().progress
        };
        assert_eq!(progress, Progress::default());
        let status = self.cluster.status.as_ref().unwrap();
        assert_eq!((&status.rebalance, &status.roll), (&None, &None));
        let budget = self.child(Kind::PodDisruptionBudget, "main-brokers");
        assert_eq!(budget["status"]["disruptionsAllowed"], 1);
        assert!(controller.gate.permits.is_empty(), "{controller:?}");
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

pub fn running_since_now(world: &World) -> Value {
    container(json!({"running": {"startedAt": world.now().to_string()}}), json!({}))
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

/// The pods that were deleted since no broker ran in them.
pub fn replaced(steps: &[Step]) -> Vec<&str> {
    let names = steps.iter().filter_map(|step| match step {
        Step::ReplacePod(pod) => pod.name.as_deref(),
        _ => None,
    });
    names.collect()
}

/// The pods that were told to stop.
pub fn deleted(steps: &[Step]) -> Vec<&str> {
    let names = steps.iter().filter_map(|step| match step {
        Step::DeletePod(pod) => pod.name.as_deref(),
        _ => None,
    });
    names.collect()
}
