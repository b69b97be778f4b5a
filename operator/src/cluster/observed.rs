//! All that a pass knows about a cluster, besides its resource.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod};
use klamm_client::{ClusterDescription, SettingVerdict};
use kube::api::DynamicObject;

use super::{
    child::Kind,
    identity::{IDENTITY_KEY, Identity},
    names::Names,
    stored::Unreadable,
};
use crate::report::Problem;

#[derive(Clone, Debug)]
pub struct Observed {
    /// The ConfigMap that holds the identity.
    pub record: Option<ConfigMap>,
    /// Whatever has the name of one of the cluster's objects, whoever owns it.
    pub children: BTreeMap<(Kind, String), DynamicObject>,
    pub pods: BTreeMap<String, Pod>,
    pub claims: Vec<PersistentVolumeClaim>,
    /// Read only while zones may have to be discovered.
    pub nodes: Result<Vec<Node>, String>,
    /// What the brokers say. They are asked only if a pod is ready.
    pub brokers: Option<Result<ClusterDescription, Problem>>,
    /// Their verdicts on `spec.config`. They are asked only about one that they have not passed.
    pub verdicts: Option<Result<Vec<SettingVerdict>, Problem>>,
}

impl Default for Observed {
    fn default() -> Self {
        Self {
            record: None,
            children: BTreeMap::new(),
            pods: BTreeMap::new(),
            claims: Vec::new(),
            nodes: Ok(Vec::new()),
            brokers: None,
            verdicts: None,
        }
    }
}

impl Observed {
    pub fn identity(&self, names: &Names) -> Result<Option<Identity>, Problem> {
        let Some(record) = &self.record else { return Ok(None) };
        let text = record.data.as_ref().and_then(|data| data.get(IDENTITY_KEY));
        let text = text.ok_or(Unreadable::Content("it has no identity.json"));
        text.and_then(|text| Identity::decode(text)).map(Some).map_err(|error| {
            let message = format!("Cannot use ConfigMap {}: {error}", names.identity());
            Problem::fault("IdentityUnreadable", message)
        })
    }

    pub fn child(&self, kind: Kind, name: &str) -> Option<&DynamicObject> {
        self.children.get(&(kind, name.to_owned()))
    }

    pub fn config_entry(&self, names: &Names, key: &str) -> Option<&str> {
        self.child(Kind::ConfigMap, &names.config())?.data["data"][key].as_str()
    }

    pub fn stateful_sets(&self) -> impl Iterator<Item = &DynamicObject> {
        self.children.iter().filter(|((kind, _), _)| *kind == Kind::StatefulSet).map(|(_, set)| set)
    }
}
