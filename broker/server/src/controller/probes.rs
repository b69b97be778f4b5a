//! Finds dead brokers sooner than their sessions end.
//!
//! Silence or a closed connection is only a hint, since a busy broker gives it too. A refused
//! connection is proof: the machine is there and the process is not.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use klamm_metadata::Broker;
use klamm_wire::NodeId;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::ActiveController;

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Probes {
    heartbeat_interval: Duration,
    heard_at: Mutex<BTreeMap<NodeId, Duration>>,
    hint: Notify,
}

impl Probes {
    pub fn new(heartbeat_interval: Duration) -> Self {
        Self { heartbeat_interval, heard_at: Mutex::default(), hint: Notify::new() }
    }

    pub fn heard_from(&self, node: NodeId, now: Duration) {
        self.heard_at.lock().insert(node, now);
    }

    /// Forgets the brokers that have missed a heartbeat, and returns the others.
    fn talking(&self, now: Duration) -> BTreeSet<NodeId> {
        let mut heard_at = self.heard_at.lock();
        heard_at.retain(|_, at| now.saturating_sub(*at) < self.heartbeat_interval * 2);
        heard_at.keys().copied().collect()
    }
}

impl ActiveController {
    /// Says that a connection on which `node` reached the controller has closed.
    pub fn connection_closed(&self, node: NodeId) {
        self.probes.heard_at.lock().remove(&node);
        self.probes.hint.notify_one();
    }

    pub(super) async fn keep_probing(&self) {
        let (mut probes, mut probed) = (FuturesUnordered::new(), BTreeSet::new());
        loop {
            let talking = self.probes.talking(self.env.now());
            for broker in self.quorum.image().brokers() {
                if !broker.fenced && !talking.contains(&broker.id) && probed.insert(broker.id) {
                    probes.push(self.probe(broker.clone()));
                }
            }
            tokio::select! {
                biased;
                Some(node) = probes.next() => drop(probed.remove(&node)),
                () = self.probes.hint.notified() => {}
                () = sleep(self.probes.heartbeat_interval / 2) => {}
            }
        }
    }

    async fn probe(&self, broker: Broker) -> NodeId {
        let asked_at = self.env.now();
        if self.refuses_connections(&broker).await {
            let _ = self.consult(|controller, _, _| controller.suspect(broker.id, asked_at));
            let _ = self.tick().await;
        }
        sleep(self.probes.heartbeat_interval / 2).await;
        broker.id
    }

    async fn refuses_connections(&self, broker: &Broker) -> bool {
        let Some(address) = self.quorum.address_of(broker.id, broker.directory) else {
            return false;
        };
        let attempt = timeout(PROBE_TIMEOUT, self.env.network().connect(&address)).await;
        matches!(attempt, Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
    }
}
