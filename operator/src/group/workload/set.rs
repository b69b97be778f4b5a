//! The workload's StatefulSet, and the record of progress that it carries.

use klamm_crds::{CONSUMER_GROUP_LABEL, ConsumerGroup};
use kube::{Resource, ResourceExt, api::DynamicObject};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::template::{Stamp, digest};
use crate::{
    cluster::pods,
    group::plan::Step,
    report::{Notice, Problem},
};

const RECORD_ANNOTATION: &str = "klamm.dev/workload";

/// It is written together with the template and the count, so the three never disagree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub template: Stamp,
    /// `workload.replicas` as it was last seen, which shows an edit to the autoscaler.
    pub asked: Option<i32>,
    /// The count in force. It stays while the workload is stopped.
    pub replicas: i32,
    /// Members with a lower ordinal are this workload's, even if their pods have gone.
    pub reach: i32,
    /// For a reset.
    pub is_stopped: bool,
}

pub struct Set<'a> {
    pub live: &'a DynamicObject,
    pub record: Record,
}

impl<'a> Set<'a> {
    /// Fails if the set is someone else's.
    pub fn claim(
        group: &ConsumerGroup,
        live: Option<&'a DynamicObject>,
    ) -> Result<Option<Self>, Problem> {
        let Some(live) = live else { return Ok(None) };
        let (name, record) = (group.name_any(), live.annotations().get(RECORD_ANNOTATION));
        let owner = live.owner_references().iter().find(|owner| owner.controller == Some(true));
        let is_ours = match owner {
            Some(owner) => Some(&owner.uid) == group.metadata.uid.as_ref(),
            // A restore, or `kubectl delete --cascade=orphan`, has taken its owner away.
            None => {
                let wants_one = group.spec.workload.is_some();
                record.is_some() && wants_one && group.metadata.deletion_timestamp.is_none()
            }
        };
        let was_ours =
            owner.is_some_and(|it| it.kind == ConsumerGroup::kind(&()) && it.name == name);
        if is_ours && live.metadata.deletion_timestamp.is_none() {
            let record = record.and_then(|text| serde_json::from_str(text).ok());
            Ok(Some(Self { live, record: record.unwrap_or_default() }))
        } else if is_ours || was_ours {
            Err(Problem::wait(
                super::SCALING,
                format!("Waiting for the earlier StatefulSet {name} to go"),
            ))
        } else {
            let message = format!(
                "StatefulSet {name} exists and is not this resource's. Delete it, or give this \
                 resource another name and set spec.groupId"
            );
            Err(Problem::fault("NameTaken", message))
        }
    }

    pub fn replicas(&self) -> i32 {
        self.live.data["spec"]["replicas"].as_i64().and_then(|it| it.try_into().ok()).unwrap_or(0)
    }

    /// One without an owner is about to be adopted, and until then not the resource's to delete.
    pub fn is_owned(&self) -> bool {
        !self.live.owner_references().is_empty()
    }

    pub fn is_caught_up(&self) -> bool {
        pods::is_caught_up(self.live)
    }

    /// Of the template as Kubernetes has it.
    pub fn stored_template(&self) -> String {
        digest(&self.live.data["spec"]["template"])
    }

    /// Whether it has an owner, and the template that `intent` led to.
    pub fn has_template(&self, intent: &str) -> bool {
        let Stamp { intent: applied, stored, .. } = &self.record.template;
        applied == intent
            && stored.as_ref().is_none_or(|stored| *stored == self.stored_template())
            && self.live.data["spec"]["updateStrategy"]["type"] == "OnDelete"
            && self.is_owned()
    }

    /// `None` if it is so already.
    pub fn patch(&self, replicas: i32, record: &Record) -> Option<Step> {
        let metadata = json!({"uid": self.live.uid(), "annotations": annotations(record)});
        let patch = json!({"metadata": metadata, "spec": {"replicas": replicas}});
        (replicas != self.replicas() || *record != self.record).then_some(Step::PatchSet(patch))
    }

    pub fn deletion(&self) -> (Step, Option<Notice>) {
        let message = format!("Deleted StatefulSet {}.", self.live.name_any());
        (Step::DeleteSet(self.live.uid()), Some(Notice::normal("WorkloadRemoved", message)))
    }
}

fn annotations(record: &Record) -> Value {
    json!({RECORD_ANNOTATION: json!(record).to_string()})
}

pub fn selector(group: &ConsumerGroup) -> String {
    format!("{CONSUMER_GROUP_LABEL}={}", group.name_any())
}

pub fn manifest(group: &ConsumerGroup, template: &Value, replicas: i32, record: &Record) -> Value {
    let name = group.name_any();
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {
            "name": name,
            "labels": {CONSUMER_GROUP_LABEL: name},
            "annotations": annotations(record),
            "ownerReferences": [{
                "apiVersion": ConsumerGroup::api_version(&()),
                "kind": ConsumerGroup::kind(&()),
                "name": name,
                "uid": group.uid(),
                "controller": true,
            }],
        },
        "spec": {
            "replicas": replicas,
            "serviceName": name,
            // Pods that start together share one rebalance, and only the operator may restart one.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": {CONSUMER_GROUP_LABEL: name}},
            "template": template,
        },
    })
}
