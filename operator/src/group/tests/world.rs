//! One resource, and an operator that makes a pass each second.
//!
//! The world fails any removal of a member whose process runs.

use std::collections::BTreeMap;

use clap::Parser;
use klamm_client::{GroupLag, Lag, TopicPartition};
use klamm_crds::{
    ConsumerGroup, ConsumerGroupStatus, GroupProtocol, Workload,
    condition::{self, Condition, READY},
};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    coordinator::{Client, Coordinator},
    kubernetes::{Kubernetes, time},
};
use crate::{
    Options,
    group::{
        memory::Memory,
        observed::{Access, Kafka, Lookup, Observed},
        plan::{Step, plan},
        reset, status,
        workload::{Draft, Entrance, Set},
    },
    report::{Notice, Problem},
};

pub const PROTOCOLS: [GroupProtocol; 2] = [GroupProtocol::Classic, GroupProtocol::Consumer];

pub struct World {
    pub group: ConsumerGroup,
    pub kubernetes: Kubernetes,
    pub coordinator: Coordinator,
    pub options: Options,
    pub memory: Memory,
    pub now: i64,
    pub lag: GroupLag,
    /// Consumers that run elsewhere.
    pub outsiders: Vec<Client>,
    /// In place of the brokers' answers.
    pub outage: Option<Problem>,
    /// In place of the offsets that a reset would lead to.
    pub bad_reset: Option<Problem>,
    pub notices: Vec<Notice>,
    /// The pods that the operator has deleted.
    pub restarted: Vec<i64>,
    pub status_writes: usize,
    pub steps_taken: usize,
}

pub fn no_lag() -> GroupLag {
    GroupLag {
        state: None,
        members: 0,
        lag: Lag::CAUGHT_UP,
        skew_percent: None,
        topics: Vec::new(),
        missing_topics: Vec::new(),
    }
}

pub fn pod_spec(image: &str) -> Value {
    json!({"containers": [{"name": "app", "image": image}]})
}

impl World {
    pub fn new(mut spec: Value) -> Self {
        spec["clusterRef"] = json!({"name": "main"});
        spec["topics"] = json!(["payments"]);
        let mut group = ConsumerGroup::new("billing", serde_json::from_value(spec).unwrap());
        (group.metadata.generation, group.metadata.uid) = (Some(1), Some("billing".into()));
        Self {
            group,
            kubernetes: Kubernetes::default(),
            coordinator: Coordinator::default(),
            options: Options::parse_from(["operator"]),
            memory: Memory::default(),
            now: 0,
            lag: no_lag(),
            outsiders: Vec::new(),
            outage: None,
            bad_reset: None,
            notices: Vec::new(),
            restarted: Vec::new(),
            status_writes: 0,
            steps_taken: 0,
        }
    }

