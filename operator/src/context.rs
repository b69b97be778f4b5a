//! What every pass shares, and the writes that it makes to its own resource.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use k8s_openapi::{
    api::{core::v1::Namespace, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::{Timestamp, Unit},
};
use klamm_client::{Admin, ClientConfig, Security};
use klamm_crds::KafkaCluster;
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tracing::{info, warn};

use crate::{
    Options,
    cluster::{Names, fingerprint},
    error::{Result, WhileTrying},
    pki::{Bundle, CA, Credential, TLS},
    report::{Notice, Problem, shorten},
    runner::Watched,
    secrets::{Entries, Sealed},
};

/// The field manager, the `managed-by` label, and the client id in Kafka.
pub const OPERATOR: &str = "klamm-operator";

const KAFKA_DEADLINE: Duration = Duration::from_secs(5);
/// Shorter than the deadline, so that a call has time to try a second broker.
const KAFKA_REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const KAFKA_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSE_UNUSED_AFTER: Duration = Duration::from_secs(300);
/// Kubernetes refuses an event whose note is over 1 KiB.
const MAX_NOTE_BYTES: usize = 1000;

pub struct Context {
    pub client: Client,
    pub options: Options,
    /// By the cluster's UID.
    links: Mutex<BTreeMap<String, Link>>,
}

/// The operator's client of one cluster.
struct Link {
    admin: Admin,
    /// Of the certificates that it was made with.
    digest: String,
    used: Instant,
}

impl Link {
    /// The address comes from the cluster's name, never from a field that users can write.
    fn new(names: &Names, entries: &Entries) -> Result<Self, String> {
        let identity = Credential::read(entries, TLS)?;
        let tls = Credential::client(Some(&identity), &Bundle::or_empty(entries.get(CA)))?;
        let config = ClientConfig {
            client_id: OPERATOR.to_owned(),
            security: Security { tls: Some(tls), login: None },
            deadline: KAFKA_DEADLINE,
            request_timeout: KAFKA_REQUEST_TIMEOUT,
            connect_timeout: KAFKA_CONNECT_TIMEOUT,
            ..ClientConfig::new(&names.operator_servers()).map_err(|error| error.to_string())?
        };
        Ok(Self { admin: Admin::new(config), digest: Self::digest(entries), used: Instant::now() })
    }

    fn digest(entries: &Entries) -> String {
        fingerprint(&["tls.crt", CA].map(|key| entries.get(key).unwrap_or_default()).concat())
    }
}

/// The time, in the whole seconds that Kubernetes stores.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_second(now.as_second()).unwrap_or(now)
}

pub fn forced_apply() -> PatchParams {
    PatchParams::apply(OPERATOR).force()
}

impl Context {
    pub fn new(client: Client, options: Options) -> Self {
        Self { client, options, links: Mutex::default() }
    }

    /// The objects of kind `K` in the namespace of `neighbour`.
    pub fn api<K: Watched>(&self, neighbour: &impl ResourceExt) -> Api<K> {
        Api::namespaced(self.client.clone(), &neighbour.namespace().unwrap_or_default())
    }

