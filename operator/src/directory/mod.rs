//! The topics, the groups or the users of all watched namespaces, with their clusters: which of them are
//! served, and which a change concerns.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use klamm_crds::KafkaCluster;
use kube::{ResourceExt, core::DeserializeGuard, runtime::Controller};
use parking_lot::Mutex;

use crate::{
    Options,
    cluster_ref::{self, ClusterKey, Referent, admits},
    context::Context,
    mirror::{self, Cached, Change, Gap, Key, Mirror, Watch},
    pause::paused,
    report::Problem,
    rivalry::{self, Claim, Claimant},
};

/// When a resource is looked at again that has no standing yet.
pub const UNTIL_LISTED: Duration = Duration::from_secs(1);

/// What the operator may do for a resource.
#[derive(Debug)]
pub enum Standing {
    /// Nothing, and its topic or group is not its own: it is not allowed, or has an older rival.
    Excluded(Problem),
    Paused(Problem),
    /// Nothing for now.
    Blocked(Problem),
    Served(Box<KafkaCluster>),
}

/// The namespace and the name of a resource.
type Address = (String, String);

pub struct Directory<K: Claimant> {
    options: Options,
    clusters: Mirror<KafkaCluster>,
    objects: Mirror<K>,
    claims: Mutex<BTreeMap<Claim, BTreeSet<Address>>>,
}

impl<K: Claimant> Directory<K> {
    /// A directory, and the controller that keeps it current while it runs.
    pub fn watch(context: &Context) -> (Arc<Self>, Controller<DeserializeGuard<K>>) {
        let directory = Arc::new(Self::new(context.options.clone()));
        let (first, second) = (Arc::clone(&directory), Arc::clone(&directory));
        let wakes = stream::select(
            mirror::watch(context).map(move |event| first.cluster_changed(event)),
            mirror::watch(context).map(move |event| second.object_changed(event)),
        );
        let controller = Controller::for_stream(stream::empty(), directory.objects.cache.clone());
        (directory, controller.reconcile_on(wakes.flat_map(stream::iter)))
    }

    fn new(options: Options) -> Self {
        let (clusters, objects) = (Mirror::new(options.scopes()), Mirror::new(options.scopes()));
        Self { options, clusters, objects, claims: Mutex::default() }
    }

    /// `None` until the cluster and every possible rival have been listed.
    pub fn standing(&self, object: &K) -> Option<Standing> {
        let own = self.standing_unless_paused(object)?;
        Some(match (own, paused(object)) {
            (Standing::Blocked(_) | Standing::Served(_), Some(pause)) => Standing::Paused(pause),
            (own, _) => own,
        })
    }

    fn standing_unless_paused(&self, object: &K) -> Option<Standing> {
        let claim = object.claim();
        if let Some(gap) = self.clusters.gap(|namespace| namespace == claim.cluster.namespace) {
            return blocked_by(gap);
        }
        let cluster = match self.referent(object, &claim.cluster) {
            Referent::Found(cluster) => cluster,
            Referent::Forbidden(problem) => return Some(Standing::Excluded(problem)),
            Referent::Gone(it) | Referent::Unreadable(it) => return Some(Standing::Blocked(it)),
        };
        let claims = self.claims.lock();
        if let Some(gap) = self.objects.gap(|namespace| admits(&cluster, namespace)) {
            return blocked_by(gap);
        }
        let claimants = claims.get(&claim).into_iter().flatten();
        let admitted = claimants.filter(|(namespace, _)| admits(&cluster, namespace));
        let admitted: Vec<_> = admitted.filter_map(|it| self.objects.cache.get(&key(it))).collect();
        let rivals = admitted.iter().filter_map(|it| it.0.as_ref().ok());
        let conflict = rivalry::conflict(object, rivals.filter(|it| rivalry::competes(object, it)));
        let unavailable = || cluster_ref::unavailability(&cluster).map(Standing::Blocked);
        Some(
            conflict
                .map(Standing::Excluded)
                .or_else(unavailable)
                .unwrap_or(Standing::Served(cluster)),
        )
    }

    /// The resource of this name, as it is cached.
    pub fn get(&self, namespace: &str, name: &str) -> Option<K> {
        readable(&self.objects.cache.get(&Key::new(name).within(namespace))).cloned()
    }

    /// Whether what the cache lacks in this namespace does not exist.
    pub fn has_listed(&self, namespace: &str) -> bool {
        self.objects.gap(|listing| listing == namespace).is_none()
    }

