//! Just enough of the API server, and of the controllers of sets, claims and budgets.

use k8s_openapi::{
    api::core::v1::{PersistentVolumeClaim, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::SignedDuration,
};
use klamm_crds::CLUSTER_LABEL;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::world::{World, id_of, parse};
use crate::cluster::{
    child::{Child, Kind},
    names::fingerprint,
    pods,
};

/// Whether it was deleted here, and not by a test that wants it to stay.
fn is_stopping(pod: &Pod) -> bool {
    pod.metadata.deletion_grace_period_seconds.is_some()
}

pub fn set_of(pod: &str) -> &str {
    pod.rsplit_once('-').unwrap().0
}

impl World {
    pub fn apply(&mut self, child: &Child) {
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
    pub fn run_kubernetes(&mut self) -> bool {
        let before = (self.observed.pods.len(), self.observed.claims.len());
        let (pods, claims) = (&mut self.observed.pods, &mut self.observed.claims);
        pods.retain(|_, pod| self.pods_linger || !is_stopping(pod));
        claims.retain(|claim| {
            let pod = claim.name_any().replace("data-", "");
            claim.metadata.deletion_grace_period_seconds.is_none() || pods.contains_key(&pod)
        });
        let has_removed = (pods.len(), claims.len()) != before;
        has_removed | self.run_set_controller() | self.run_budget_controller()
    }

    fn run_set_controller(&mut self) -> bool {
        let mut changed = false;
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
                    self.create_pod(&name, &revision, &spec);
                }
                let owners = self.pod(&name).owner_references_mut();
                changed |= owners.is_empty();
                *owners = vec![Default::default()];
            }
            self.observed.children.insert((Kind::StatefulSet, set.name_any()), set);
        }
        changed
    }

    /// Those of a set from this ordinal on. Returns whether there were any.
    pub fn stop_pods(&mut self, set: &str, end: i64) -> bool {
        let is_surplus = |name: &String| set_of(name) == set && i64::from(id_of(name).0) >= end;
        let mut surplus = Vec::from_iter(self.pod_names().into_iter().filter(is_surplus));
        surplus.retain(|name| !is_stopping(&self.observed.pods[name]));
        for name in &surplus {
            let id = id_of(name);
            assert!(self.controller.replicas_on(id) == 0, "{name} has replicas");
            assert!(!self.controller.voters.contains(&id), "{name} has a vote");
            self.stop_pod(name);
        }
        assert!(surplus.len() < 2 || self.controller.registered.is_empty(), "{surplus:?} at once");
        !surplus.is_empty()
    }

    pub fn stop_pod(&mut self, name: &str) {
        let end = Time(self.now() + SignedDuration::from_secs(30));
        let metadata = &mut self.pod(name).metadata;
        metadata.deletion_grace_period_seconds = Some(30);
        metadata.deletion_timestamp.get_or_insert(end);
    }

    /// The operator's deletion of a pod, which must be safe whatever else is going on.
    pub fn restart_pod(&mut self, name: &str) {
        if self.controller.up.contains(&id_of(name)) {
            let permits = &self.controller.gate.permits;
            assert!(permits.contains_key(&id_of(name)), "{name} has no permit");
            let is_alongside =
                |it: &String| set_of(it) == set_of(name) && permits.contains_key(&id_of(it));
            // A broker that has come back, but not yet caught up, may be restarted again.
            let mut others = self.taken_down.iter().filter(|other| *other != name);
            let takes_nothing = self.controller.gate.behind.contains(&id_of(name));
            assert!(
                takes_nothing || others.all(is_alongside),
                "{name} beside {:?}",
                self.taken_down
            );
            self.taken_down.insert(name.to_owned());
        }
        self.stop_pod(name);
    }

    fn create_pod(&mut self, name: &str, revision: &str, set: &Value) {
        let (claim, now) = (format!("data-{name}"), self.now().to_string());
        if !self.observed.claims.iter().any(|existing| existing.name_any() == claim) {
            let labels = json!({CLUSTER_LABEL: "main"});
            let metadata = json!({"name": claim, "labels": labels, "creationTimestamp": now});
            let spec = &set["volumeClaimTemplates"][0]["spec"];
            self.observed.claims.push(parse(json!({"metadata": metadata, "spec": spec})));
        }
        self.pods_created += 1;
        let mut pod = set["template"].clone();
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["uid"] = self.pods_created.to_string().into();
        pod["metadata"]["creationTimestamp"] = now.into();
        pod["metadata"]["labels"]["controller-revision-hash"] = revision.into();
        pod["spec"]["nodeName"] = "node".into();
        self.observed.pods.insert(name.to_owned(), parse(pod));
    }

    pub fn orphan_set(&mut self, set: &str) {
        self.observed.children.remove(&(Kind::StatefulSet, set.to_owned())).unwrap();
        let pods = self.observed.pods.iter_mut().filter(|(name, _)| set_of(name) == set);
        pods.for_each(|(_, pod)| pod.metadata.owner_references = None);
    }

    /// It stays for as long as its pod does.
    pub fn delete_claim(&mut self, name: &str) {
        let now = Time(self.now());
        let metadata = &mut self.claim(name).metadata;
        (metadata.deletion_timestamp, metadata.deletion_grace_period_seconds) =
            (Some(now), Some(0));
    }

    fn budget(&mut self) -> Option<&mut DynamicObject> {
        self.observed.children.get_mut(&(Kind::PodDisruptionBudget, "main-brokers".into()))
    }

    /// As in Kubernetes, only the sets of existing pods say how many are expected. An eviction that was
    /// granted takes effect only after the budget's status has been written once more.
    pub fn run_budget_controller(&mut self) -> bool {
        let Some(budget) = self.budget().cloned() else { return false };
        let (spec, last) = (&budget.data["spec"], &budget.data["status"]);
        let mut evicted = last["disruptedPods"].as_object().cloned().unwrap_or_default();
        evicted.retain(|name, is_due| {
            let is_due = std::mem::replace(is_due, true.into()) == true;
            if is_due && self.observed.pods.contains_key(name) {
                self.stop_pod(name);
            }
            !is_due
        });
        let size = |set: &DynamicObject| set.data["spec"]["replicas"].as_i64().unwrap();
        let has_a_pod =
            |set: &&DynamicObject| self.observed.pods.keys().any(|it| set_of(it) == set.name_any());
        let expected: i64 = self.observed.stateful_sets().filter(has_a_pod).map(size).sum();
        let most_down = spec["maxUnavailable"].as_i64();
        let needed =
            most_down.map_or_else(|| spec["minAvailable"].as_i64().unwrap(), |it| expected - it);
        let pods = self.observed.pods.iter();
        let healthy =
            pods.filter(|(name, pod)| pods::is_ready(pod) && !evicted.contains_key(*name));
        let status = json!({
            "observedGeneration": budget.metadata.generation,
            "disruptionsAllowed": (i64::try_from(healthy.count()).unwrap() - needed).max(0),
            "disruptedPods": evicted,
        });
        self.budget().unwrap().data["status"] = status.clone();
        status != *last
    }

    /// Returns whether the eviction is granted.
    pub fn evict(&mut self, name: &str) -> bool {
        let is_ready = self.observed.pods.get(name).is_some_and(pods::is_ready);
        let Some(budget) = self.budget().filter(|it| is_ready && pods::is_caught_up(it)) else {
            return false;
        };
        let status = &mut budget.data["status"];
        let allowed = status["disruptionsAllowed"].as_i64().unwrap();
        if allowed > 0 {
            status["disruptionsAllowed"] = (allowed - 1).into();
            status["disruptedPods"][name] = false.into();
            assert!(self.taken_down.is_empty(), "{name} evicted beside {:?}", self.taken_down);
            self.taken_down.insert(name.to_owned());
        }
        allowed > 0
    }

    pub fn is_being_evicted(&self, name: &str) -> bool {
        let budget = self.observed.child(Kind::PodDisruptionBudget, "main-brokers");
        budget.is_some_and(|budget| !budget.data["status"]["disruptedPods"][name].is_null())
    }

    pub fn pod(&mut self, name: &str) -> &mut Pod {
        self.observed.pods.get_mut(name).unwrap()
    }

    pub fn claim(&mut self, name: &str) -> &mut PersistentVolumeClaim {
        self.observed.claims.iter_mut().find(|claim| claim.name_any() == name).unwrap()
    }
}
