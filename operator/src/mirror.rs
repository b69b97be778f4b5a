//! One cache of a kind for all watched namespaces, each of which may have a watch of its own.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures::{Stream, StreamExt, stream};
use kube::{
    ResourceExt,
    core::DeserializeGuard,
    runtime::{
        WatchStreamExt,
        reflector::{ObjectRef, store::Writer},
        watcher::{self, Event},
    },
};
use parking_lot::Mutex;
use tracing::warn;

use crate::{
    context::Context,
    runner::{self, Cache, Watched},
};

/// A namespace, where `None` is all of them.
pub type Scope = Option<String>;
pub type Key<K> = ObjectRef<DeserializeGuard<K>>;
pub type Cached<K> = Arc<DeserializeGuard<K>>;
pub type Watch<K> = (Scope, watcher::Result<Event<DeserializeGuard<K>>>);

/// Why an object may exist that the cache lacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// A list is under way.
    Listing,
    /// The operator has no right to list this namespace.
    Refused(String),
}

pub struct Change<K> {
    pub old: Option<Cached<K>>,
    pub new: Option<Cached<K>>,
}

/// The events of every watch. One that fails waits by itself, and holds up no other.
pub fn watch<K: Watched>(context: &Context) -> impl Stream<Item = Watch<K>> + Send + use<K> {
    stream::select_all(context.options.scopes().into_iter().map(|namespace| {
        let events = runner::changes(context, namespace, watcher::Config::default());
        let scope = namespace.map(str::to_owned);
        events.default_backoff().map(move |event| (scope.clone(), event)).boxed()
    }))
}

pub struct Mirror<K: Watched> {
    pub cache: Cache<K>,
    state: Mutex<State<K>>,
}

struct State<K: Watched> {
    writer: Writer<DeserializeGuard<K>>,
    lists: BTreeMap<Scope, List<K>>,
}

/// A list that has not ended.
struct List<K: Watched> {
    seen: HashSet<Key<K>>,
    is_refused: bool,
}

impl<K: Watched> Default for List<K> {
    fn default() -> Self {
        Self { seen: HashSet::new(), is_refused: false }
    }
}

impl<K: Watched> Mirror<K> {
    pub fn new<'a>(scopes: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let mut writer = Writer::default();
        // Passes may start at once: each asks for the gaps that concern it.
        writer.apply_watcher_event(&Event::InitDone);
        let lists = scopes.into_iter().map(|it| (it.map(str::to_owned), List::default())).collect();
        Self { cache: writer.as_reader(), state: Mutex::new(State { writer, lists }) }
    }

    /// The worst gap among the namespaces that `matter`. Ask before reading the cache.
    pub fn gap(&self, matters: impl Fn(&str) -> bool) -> Option<Gap> {
        let gap = |(scope, list): (&Scope, &List<K>)| match scope {
            Some(namespace) if !matters(namespace) => None,
            Some(namespace) if list.is_refused => Some(Gap::Refused(namespace.clone())),
            _ => Some(Gap::Listing),
        };
        self.state.lock().lists.iter().filter_map(gap).max()
    }

    pub fn apply(&self, (scope, event): Watch<K>) -> Vec<Change<K>> {
        let State { writer, lists } = &mut *self.state.lock();
        let mut write = |key: Key<K>, event| {
            let old = self.cache.get(&key);
            writer.apply_watcher_event(&event);
            Change { old, new: self.cache.get(&key) }
        };
        match event {
            Ok(Event::Init) => lists.entry(scope).or_default().seen.clear(),
            Ok(Event::InitApply(object)) => {
                let key = Key::from_obj(&object);
                lists.entry(scope).or_default().seen.insert(key.clone());
                return vec![write(key, Event::Apply(object))];
            }
            Ok(Event::InitDone) => {
                let seen = lists.remove(&scope).unwrap_or_default().seen;
                let gone = self.cache.state_filter(|object| {
                    (scope.is_none() || scope == object.namespace())
                        && !seen.contains(&Key::from_obj(object))
                });
                let gone = gone.into_iter().map(Arc::unwrap_or_clone);
                return gone.map(|it| write(Key::from_obj(&it), Event::Delete(it))).collect();
            }
            Ok(Event::Apply(it)) => return vec![write(Key::from_obj(&it), Event::Apply(it))],
            Ok(Event::Delete(it)) => return vec![write(Key::from_obj(&it), Event::Delete(it))],
            Err(error) => {
                let namespace = scope.as_deref().unwrap_or("(all)");
                warn!(kind = %K::kind(&()), namespace, %error, "a watch failed");
                if let watcher::Error::InitialListFailed(kube::Error::Api(status)) = error {
                    lists.entry(scope).or_default().is_refused = status.is_forbidden();
                }
            }
        }
        Vec::new()
    }
}
