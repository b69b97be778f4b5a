//! Connections, in and out.

mod complaints;
mod connection;
mod line;
mod listener;
mod memory;
mod peer;
mod pool;
mod slots;
mod transfer;

pub(crate) use complaints::Complaints;
pub(crate) use connection::ConnectionInfo;
pub(crate) use line::{Line, Spares};
pub(crate) use listener::{Door, accept, bind, serve};
pub(crate) use memory::Memory;
pub(crate) use peer::{Dialer, Dialers, Peer};
pub(crate) use pool::Pool;
pub(crate) use slots::Slots;
