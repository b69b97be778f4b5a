//! A model of one StatefulSet and its pods. The image's name says how the application behaves.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::coordinator::{Client, Coordinator};
use crate::group::workload::digest;

const STOP_TAKES: i64 = 2;

pub fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub struct Place {
    pub image: String,
    uid: i64,
    set_uid: Value,
    revision: String,
    is_classic: bool,
    created: i64,
    /// Of the present process.
    started: i64,
    restarts: i64,
    pub deleted: Option<i64>,
    /// Its node is down: the process is gone, and nobody says so.
    pub is_lost: bool,
}

#[derive(Default)]
pub struct Kubernetes {
    pub set: Option<Value>,
    pub pods: BTreeMap<i64, Place>,
    last_uid: i64,
}

impl Place {
    /// The consumers of the process that runs, once it has got as far as making them.
    pub fn clients(&self, ordinal: i64, now: i64) -> Vec<Client> {
        let (name, host) = (format!("billing-{ordinal}"), self.address());
        let (instances, host) = match &*self.image {
            "spring" => (vec![Some(format!("{name}-0")), Some(format!("{name}-1"))], host),
            "dynamic" => (vec![None], host),
            "meshed" => (vec![None], "127.0.0.6".to_owned()),
            "renamed" => (vec![Some(format!("eu-{name}"))], "127.0.0.6".to_owned()),
            "absent" | "deaf" => (Vec::new(), host),
            _ => (vec![Some(name)], host),
        };
        let client = |(thread, instance)| Client {
            id: format!("member-{}-{}-{thread}", self.uid, self.restarts),
            instance,
            host: host.clone(),
            is_classic: self.is_classic,
        };
        let joins_at = self.started + if self.image == "slow" { 45 } else { 3 };
        let runs = !self.is_lost && now >= joins_at;
        instances.into_iter().filter(|_| runs).enumerate().map(client).collect()
    }

    /// The container is killed, and starts again in the same pod.
    pub fn crash(&mut self, now: i64) {
        (self.started, self.restarts) = (now + 2, self.restarts + 1);
    }

    fn address(&self) -> String {
        format!("10.0.0.{}", self.uid)
    }

    fn pod(&self, ordinal: i64, now: i64) -> Pod {
        let runs = self.image != "absent" && now >= self.started;
        let state = match &*self.image {
            _ if runs => json!({"running": {"startedAt": time(self.started)}}),
            "absent" => json!({"waiting": {"reason": "ErrImagePull", "message": "no such image"}}),
            _ => json!({"waiting": {"reason": "ContainerCreating"}}),
        };
        let end = json!({"exitCode": 137, "finishedAt": time(self.started - 2)});
        let container = json!({
            "name": "app", "image": self.image, "imageID": "", "ready": runs, "started": runs,
            "restartCount": self.restarts - i64::from(!runs && self.restarts > 0),
            "state": state, "lastState": {"terminated": (self.restarts > 0).then_some(end)},
        });
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "name": "billing",
            "uid": self.set_uid, "controller": true,
        });
        let pod = json!({
            "metadata": {
                "name": format!("billing-{ordinal}"),
                "uid": self.uid.to_string(),
                "labels": {"controller-revision-hash": self.revision},
                "ownerReferences": [owner],
                "creationTimestamp": time(self.created),
                "deletionTimestamp": self.deleted.map(|at| time(at + 30)),
            },
            "status": {
                "conditions": [{"type": "Ready", "status": if runs { "True" } else { "False" }}],
                "containerStatuses": [container],
                "podIPs": [{"ip": self.address()}],
            },
        });
        serde_json::from_value(pod).unwrap()
    }
}

impl Kubernetes {
    pub fn observe(&self, now: i64) -> (Option<DynamicObject>, Vec<Pod>) {
        let set = self.set.clone().map(|set| serde_json::from_value(set).unwrap());
        (set, self.pods.iter().map(|(ordinal, place)| place.pod(*ordinal, now)).collect())
    }

    pub fn apply(&mut self, manifest: &Value) {
        let uid = self.next_uid().to_string();
        let set = self.set.get_or_insert(json!({"metadata": {"uid": uid, "generation": 0}}));
        for key in ["name", "annotations", "ownerReferences"] {
            set["metadata"][key] = manifest["metadata"][key].clone();
        }
        self.edit(|spec| *spec = manifest["spec"].clone());
    }

    pub fn patch(&mut self, patch: &Value) {
        let set = self.set.as_mut().unwrap();
        set["metadata"]["annotations"] = patch["metadata"]["annotations"].clone();
        self.edit(|spec| spec["replicas"] = patch["spec"]["replicas"].clone());
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Value)) {
        let set = self.set.as_mut().unwrap();
        let before = set["spec"].clone();
        edit(&mut set["spec"]);
        let generation = set["metadata"]["generation"].as_i64().unwrap();
        set["metadata"]["generation"] = (generation + i64::from(set["spec"] != before)).into();
    }

    /// The work of the set's controller, the kubelets and the applications in one second.
    pub fn tick(&mut self, coordinator: &mut Coordinator, now: i64) {
        self.pods.retain(|ordinal, place| {
            let ends = !place.is_lost && place.deleted.is_some_and(|at| now >= at + STOP_TAKES);
            for client in place.clients(*ordinal, now) {
                coordinator.hear(&client, now);
                if ends {
                    coordinator.close(&client, now);
                }
            }
            !ends
        });
        let mut set = self.set.take();
        let replicas = set.as_ref().map_or(0, |set| set["spec"]["replicas"].as_i64().unwrap());
        for (_, place) in self.pods.range_mut(replicas..) {
            place.deleted.get_or_insert(now);
        }
        if let Some(set) = &mut set {
            let revision = digest(&set["spec"]["template"]);
            let generation = &set["metadata"]["generation"];
            set["status"] = json!({"observedGeneration": generation, "updateRevision": revision});
            for ordinal in 0..replicas {
                if !self.pods.contains_key(&ordinal) {
                    self.create(ordinal, set, now);
                }
            }
        }
        self.set = set;
    }

    fn create(&mut self, ordinal: i64, set: &Value, now: i64) {
        let container = &set["spec"]["template"]["spec"]["containers"][0];
        let classic = json!({"name": "KAFKA_GROUP_PROTOCOL", "value": "classic"});
        let place = Place {
            image: container["image"].as_str().unwrap().to_owned(),
            uid: self.next_uid(),
            set_uid: set["metadata"]["uid"].clone(),
            revision: digest(&set["spec"]["template"]),
            is_classic: container["env"].as_array().unwrap().contains(&classic),
            created: now,
            started: now + 2,
            restarts: 0,
            deleted: None,
            is_lost: false,
        };
        self.pods.insert(ordinal, place);
    }

    fn next_uid(&mut self) -> i64 {
        self.last_uid += 1;
        self.last_uid
    }
}
