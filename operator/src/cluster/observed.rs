//! All that a pass knows about a cluster, besides its resource.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod},
    jiff::{SignedDuration, Timestamp},
};
use klamm_client::{ClusterDescription, SettingVerdict};
use kube::api::DynamicObject;

use super::{
    child::Kind,
    identity::{IDENTITY_KEY, Identity, Zone},
    names::Names,
    pods,
    scaling::Live,
    stored::Unreadable,
};
use crate::{report::Problem, secrets::Sealed};

const USUAL_START: SignedDuration = SignedDuration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Observed {
    /// The ConfigMap that holds the identity.
    pub record: Option<ConfigMap>,
    /// Whatever has the name of one of the cluster's objects, whoever owns it.
    pub children: BTreeMap<(Kind, String), DynamicObject>,
    /// The cluster's own, whoever owns them, and those that the spec names.
    pub secrets: BTreeMap<String, Sealed>,
    pub pods: BTreeMap<String, Pod>,
    pub claims: Vec<PersistentVolumeClaim>,
    /// Read only while zones may have to be discovered.
    pub nodes: Result<Vec<Node>, String>,
    /// What the brokers say. They are asked only if one may answer.
    pub brokers: Option<Result<ClusterDescription, Problem>>,
    /// Their verdicts on `spec.config`. They are asked only about one that they have not passed.
    pub verdicts: Option<Result<Vec<SettingVerdict>, Problem>>,
    /// What they say of their data. They are asked only once they have described the cluster.
    pub live: Option<Result<Live, Problem>>,
    /// Each pod's `advertised.listeners`. Asked only where brokers have addresses of their own.
    pub advertised: BTreeMap<String, String>,
}

impl Default for Observed {
    fn default() -> Self {
        Self {
            record: None,
            children: BTreeMap::new(),
            secrets: BTreeMap::new(),
            pods: BTreeMap::new(),
            claims: Vec::new(),
            nodes: Ok(Vec::new()),
            brokers: None,
            verdicts: None,
            live: None,
            advertised: BTreeMap::new(),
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

    pub fn has_ready_pod(&self) -> bool {
        self.pods.values().any(pods::is_ready)
    }

    /// Brokers that wait for a lost disk are never ready, and yet have a controller. Asking those
    /// that have only just started would hold the pass up for nothing.
    pub fn may_get_an_answer(&self, now: Timestamp) -> bool {
        let mut starts = self.pods.values().filter_map(pods::running_since);
        self.has_ready_pod() || starts.any(|start| now.duration_since(start) > USUAL_START)
    }

    /// `None` unless the brokers that answered are those of this identity.
    pub fn live(&self, identity: &Identity) -> Option<&Result<Live, Problem>> {
        let answered = self.brokers.as_ref()?.as_ref().ok()?;
        self.live.as_ref().filter(|_| identity.cluster_id() == Some(&answered.cluster_id))
    }

    /// The pods that a zone's set is told to have.
    pub fn set_size(&self, zone: &Zone) -> i32 {
        let set = self.child(Kind::StatefulSet, &zone.stateful_set);
        let size = set.and_then(|set| set.data["spec"]["replicas"].as_i64());
        size.and_then(|size| size.try_into().ok()).unwrap_or(0)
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
