use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use klamm_metadata::settings::Setting;

use super::ConfigError;

/// The longest name that DNS allows.
const LONGEST_HOST: usize = 253;

/// A host name or an IP address, without brackets, and a port that is not 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// Empty only in an address to listen on, where it means every address.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Parses `host:port`, `[ipv6]:port` or `:port`. The error says what is wrong with it.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let (host, port) = text.rsplit_once(':').ok_or("has no port")?;
        let port = port.parse().ok().filter(|port| *port != 0);
        let port = port.ok_or("needs a port from 1 to 65535 after its last colon")?;
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let host = bracketed.unwrap_or(host);
        let (ip, zone) = host.split_once('%').unwrap_or((host, ""));
        let is_ipv6 = ip.parse::<Ipv6Addr>().is_ok() && is_name(zone);
        if is_ipv6 || (bracketed.is_none() && is_name(host)) {
            Ok(Self { host: host.to_owned(), port })
        } else {
            Err("has neither a host name nor an IP address before its port")
        }
    }

    /// Parses the address of another node.
    pub(super) fn parse_remote(text: &str) -> Result<Self, &'static str> {
        let address = Self::parse(text)?;
        if address.is_wildcard() {
            return Err("needs a host that other nodes can reach");
        }
        Ok(address)
    }

    pub fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// Whether this means every address of a machine, and so is none to connect to.
    pub fn is_wildcard(&self) -> bool {
        self.host.is_empty() || self.ip().is_some_and(|ip| ip.is_unspecified())
    }

    pub(super) fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost") || self.ip().is_some_and(|ip| ip.is_loopback())
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= LONGEST_HOST
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// The error for one item of a setting that holds addresses.
pub(super) fn malformed(setting: &Setting, item: &str, fault: &'static str) -> ConfigError {
    ConfigError::Malformed { setting: setting.name, item: item.to_owned(), fault }
}
