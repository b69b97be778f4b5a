//! Accepts connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tracing::warn;

use super::slots::{Slot, Slots};
use super::{Memory, connection};
use crate::broker::Broker;
use crate::config::{Listener, ListenerSecurity, Sasl};
use crate::env::{Acceptor, Address, Env, Lane, Stream};
use crate::error::Error;
use crate::security::TlsGate;

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(250);
const CONTROLLER_MEMORY_BYTES: usize = 64 << 20;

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

/// A listener, with what all of its connections share.
pub(crate) struct Door {
    pub listener: Listener,
    /// Whether other nodes send Raft and controller requests to it.
    pub takes_raft: bool,
    /// Whether they send anything to it.
    pub is_for_nodes: bool,
    pub tls: Option<TlsGate>,
    pub sasl: Option<Sasl>,
    pub memory: Arc<Memory>,
}

impl Door {
    pub fn new(broker: &Broker, listener: &Listener) -> Result<Self, Error> {
        let config = &broker.config;
        let ListenerSecurity { tls, sasl } = config.security.listeners[&listener.name].clone();
        let tls = tls.as_ref().map(TlsGate::new).transpose();
        Ok(Self {
            listener: listener.clone(),
            takes_raft: listener.is_controller || config.raft_listener() == listener,
            is_for_nodes: listener.is_controller || listener.name == config.inter_broker_listener,
            tls: tls.map_err(|cause| Error::Tls { listener: listener.name.clone(), cause })?,
            sasl,
            // Raft must never wait for memory that clients hold.
            memory: match listener.is_controller {
                true => Memory::for_raft(CONTROLLER_MEMORY_BYTES),
                false => broker.memory.clone(),
            },
        })
    }
}

/// The next connection for which there is one of the `slots`. The others are closed.
pub(crate) async fn accept(
    broker: &Broker,
    acceptor: &dyn Acceptor,
    slots: &Slots,
) -> (Stream, SocketAddr, Slot) {
    loop {
        match acceptor.accept().await {
            Ok((stream, peer)) => match slots.take(peer.ip()) {
                Ok(slot) => return (stream, peer, slot),
                Err(full) if broker.complaints.has_room() => {
                    warn!("refusing a connection from {peer}: {full}")
                }
                Err(_) => {}
            },
            Err(error) => {
                // Most likely there are no file descriptors left, which passes.
                warn!("cannot accept a connection: {error}");
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

pub(crate) async fn serve(
    broker: Arc<Broker>,
    door: Door,
    acceptor: Box<dyn Acceptor>,
    slots: Slots,
    lane: Lane,
) {
    let door = Arc::new(door);
    loop {
        let (stream, peer, slot) = accept(&broker, &*acceptor, &slots).await;
        let (server, door) = (broker.clone(), door.clone());
        broker.env.spawn_on(lane, async move {
            connection::serve(server, door, peer, stream).await;
            drop(slot);
        });
    }
}