    /// The resource's cluster, if that exists and does not admit it.
    pub fn forbidding_cluster(&self, object: &K) -> Option<KafkaCluster> {
        let ClusterKey { namespace, name } = object.claim().cluster;
        let cluster =
            readable(&self.clusters.cache.get(&Key::new(&name).within(&namespace))).cloned();
        cluster.filter(|cluster| !admits(cluster, &object.namespace().unwrap_or_default()))
    }

    /// Whether a resource that the cluster admits has the same claim. `None` until all are listed.
    pub fn has_admitted_rival(&self, object: &K, cluster: &KafkaCluster) -> Option<bool> {
        let claims = self.claims.lock();
        let mut claimants = claims.get(&object.claim()).into_iter().flatten();
        let is_listed = self.objects.gap(|namespace| admits(cluster, namespace)).is_none();
        is_listed.then(|| claimants.any(|it| admits(cluster, &it.0) && *it != address(object)))
    }

    /// The resource's cluster if that admits it, whether or not it is available.
    pub fn cluster(&self, object: &K) -> Option<Box<KafkaCluster>> {
        match self.referent(object, &object.claim().cluster) {
            Referent::Found(cluster) => Some(cluster),
            _ => None,
        }
    }

    fn referent(&self, object: &K, cluster: &ClusterKey) -> Referent {
        if !self.options.watches(&cluster.namespace) {
            return Referent::unwatched(cluster);
        }
        let cached = self.clusters.cache.get(&Key::new(&cluster.name).within(&cluster.namespace));
        Referent::new(object, cached.as_deref())
    }

    /// Returns the resources to look at again.
    fn cluster_changed(&self, event: Watch<KafkaCluster>) -> Vec<Key<K>> {
        let mut wakes = Vec::new();
        for Change { old, new } in self.clusters.apply(event) {
            let essence = |cached| readable(cached).map(cluster_ref::essence);
            let is_same = old.is_some() == new.is_some() && essence(&old) == essence(&new);
            let Some(cluster) = new.as_ref().or(old.as_ref()).filter(|_| !is_same) else {
                continue;
            };
            let first = Claim { cluster: ClusterKey::of(&**cluster), kafka_name: String::new() };
            let claims = self.claims.lock();
            let claims = claims.range(&first..).take_while(|(it, _)| it.cluster == first.cluster);
            wakes.extend(claims.flat_map(|(_, claimants)| claimants).map(key));
        }
        wakes
    }

    /// Returns the resources to look at again: those that changed in any way, and their rivals if
    /// the winner may now be another.
    fn object_changed(&self, event: Watch<K>) -> Vec<Key<K>> {
        // Held throughout, so that no pass finds an object in the cache before its claim.
        let mut claims = self.claims.lock();
        let mut wakes = Vec::new();
        for Change { old, new } in self.objects.apply(event) {
            wakes.extend(new.as_deref().map(Key::from_obj));
            let (old, new) = (readable(&old), readable(&new));
            let entry = |object: &K| (object.claim(), rivalry::rank(object));
            if old.map(entry) == new.map(entry) {
                continue;
            }
            if let Some(old) = old
                && let Some(mut claimants) = claims.remove(&old.claim())
            {
                claimants.remove(&address(old));
                wakes.extend(claimants.iter().map(key));
                claims.extend((!claimants.is_empty()).then(|| (old.claim(), claimants)));
            }
            if let Some(new) = new {
                let claimants = claims.entry(new.claim()).or_default();
                wakes.extend(claimants.iter().map(key));
                claimants.insert(address(new));
            }
        }
        wakes
    }
}

fn blocked_by(gap: Gap) -> Option<Standing> {
    let Gap::Refused(namespace) = gap else { return None };
    let message = format!(
        "The operator watches namespace {namespace}, but may not list it, and cannot decide \
         without it. Restore its Role there, or take the namespace out of its watchNamespaces"
    );
    Some(Standing::Blocked(Problem::fault("NamespaceUnreadable", message)))
}

fn readable<K>(cached: &Option<Cached<K>>) -> Option<&K> {
    cached.as_ref()?.0.as_ref().ok()
}

fn address(object: &impl ResourceExt) -> Address {
    (object.namespace().unwrap_or_default(), object.name_any())
}

fn key<K: Claimant>((namespace, name): &Address) -> Key<K> {
    Key::new(name).within(namespace)
}
