//! Keeps metadata and a link to each broker for a task that produces or fetches.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::BoxFuture;
use klamm_wire::NodeId;
use tokio::time::{Instant, sleep_until};

use crate::Result;
use crate::cluster::{Cluster, Topics};
use crate::link::Link;
use crate::metadata::Metadata;
use crate::retry::after;

/// How soon new partitions and moved replicas are noticed when nothing fails.
const MAX_AGE: Duration = Duration::from_secs(30);
/// The least time between two refreshes, however much fails.
const MIN_AGE: Duration = Duration::from_millis(100);

pub(crate) struct Routes {
    cluster: Cluster,
    topics: Vec<String>,
    pub metadata: Metadata,
    refreshed: Option<Instant>,
    stale: bool,
    refresh: Option<BoxFuture<'static, Result<Metadata>>>,
    /// `None` while the link is lent out.
    links: BTreeMap<NodeId, Option<Link>>,
}

impl Routes {
    /// With empty `metadata`, the first refresh is due at once.
    pub fn new(cluster: Cluster, topics: Vec<String>, metadata: Metadata) -> Self {
        let refreshed = (!metadata.brokers.is_empty()).then(Instant::now);
        Self {
            cluster,
            topics,
            metadata,
            refreshed,
            stale: false,
            refresh: None,
            links: BTreeMap::new(),
        }
    }

    /// Asks for a refresh soon, from another broker.
    pub fn mark_stale(&mut self) {
        self.stale = true;
    }

    /// Waits until a refresh is due and makes it. The caller decides whether to adopt the result.
    /// Safe to cancel: a refresh that has begun goes on at the next call.
    pub async fn refresh(&mut self) -> Result<Metadata> {
        if let (None, Some(refreshed)) = (&self.refresh, self.refreshed) {
            sleep_until(refreshed + if self.stale { MIN_AGE } else { MAX_AGE }).await;
            if self.stale {
                self.cluster.try_another_broker();
            }
        }
        let refresh = self.refresh.get_or_insert_with(|| {
            self.stale = false;
            let (cluster, topics) = (self.cluster.clone(), self.topics.clone());
            // A broker that is slow to answer this is of no use while others may be quick.
            let deadline = after(cluster.config().connect_timeout);
            Box::pin(async move { cluster.metadata(Topics::Named(&topics), deadline).await })
        });
        let outcome = refresh.await;
        self.refresh = None;
        self.refreshed = Some(Instant::now());
        self.stale |= outcome.is_err();
        outcome
    }

    pub fn is_busy(&self, broker: NodeId) -> bool {
        matches!(self.links.get(&broker), Some(None))
    }

    /// Lends out the one link to a live broker. Requests on it stay in order.
    pub fn lend(&mut self, broker: NodeId) -> Option<Link> {
        let address = self.metadata.brokers.get(&broker).filter(|_| !self.is_busy(broker))?;
        let kept = self.links.insert(broker, None).flatten();
        let kept = kept.filter(|link| link.address() == address);
        Some(kept.unwrap_or_else(|| self.cluster.link(address.clone())))
    }

    pub fn give_back(&mut self, broker: NodeId, link: Link) {
        self.links.insert(broker, Some(link));
        self.links.retain(|id, link| link.is_none() || self.metadata.brokers.contains_key(id));
    }
}

/// Sleeps until `moment`, or for ever.
pub(crate) async fn sleep_until_any(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}
