//! What the controllers have in common: watches, limits, and the handling of failures.

use std::{
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{Stream, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Resource, ResourceExt,
    api::ObjectMeta,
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
const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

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
    let api = context.api_in::<K>(namespace);
    watcher(api, config).modify(|object| trim(object.meta_mut()))
}

/// Drops what no pass reads, which is most of a small object.
fn trim(metadata: &mut ObjectMeta) {
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove(LAST_APPLIED_ANNOTATION);
    }
}

pub fn trimmed(mut metadata: ObjectMeta) -> ObjectMeta {
    trim(&mut metadata);
    metadata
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

#[cfg(test)]
mod tests {
    use futures::{future, stream};
    use klamm_crds::{Topic, TopicSpec};
    use serde_json::json;
    use tokio::time::{Instant, timeout};

    use super::*;

    /// Notes when each pass starts, and never ends one.
    struct Hanging(Arc<Mutex<Vec<Instant>>>);

    impl Reconciler for Hanging {
        type Object = Topic;

        fn context(&self) -> &Context {
            unreachable!("every object is readable")
        }

        async fn reconcile(&self, _: &Topic) -> Result<Action> {
            self.0.lock().push(Instant::now());
            future::pending().await
        }
    }

    #[tokio::test(start_paused = true)]
    async fn passes_are_limited_in_number_and_in_time() {
        let topic = |number| Topic::new(&format!("t{number}"), TopicSpec::default());
        let listed =
            (0..100).map(move |it| watcher::Event::InitApply(DeserializeGuard(Ok(topic(it)))));
        let events = stream::iter(listed.chain([watcher::Event::InitDone]).map(Ok));
        let (cache, writer) = reflector::store();
        let changes = events.chain(stream::pending()).reflect(writer).touched_objects();

        let (started, start) = (Arc::default(), Instant::now());
        let running = run(Controller::for_stream(changes, cache), Hanging(Arc::clone(&started)));
        timeout(PASS_TIMEOUT * 3 / 2, running).await.unwrap_err();

        let started = started.lock();
        let at_first = started.iter().filter(|time| **time < start + PASS_TIMEOUT).count();
        assert_eq!([at_first, started.len() - at_first], [usize::from(CONCURRENCY); 2]);
    }

    #[test]
    fn bookkeeping_is_not_cached() {
        let annotations = json!({LAST_APPLIED_ANNOTATION: "{}", "kept": "yes"});
        let metadata = json!({"annotations": annotations, "managedFields": [{"manager": "m"}]});
        let mut metadata = serde_json::from_value(metadata).unwrap();
        trim(&mut metadata);
        assert_eq!(json!(metadata), json!({"annotations": {"kept": "yes"}}));
    }
}