    /// Three pods that have all joined.
    pub fn running(protocol: GroupProtocol, image: &str) -> Self {
        let template = json!({"spec": pod_spec(image)});
        let workload = json!({"replicas": 3, "protocol": protocol, "template": template});
        let mut world = Self::new(json!({"workload": workload}));
        world.until_ready();
        world
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut ConsumerGroup)) {
        edit(&mut self.group);
        self.group.metadata.generation = self.group.metadata.generation.map(|it| it + 1);
    }

    pub fn edit_workload(&mut self, edit: impl FnOnce(&mut Workload)) {
        self.edit(|group| edit(group.spec.workload.as_mut().unwrap()));
    }

    pub fn set_image(&mut self, image: &str) {
        self.edit_workload(|it| it.template.spec["containers"][0]["image"] = image.into());
    }

    pub fn scale(&mut self, replicas: i32) {
        self.edit_workload(|workload| workload.replicas = Some(replicas));
    }

    pub fn ask_for_reset(&mut self, id: &str) {
        let reset = serde_json::from_value(json!({"id": id, "to": "Earliest"})).unwrap();
        self.edit(|group| group.spec.offset_reset = Some(reset));
    }

    pub fn status(&self) -> &ConsumerGroupStatus {
        self.group.status.as_ref().unwrap()
    }

    pub fn ready(&self) -> &Condition {
        condition::find(&self.status().conditions, READY).unwrap()
    }

    pub fn images(&self) -> Vec<&str> {
        self.kubernetes.pods.values().map(|place| place.image.as_str()).collect()
    }

    pub fn told(&self, reason: &str) -> Vec<&str> {
        self.notices.iter().filter(|it| it.reason == reason).map(|it| &*it.message).collect()
    }

    pub fn run(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.tick();
            self.pass();
        }
    }

    /// Returns the seconds that it took.
    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&Self) -> bool) -> i64 {
        let start = self.now;
        self.run(1);
        while !holds(self) {
            assert!(self.now - start < 600, "stuck at {:#?}", self.status());
            self.run(1);
        }
        self.now - start
    }

    #[track_caller]
    pub fn until_ready(&mut self) {
        self.until(|world| world.ready().status == "True");
    }

    pub fn tick(&mut self) {
        self.now += 1;
        self.kubernetes.tick(&mut self.coordinator, self.now);
        self.outsiders.iter().for_each(|client| self.coordinator.hear(client, self.now));
        self.coordinator.expire(self.now);
    }

    pub fn pass(&mut self) {
        self.pass_cut_short(usize::MAX);
    }

    /// The operator dies once it has made this many writes, of which the status is the last.
    pub fn pass_cut_short(&mut self, writes: usize) {
        let (observed, now) = (self.observe(), time(self.now));
        let plan = plan(&self.group, &observed, &mut self.memory, now);
        self.notices.extend(plan.warnings.iter().cloned());
        for (step, notice) in plan.steps.iter().take(writes) {
            self.take(step);
            self.notices.extend(notice.clone());
        }
        if writes <= plan.steps.len() {
            self.memory = Memory::default();
        } else if let Some((status, notices)) =
            status::next(&self.group, &observed, &plan, &mut self.memory, now)
        {
            (self.group.status, self.status_writes) = (Some(status), self.status_writes + 1);
            self.notices.extend(notices);
        }
    }

    fn observe(&self) -> Observed {
        let (set, pods) = self.kubernetes.observe(self.now);
        if let Some(problem) = self.outage.clone() {
            return Observed { set, pods, draft: None, access: Access::Blocked(problem) };
        }
        let own = Set::claim(&self.group, set.as_ref()).ok();
        let draft = own.and_then(|own| {
            Draft::unless_in_force(&self.group, &Entrance::default(), own.as_ref(), &self.options)
        });
        let vet = |draft: Draft| match draft.template["spec"]["containers"][0]["image"].as_str() {
            Some("") => Err(Problem::fault("InvalidTemplate", "image: Required value")),
            _ => Ok(draft),
        };
        let look_up = |id: &String| match (self.coordinator.resets.get(id), &self.bad_reset) {
            (Some(record), _) => Lookup::Used(record.clone()),
            (None, Some(problem)) => Lookup::Invalid(problem.clone()),
            _ => Lookup::Planned(BTreeMap::from([(TopicPartition::new("payments", 0), 0)])),
        };
        let kafka = Kafka {
            lag: self.lag.clone(),
            roster: self.coordinator.roster(self.now),
            asked_at: time(self.now),
            settings: self.coordinator.settings.clone(),
            reset: reset::pending(&self.group).map(|reset| look_up(&reset.id)),
        };
        Observed { set, pods, draft: draft.map(vet), access: Access::Served(Box::new(kafka)) }
    }

    fn take(&mut self, step: &Step) {
        let now = self.now;
        self.steps_taken += 1;
        match step {
            Step::Configure(changes) => self.coordinator.configure(changes),
            Step::ApplySet(manifest) => self.kubernetes.apply(manifest),
            Step::PatchSet(patch) => self.kubernetes.patch(patch),
            Step::DeleteSet(_) => self.kubernetes.set = None,
            Step::DeletePod(pod) => {
                let ordinal = pod.name_any().trim_start_matches("billing-").parse().unwrap();
                self.kubernetes.pods.get_mut(&ordinal).unwrap().deleted = Some(now);
                self.restarted.push(ordinal);
            }
            Step::RemoveMembers(members) => {
                let own = self.kubernetes.pods.iter().flat_map(|(at, it)| it.clients(*at, now));
                for client in own.chain(self.outsiders.clone()) {
                    assert!(members.iter().all(|it| it.member_id != client.id), "{client:?} runs");
                }
                self.coordinator.remove(members, now);
            }
            Step::Reset { id, offsets } => self.coordinator.reset(id, offsets, now),
        }
    }

    /// The pods whose processes are in the group and are not being stopped.
    pub fn readers(&self) -> usize {
        let is_member = |it: &Client| self.coordinator.members.iter().any(|own| own.client == *it);
        let pods = self.kubernetes.pods.iter().filter(|(_, place)| place.deleted.is_none());
        pods.filter(|(at, place)| place.clients(**at, self.now).iter().any(is_member)).count()
    }

    #[track_caller]
    pub fn assert_at_rest(&mut self) {
        self.run(40);
        let before = (self.steps_taken, self.status_writes, self.notices.len());
        self.run(70);
        assert_eq!((self.steps_taken, self.status_writes, self.notices.len()), before);
    }
}

pub fn outsider(instance: &str) -> Client {
    let (id, host) = (format!("member-{instance}"), "192.0.2.1".to_owned());
    Client { id, instance: Some(instance.to_owned()), host, is_classic: true }
}
