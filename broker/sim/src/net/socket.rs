//! The broker's network seam, on the simulated network.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::BoxFuture;
use klamm_server::env::{Acceptor, Address, Network, Stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::fabric::SocketId;
use super::{Host, Net};

const EPHEMERAL_PORT: u16 = 50_000;

/// One machine's access to the network.
#[derive(Clone)]
pub struct Sockets {
    pub net: Net,
    pub host: Host,
}

impl Sockets {
    pub async fn dial(&self, to: Host, port: u16) -> io::Result<Stream> {
        let id = self.net.lock().connect(self.host, to, port);
        let socket = Socket { net: self.net.clone(), id };
        poll_fn(|context| self.net.lock().poll_connected(id, context.waker())).await?;
        Ok(Box::new(socket))
    }
}

fn host_at(address: &Address) -> io::Result<Host> {
    let ip: Ipv4Addr = address.host.parse().map_err(|_| ErrorKind::NotFound)?;
    Ok(Host(ip.octets()[3]))
}

impl Network for Sockets {
    fn listen<'a>(&'a self, on: &'a Address) -> BoxFuture<'a, io::Result<Box<dyn Acceptor>>> {
        Box::pin(async move {
            self.net.lock().listen(self.host, on.port)?;
            Ok(Box::new(Listener { sockets: self.clone(), port: on.port }) as Box<dyn Acceptor>)
        })
    }

    fn connect<'a>(&'a self, to: &'a Address) -> BoxFuture<'a, io::Result<Stream>> {
        Box::pin(async move { self.dial(host_at(to)?, to.port).await })
    }

    fn resolve<'a>(&'a self, name: &'a Address) -> BoxFuture<'a, io::Result<Vec<SocketAddr>>> {
        Box::pin(async move { Ok(vec![(host_at(name)?.ip(), name.port).into()]) })
    }
}

struct Listener {
    sockets: Sockets,
    port: u16,
}

impl Acceptor for Listener {
    fn accept(&self) -> BoxFuture<'_, io::Result<(Stream, SocketAddr)>> {
        let Sockets { net, host } = &self.sockets;
        Box::pin(async move {
            let (id, peer) =
                poll_fn(|context| net.lock().poll_accept((*host, self.port), context.waker()))
                    .await;
            let stream: Stream = Box::new(Socket { net: net.clone(), id });
            Ok((stream, (peer.ip(), EPHEMERAL_PORT).into()))
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.sockets.net.lock().stop_listening(self.sockets.host, self.port);
    }
}

struct Socket {
    net: Net,
    id: SocketId,
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = self.net.lock().poll_read(self.id, buffer.remaining(), context.waker());
        read.map_ok(|bytes| buffer.put_slice(&bytes))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut bytes = Vec::with_capacity(slices.iter().map(|it| it.len()).sum());
        slices.iter().for_each(|slice| bytes.extend_from_slice(slice));
        let len = bytes.len();
        Poll::Ready(self.net.lock().write(self.id, Bytes::from(bytes)).map(|()| len))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.net.lock().shut_down(self.id);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.net.lock().close(self.id);
    }
}
