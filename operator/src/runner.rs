//! What the three controllers have in common: watches, limits, and the handling of failures.

use std::{
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{Stream, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource, ResourceExt,
    core::DeserializeGuard,
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tracing::warn;

use crate::{
    backoff::Backoff,
    context::Context,
    error::{Error, Result},
    report::Notice,
};

/// Passes at once, for each kind. An unreachable cluster can then hold up only so many.
const CONCURRENCY: u16 = 16;
const PASS_TIMEOUT: Duration = Duration::from_secs(60);
/// Lets a burst of changes end in one pass.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// When a resource that is not ready is looked at again, unless a change comes first.
pub const RETRY: Duration = Duration::from_secs(5);

/// A namespaced kind that can be watched.
pub trait Watched:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Watched for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// Objects are watched through a guard, so that one that cannot be read does not end the watch.
pub type Cache<K> = Store<DeserializeGuard<K>>;

pub trait Reconciler: Send + Sync + 'static {
    type Object: Watched;

    fn context(&self) -> &Context;

    /// One pass. Returns when the next is due.
    fn reconcile(&self, object: &Self::Object) -> impl Future<Output = Result<Action>> + Send;
}

/// The objects that change, among those that `config` selects.
pub fn changes<K: Watched>(
    context: &Context,
    namespace: Option<&str>,
    config: watcher::Config,
) -> impl Stream<Item = watcher::Result<watcher::Event<K>>> + Send + use<K> {
    let client = context.client.clone();
    let api = match namespace {
        Some(namespace) => Api::<K>::namespaced(client, namespace),
        None => Api::all(client),
    };
    watcher(api, config).modify(|object| object.meta_mut().managed_fields = None)
}

/// A cache of every object of a kind, and the stream of changes that fills it.
pub fn cached<K: Watched>(
    context: &Context,
    namespace: Option<&str>,
) -> (Cache<K>, impl Stream<Item = watcher::Result<DeserializeGuard<K>>> + Send + use<K>) {
    let (cache, writer) = reflector::store();
    let events = changes::<DeserializeGuard<K>>(context, namespace, watcher::Config::default());
    (cache, events.reflect(writer).touched_objects())
}

pub async fn run<R: Reconciler>(
    controller: Controller<DeserializeGuard<R::Object>>,
    reconciler: R,
) {
    let config = controller::Config::default().concurrency(CONCURRENCY).debounce(DEBOUNCE);
    let runner = Arc::new(Runner { reconciler, backoff: Mutex::default() });
    let outcomes = controller.with_config(config).run(
        |object, runner| async move { runner.pass(&object).await },
        |object, error, runner| runner.failed(&object, error),
        runner,
    );
    outcomes
        .for_each(|outcome| async move {
            if let Err(controller::Error::QueueError(error)) = outcome {
                warn!(controller = %R::Object::kind(&()), %error, "a watch failed");
            }
        })
        .await;
}

struct Runner<R> {
    reconciler: R,
    backoff: Mutex<Backoff>,
}

impl<R: Reconciler> Runner<R> {
    async fn pass(&self, guarded: &DeserializeGuard<R::Object>) -> Result<Action> {
        let pass = async {
            match &guarded.0 {
                Ok(object) => self.reconciler.reconcile(object).await,
                Err(error) => {
                    let text = format!("The operator cannot read this resource: {error}");
                    let notice = Notice::warning("Unreadable", text);
                    self.reconciler.context().publish(guarded, &notice).await;
                    Ok(Action::await_change())
                }
            }
        };
        let outcome = tokio::time::timeout(PASS_TIMEOUT, pass).await;
        let action = outcome.map_err(|_| Error::TimedOut(PASS_TIMEOUT))??;
        self.backoff.lock().succeeded(&guarded.uid().unwrap_or_default());
        Ok(action)
    }

    fn failed(&self, guarded: &DeserializeGuard<R::Object>, error: &Error) -> Action {
        if !error.is_stale_view() {
            warn!(object = %ObjectRef::from_obj(guarded), %error, "a pass failed");
        }
        let uid = guarded.uid().unwrap_or_default();
        Action::requeue(self.backoff.lock().failed(&uid, Instant::now()))
    }
}
