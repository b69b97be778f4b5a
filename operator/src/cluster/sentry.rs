//! Wakes a cluster when its brokers' health changes, of which no watch in Kubernetes tells.
//!
//! A replica that falls behind must close the disruption budget long before the next resync.

use std::{collections::BTreeMap, future::ready, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use klamm_crds::{
    KafkaCluster,
    condition::{self, AVAILABLE, EVICTION_ALLOWED},
};
use kube::{ResourceExt, core::DeserializeGuard, runtime::reflector::ObjectRef};
use parking_lot::Mutex;

use super::maintenance::Health;
use crate::{context::Context, pause::paused, runner::Cache};

const PERIOD: Duration = Duration::from_secs(1);
const CONCURRENCY: usize = 32;

type Cached = Arc<DeserializeGuard<KafkaCluster>>;

#[derive(Default)]
struct Watch {
    /// A cluster that is slow to answer is not asked again meanwhile, so it holds up no other.
    is_asked: bool,
    /// `None` if the controller did not answer.
    last: Option<Vec<Health>>,
}

struct Sentry {
    context: Arc<Context>,
    clusters: Cache<KafkaCluster>,
    /// By the cluster's UID.
    watches: Mutex<BTreeMap<String, Watch>>,
}

pub fn alarms(
    context: Arc<Context>,
    clusters: Cache<KafkaCluster>,
) -> impl Stream<Item = ObjectRef<DeserializeGuard<KafkaCluster>>> + Send + 'static {
    let sentry = Arc::new(Sentry { context, clusters, watches: Mutex::default() });
    let rounds = stream::repeat(sentry).then(|sentry| async {
        tokio::time::sleep(PERIOD).await;
        stream::iter(sentry.due().into_iter().map(move |cluster| sentry.clone().look(cluster)))
    });
    rounds.flatten().buffer_unordered(CONCURRENCY).filter_map(ready)
}

fn holds(cluster: &KafkaCluster, type_: &str) -> bool {
    cluster.status.as_ref().is_some_and(|status| condition::is_true(&status.conditions, type_))
}

impl Sentry {
    fn due(&self) -> Vec<Cached> {
        let mut clusters = self.clusters.state_filter(|cached| {
            cached.0.as_ref().is_ok_and(|it| holds(it, AVAILABLE) && paused(it).is_none())
        });
        let mut watches = self.watches.lock();
        let mut earlier = std::mem::take(&mut *watches);
        clusters.retain(|cluster| {
            let uid = cluster.uid().unwrap_or_default();
            let watch = earlier.remove(&uid).unwrap_or_default();
            !std::mem::replace(&mut watches.entry(uid).or_insert(watch).is_asked, true)
        });
        clusters
    }

    async fn look(
        self: Arc<Self>,
        cached: Cached,
    ) -> Option<ObjectRef<DeserializeGuard<KafkaCluster>>> {
        let cluster = cached.0.as_ref().ok()?;
        let answer = match self.context.admin(cluster).await {
            Ok(admin) => admin.describe_permits().await.ok(),
            Err(_) => None,
        };
        let health = answer.map(|it| Vec::from_iter(it.brokers.iter().map(Health::of)));
        // A pass may have seen a better moment between two looks that are alike.
        let is_wrongly_open = holds(cluster, EVICTION_ALLOWED)
            && health.as_ref().is_none_or(|all| all.iter().any(Health::forbids_evictions));

        let mut watches = self.watches.lock();
        let watch = watches.get_mut(&cluster.uid()?)?;
        let has_changed = watch.last != health;
        *watch = Watch { is_asked: false, last: health };
        (has_changed || is_wrongly_open).then(|| ObjectRef::from_obj(&*cached))
    }
}
