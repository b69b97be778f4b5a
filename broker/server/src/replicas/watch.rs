//! Tells whoever follows many partitions which of them have changed, so that it need not look at all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Partition;

/// How much of a partition a watcher can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sight {
    Committed,
    /// What only replicas tell each other too, such as the records above the high watermark.
    Everything,
}

/// Collects the tokens of the partitions that change. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Watch(Arc<Changes>);

#[derive(Default)]
struct Changes {
    tokens: Mutex<BTreeSet<usize>>,
    news: Notify,
}

/// Those who watch one partition.
#[derive(Default)]
pub(super) struct Watchers(Mutex<BTreeMap<u64, Watcher>>);

struct Watcher {
    watch: Watch,
    token: usize,
    sight: Sight,
}

/// Keeps one partition in a [`Watch`], and does not keep it open.
pub(crate) struct Watching {
    watchers: Arc<Watchers>,
    key: u64,
    sight: Sight,
}

impl Watch {
    /// Look at the partition after this, and no change is missed.
    pub fn add(&self, partition: &Partition, token: usize, sight: Sight) -> Watching {
        let mut watchers = partition.watchers.0.lock();
        let key = watchers.last_key_value().map_or(0, |(last, _)| last + 1);
        watchers.insert(key, Watcher { watch: self.clone(), token, sight });
        Watching { watchers: partition.watchers.clone(), key, sight }
    }

    /// Those that have changed since the last call.
    pub fn take(&self) -> BTreeSet<usize> {
        std::mem::take(&mut self.0.tokens.lock())
    }

    /// Returns once there is something to take.
    pub async fn changed(&self) {
        while self.0.tokens.lock().is_empty() {
            self.0.news.notified().await;
        }
    }
}

impl Watchers {
    /// Of a change that it takes `sight` to see.
    pub fn tell(&self, sight: Sight) {
        for watcher in self.0.lock().values().filter(|it| it.sight >= sight) {
            let changes = &watcher.watch.0;
            if changes.tokens.lock().insert(watcher.token) {
                changes.news.notify_one();
            }
        }
    }
}

impl Watching {
    pub fn is_on(&self, partition: &Partition, sight: Sight) -> bool {
        Arc::ptr_eq(&self.watchers, &partition.watchers) && self.sight == sight
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        self.watchers.0.lock().remove(&self.key);
    }
}
