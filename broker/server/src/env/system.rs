//! The seams, filled with the real operating system.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures::future::BoxFuture;
use klamm_log::disk::{Disk, OsDisk};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::resolver::Resolver;
use super::{Acceptor, Address, Env, Executor, Lane, Network, Seams, Stream, WallClock};

impl Env {
    /// The real world. The calling tokio runtime becomes the data lane.
    pub fn system() -> io::Result<Self> {
        Self::system_on(Arc::new(OsDisk))
    }

    pub(crate) fn system_on(disk: Arc<dyn Disk>) -> io::Result<Self> {
        Ok(Self::new(Seams {
            network: Arc::new(Tcp { resolver: Resolver::system() }),
            disk,
            clock: Arc::new(SystemClock),
            executor: Arc::new(Threads::start()?),
            random: rand::make_rng(),
        }))
    }
}

struct SystemClock;

impl WallClock for SystemClock {
    fn unix_ms(&self) -> i64 {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX)
    }
}

struct Threads {
    data: Handle,
    control: Handle,
    /// Dropping this ends the control thread.
    _control_alive: oneshot::Sender<()>,
}

impl Threads {
    fn start() -> io::Result<Self> {
        let data = Handle::try_current().map_err(io::Error::other)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let control = runtime.handle().clone();
        let (alive, dropped) = oneshot::channel();
        std::thread::Builder::new().name("klamm-control".into()).spawn(move || {
            let _ = runtime.block_on(dropped);
        })?;
        Ok(Self { data, control, _control_alive: alive })
    }
}

impl Executor for Threads {
    fn spawn(&self, lane: Lane, task: BoxFuture<'static, ()>) {
        match lane {
            Lane::Data => self.data.spawn(task),
            Lane::Control => self.control.spawn(task),
        };
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        // Each lane has its own pool, so Raft's syncs never queue behind reads of the logs.
        Handle::try_current().unwrap_or_else(|_| self.data.clone()).spawn_blocking(work);
    }
}

struct Tcp {
    resolver: Resolver,
}

impl Network for Tcp {
    fn listen<'a>(&'a self, on: &'a Address) -> BoxFuture<'a, io::Result<Box<dyn Acceptor>>> {
        Box::pin(async move {
            let listener = if on.host.is_empty() {
                // The IPv6 wildcard takes IPv4 too, but not every machine has IPv6.
                let wildcards: [SocketAddr; 2] = [
                    (Ipv6Addr::UNSPECIFIED, on.port).into(),
                    (Ipv4Addr::UNSPECIFIED, on.port).into(),
                ];
                TcpListener::bind(&wildcards[..]).await?
            } else {
                TcpListener::bind((on.host.as_str(), on.port)).await?
            };
            Ok(Box::new(listener) as Box<dyn Acceptor>)
        })
    }

    fn connect<'a>(&'a self, to: &'a Address) -> BoxFuture<'a, io::Result<Stream>> {
        Box::pin(async move {
            // The old address of a restarted pod answers nothing, so its new one is watched for.
            loop {
                let addresses = self.resolve(to).await?;
                let tried: Vec<_> = addresses.iter().map(SocketAddr::ip).collect();
                tokio::select! {
                    biased;
                    stream = TcpStream::connect(&addresses[..]) => return prepare(stream?),
                    () = self.resolver.until_moved(&to.host, &tried) => {}
                }
            }
        })
    }

    fn resolve<'a>(&'a self, name: &'a Address) -> BoxFuture<'a, io::Result<Vec<SocketAddr>>> {
        Box::pin(async move {
            let found = self.resolver.resolve(&name.host).await?;
            Ok(found.into_iter().map(|ip| SocketAddr::new(ip, name.port)).collect())
        })
    }
}

impl Acceptor for TcpListener {
    fn accept(&self) -> BoxFuture<'_, io::Result<(Stream, SocketAddr)>> {
        Box::pin(async move {
            let (stream, peer) = TcpListener::accept(self).await?;
            Ok((prepare(stream)?, SocketAddr::new(peer.ip().to_canonical(), peer.port())))
        })
    }
}

fn prepare(stream: TcpStream) -> io::Result<Stream> {
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}
