//! The network seam.

use std::io;
use std::net::SocketAddr;

use futures::future::BoxFuture;

use super::Address;

pub type Stream = Box<dyn klamm_client::Stream>;

pub trait Network: Send + Sync {
    /// An empty host means every address of this machine.
    fn listen<'a>(&'a self, on: &'a Address) -> BoxFuture<'a, io::Result<Box<dyn Acceptor>>>;
    /// Resolves the name anew each time, since a pod's address changes when it is re-created.
    fn connect<'a>(&'a self, to: &'a Address) -> BoxFuture<'a, io::Result<Stream>>;
    fn resolve<'a>(&'a self, name: &'a Address) -> BoxFuture<'a, io::Result<Vec<SocketAddr>>>;
}

pub trait Acceptor: Send + Sync {
    fn accept(&self) -> BoxFuture<'_, io::Result<(Stream, SocketAddr)>>;
}
