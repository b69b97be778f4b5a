//! The network, with the promises of TCP: bytes arrive in order, or the connection breaks.
//!
//! `turmoil`'s own loses segments for good in a partition, and cannot tell a dead process from a
//! dead machine.

mod fabric;
mod socket;
#[cfg(test)]
mod tests;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::NodeId;
use parking_lot::Mutex;

pub use self::fabric::Fabric;
pub use self::socket::Sockets;

pub type Net = Arc<Mutex<Fabric>>;

pub const CLIENT_PORT: u16 = 9092;
pub const CONTROLLER_PORT: u16 = 9093;

/// A machine, by the last byte of its address. A broker's is its node id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host(pub u8);

impl Host {
    /// Where the workload runs. Faults may part them from the brokers.
    pub const CLIENTS: [Host; 2] = [Host(101), Host(102)];
    /// Where the faults are aimed and the audits made from. It reaches every broker.
    pub const OBSERVER: Host = Host(200);

    pub fn of(node: NodeId) -> Self {
        Self(node.0.try_into().expect("node ids are small"))
    }

    pub fn ip(self) -> Ipv4Addr {
        Ipv4Addr::new(10, 0, 0, self.0)
    }
}

/// Which connections an [`Obstacle`] touches, as a firewall would tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    All,
    /// To and from a controller listener.
    Control,
    Data,
}

impl Traffic {
    fn includes(self, port: u16) -> bool {
        self == Self::All || (self == Self::Control) == (port == CONTROLLER_PORT)
    }
}

/// Holds up what any of `from` sends to any of `to`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub from: Vec<Host>,
    pub to: Vec<Host>,
    pub traffic: Traffic,
    /// `None` holds it until the obstacle is removed.
    pub delay: Option<Duration>,
}

impl Obstacle {
    fn touches(&self, from: Host, to: Host, port: u16) -> bool {
        from != to
            && self.traffic.includes(port)
            && self.from.contains(&from)
            && self.to.contains(&to)
    }
}
