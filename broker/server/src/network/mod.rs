//! Connections, in and out.

mod connection;
mod listener;
mod peer;
mod pool;
mod slots;

pub(crate) use connection::ConnectionInfo;
pub(crate) use listener::{accept, bind, serve};
pub(crate) use peer::Peer;
pub(crate) use pool::Pool;
pub(crate) use slots::Slots;
