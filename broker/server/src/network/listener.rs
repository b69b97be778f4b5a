//! Accepts connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tracing::warn;

use super::connection::{self, ConnectionInfo};
use super::slots::{Slot, Slots};
use crate::broker::Broker;
use crate::config::Listener;
use crate::env::{Acceptor, Address, Env, Lane, Stream};
use crate::error::Error;

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(250);

pub(crate) async fn bind(
    env: &Env,
    address: &Address,
    lane: Lane,
) -> Result<Box<dyn Acceptor>, Error> {
    // A socket is driven by the lane that opens it.
    let (world, address) = (env.clone(), address.clone());
    let listen = async move {
        let bound = world.network().listen(&address).await;
        bound.map_err(|cause| Error::Listen { address, cause })
    };
    env.run_on(lane, listen).await
}

/// The next connection, with one of the `slots`. At the limit it waits for one, as Kafka does.
pub(crate) async fn accept(acceptor: &dyn Acceptor, slots: &Slots) -> (Stream, SocketAddr, Slot) {
    loop {
        match acceptor.accept().await {
            Ok((stream, peer)) => return (stream, peer, slots.take().await),
            // Most likely there are no file descriptors left, which passes.
            Err(error) => warn!("cannot accept a connection: {error}"),
        }
        sleep(PAUSE_AFTER_ERROR).await;
    }
}

pub(crate) async fn serve(
    broker: Arc<Broker>,
    listener: Listener,
    acceptor: Box<dyn Acceptor>,
    slots: Slots,
    lane: Lane,
) {
    let takes_raft = listener.is_controller || *broker.config.raft_listener() == listener;
    loop {
        let (stream, peer, slot) = accept(&*acceptor, &slots).await;
        let info = Arc::new(ConnectionInfo::new(listener.clone(), takes_raft, peer));
        let served = connection::serve(broker.clone(), info, stream);
        broker.env.spawn_on(lane, async move {
            served.await;
            drop(slot);
        });
    }
}
