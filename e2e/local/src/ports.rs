//! Loopback ports that stay free while their broker is down.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io, process};

use tokio::net::TcpSocket;

const LOWEST: u16 = 10_000;

/// A TCP port that neither another test nor an outgoing connection will take.
#[derive(Debug)]
pub(crate) struct Port {
    pub address: SocketAddr,
    /// The UDP port of the same number is the lock: every process sees it, and it cannot go stale.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        static TRIED: AtomicUsize = AtomicUsize::new(0);
        let (first, last) = ephemeral_range();
        let ports: Vec<u16> =
            (LOWEST..=u16::MAX).filter(|port| !(first..=last).contains(port)).collect();
        // Moving on, from a start of our own, keeps a finished test's clients off a new cluster.
        let start = process::id() as usize * 512;
        let next = || ports[(start + TRIED.fetch_add(1, Ordering::Relaxed)) % ports.len()];
        (0..ports.len())
            .find_map(|_| Self::claim(next()).ok())
            .expect("a free port outside net.ipv4.ip_local_port_range")
    }

    fn claim(port: u16) -> io::Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let lock = UdpSocket::bind(address)?;
        // The probe must not listen: a child between fork and exec would keep it open.
        let probe = TcpSocket::new_v4()?;
        probe.set_reuseaddr(true)?;
        probe.bind(address)?;
        Ok(Self { address, _lock: lock })
    }
}

fn ephemeral_range() -> (u16, u16) {
    let read = || {
        let text = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
        let (first, last) = text.trim().split_once(char::is_whitespace)?;
        Some((first.parse().ok()?, last.trim().parse().ok()?))
    };
    // Linux's default, where a sandbox hides the setting.
    read().unwrap_or((32_768, 60_999))
}
