//! Connections, in and out.

mod connection;
mod listener;
mod peer;
mod slots;

pub(crate) use connection::ConnectionInfo;
pub(crate) use listener::{accept, bind, serve};
pub(crate) use peer::Peer;
pub(crate) use slots::Slots;
