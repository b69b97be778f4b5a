//! Connections to the other brokers, for requests that come at any time and several at once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::Image;
use klamm_wire::{ErrorCode, NodeId, Request};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tracing::debug;

use super::Peer;
use crate::broker::Broker;
use crate::env::Address;

/// A broker answers one request of a connection at a time. Further requests wait here.
const CONNECTIONS_PER_BROKER: usize = 32;

#[derive(Default)]
pub(crate) struct Pool(Mutex<BTreeMap<NodeId, Arc<Connections>>>);

struct Connections {
    turns: Semaphore,
    /// Each with the time of its last use.
    idle: Mutex<Vec<(Peer, Duration)>>,
}

impl Pool {
    /// The request may arrive twice.
    pub async fn call<R: Request>(
        &self,
        broker: &Broker,
        image: &Image,
        node: NodeId,
        request: &R,
        limit: Duration,
    ) -> Result<R::Response, ErrorCode> {
        let listener = &broker.config.inter_broker_listener;
        let endpoint = image.broker(node).and_then(|it| it.endpoint(listener));
        let endpoint = endpoint.ok_or(ErrorCode::LISTENER_NOT_FOUND)?;
        let address = Address { host: endpoint.host.clone(), port: endpoint.port };
        let connections = self.connections_to(node);
        let exchange = async {
            let _turn = connections.turns.acquire().await;
            let kept = connections.idle.lock().pop();
            let was_kept = kept.is_some();
            let mut peer = kept.map_or_else(|| broker.dialers.brokers.peer(), |(peer, _)| peer);
            let mut answer = peer.call(&address, request, limit).await;
            // The broker may have restarted since the connection was made.
            if answer.is_err() && was_kept {
                answer = peer.call(&address, request, limit).await;
            }
            let response = answer.map_err(|error| {
                debug!("cannot send {} to broker {node}: {error}", R::KEY);
                ErrorCode::NETWORK_EXCEPTION
            })?;
            connections.idle.lock().push((peer, broker.env.now()));
            Ok(response)
        };
        timeout(limit, exchange).await.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT))
    }

    pub fn hang_up_on_unused(&self, broker: &Broker, kept_for: Duration) {
        self.0.lock().retain(|_, connections| {
            let mut idle = connections.idle.lock();
            idle.retain(|(_, used)| *used + kept_for > broker.env.now());
            !idle.is_empty() || Arc::strong_count(connections) > 1
        });
    }

    fn connections_to(&self, node: NodeId) -> Arc<Connections> {
        let none = || Connections {
            turns: Semaphore::new(CONNECTIONS_PER_BROKER),
            idle: Mutex::default(),
        };
        self.0.lock().entry(node).or_insert_with(|| Arc::new(none())).clone()
    }
}