    /// The objects of kind `K` in a namespace, where `None` is all of them.
    pub fn api_in<K: Watched>(&self, namespace: Option<&str>) -> Api<K> {
        match namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    /// Whether the namespace of `object` is being deleted.
    pub async fn is_namespace_leaving(&self, object: &impl ResourceExt) -> Result<bool> {
        let (api, name) = (Api::<Namespace>::all(self.client.clone()), object.namespace());
        let found = api.get_metadata_opt(&name.unwrap_or_default()).await;
        let found = found.trying_to("read the namespace")?;
        Ok(found.is_none_or(|namespace| namespace.metadata.deletion_timestamp.is_some()))
    }

    /// A client with the certificates that the cluster's last pass saw, or else that it has now.
    pub async fn admin(&self, cluster: &KafkaCluster) -> Result<Admin, Problem> {
        let uid = cluster.uid().unwrap_or_default();
        if let Some(link) = self.links.lock().get_mut(&uid) {
            link.used = Instant::now();
            return Ok(link.admin.clone());
        }
        let names = Names::of(cluster);
        let unreachable = |cause: String| {
            let message = format!("Cannot use Secret {}: {cause}", names.certificates());
            Problem::fault("ClusterUnreachable", message)
        };
        let secret = Sealed::read(self, &names.namespace, &names.certificates()).await;
        let secret = secret.map_err(|error| unreachable(error.to_string()))?;
        let secret = secret.ok_or_else(|| unreachable("it does not exist".into()))?;
        let link = Link::new(&names, &secret.data).map_err(unreachable)?;
        // A pass may have seen newer ones meanwhile.
        Ok(self.links.lock().entry(uid).or_insert(link).admin.clone())
    }

    /// Makes the cluster's client use these certificates, if they are new and of any use.
    pub fn use_certificates(&self, cluster: &KafkaCluster, entries: &Entries) {
        let (uid, mut links) = (cluster.uid().unwrap_or_default(), self.links.lock());
        links.retain(|_, link| link.used.elapsed() < CLOSE_UNUSED_AFTER);
        if links.get(&uid).is_none_or(|link| link.digest != Link::digest(entries))
            && let Ok(link) = Link::new(&Names::of(cluster), entries)
        {
            links.insert(uid, link);
        }
    }

    /// Replaces the status, unless `object` has changed since it was read.
    pub async fn write_status<K: Watched>(
        &self,
        object: &K,
        status: &impl Serialize,
    ) -> Result<()> {
        let patch = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": {"resourceVersion": object.resource_version()},
            "status": serde_json::to_value(status)?,
        });
        let (api, name) = (self.api::<K>(object), object.name_any());
        match api.patch_status(&name, &forced_apply(), &Patch::Apply(patch)).await {
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() => Ok(()),
            outcome => outcome.map(drop).trying_to("write the status"),
        }
    }

    /// Adds or removes a finalizer. Returns whether that was a change, which starts another pass.
    pub async fn set_finalizer<K: Watched>(
        &self,
        object: &K,
        finalizer: &str,
        wanted: bool,
    ) -> Result<bool> {
        let mut finalizers = object.finalizers().to_vec();
        if finalizers.iter().any(|name| name == finalizer) == wanted {
            return Ok(false);
        }
        finalizers.retain(|name| name != finalizer);
        finalizers.extend(wanted.then(|| finalizer.to_owned()));
        let patch = json!({
            "metadata": {"resourceVersion": object.resource_version(), "finalizers": finalizers},
        });
        let params = PatchParams { field_manager: Some(OPERATOR.into()), ..Default::default() };
        match self.api::<K>(object).patch(&object.name_any(), &params, &Patch::Merge(patch)).await {
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() => Ok(true),
            outcome => outcome.map(|_| true).trying_to("set the finalizer"),
        }
    }

    /// Logs a notice and records it as an event. A lost event does not fail the pass.
    ///
    /// kube's recorder would fold events of one reason into the first, and lose their words.
    pub async fn publish<K: Watched>(&self, object: &K, notice: &Notice) {
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        let kind = K::kind(&());
        info!(%kind, %namespace, %name, reason = %notice.reason, "{}", notice.message);
        let event = Event {
            metadata: ObjectMeta { generate_name: Some(format!("{name}-")), ..Default::default() },
            regarding: Some(object.object_ref(&())),
            event_time: Timestamp::now().round(Unit::Microsecond).ok().map(MicroTime),
            type_: Some(if notice.is_warning { "Warning" } else { "Normal" }.into()),
            action: Some("Reconcile".into()),
            reason: Some(notice.reason.into()),
            note: Some(shorten(&notice.message, MAX_NOTE_BYTES)),
            reporting_controller: Some(OPERATOR.into()),
            reporting_instance: Some(self.options.instance.clone()),
            ..Default::default()
        };
        if let Err(error) = self.api::<Event>(object).create(&PostParams::default(), &event).await {
            warn!(%kind, %namespace, %name, %error, "cannot record an event");
        }
    }
}
