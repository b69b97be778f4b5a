//! Broker addresses.

use std::fmt;
use std::str::FromStr;

/// A host and a port. The host is kept as a name and resolved on every connect, since the
/// addresses of pods change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an address: {reason}")]
pub struct AddressError {
    text: String,
    reason: &'static str,
}

impl Address {
    /// Parses a comma-separated list, which must name at least one address.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, AddressError> {
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let addresses = entries.map(str::parse).collect::<Result<Vec<_>, _>>()?;
        if addresses.is_empty() {
            return Err(AddressError { text: text.to_owned(), reason: "write HOST:PORT" });
        }
        Ok(addresses)
    }

    /// An address as a broker reported it, unless it is a placeholder for "none".
    pub(crate) fn reported(host: &str, port: i32) -> Option<Self> {
        let port = u16::try_from(port).ok()?;
        (!host.is_empty()).then(|| Self { host: host.to_owned(), port })
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let invalid = |reason| AddressError { text: text.to_owned(), reason };
        // As in Kafka's clients, a listener's name says nothing of the protocol.
        let bare = text.split_once("://").map_or(text, |(_listener, rest)| rest);
        let (host, port) = bare.rsplit_once(':').ok_or_else(|| invalid("write HOST:PORT"))?;
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(host) => host,
            None if host.contains(':') => return Err(invalid("write IPv6 as [HOST]:PORT")),
            None => host,
        };
        if host.is_empty() || host.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(invalid("the host is empty or holds white space"));
        }
        let port = port.parse().ok().filter(|port| *port != 0);
        let port = port.ok_or_else(|| invalid("the port must be a number from 1 to 65535"))?;
        Ok(Self { host: host.to_owned(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_take_names_ipv6_and_listener_prefixes() {
        let list = Address::parse_list("a:1, [::1]:2,SASL_SSL://b.c:3,").unwrap();
        let printed: Vec<_> = list.iter().map(Address::to_string).collect();
        assert_eq!(printed, ["a:1", "[::1]:2", "b.c:3"]);
        assert_eq!(list[1].host, "::1");
    }

    #[test]
    fn a_bad_address_is_refused_with_the_reason() {
        for (text, reason) in [
            (" , ", "HOST:PORT"),
            ("kafka", "HOST:PORT"),
            (":9092", "host is empty"),
            ("a b:9092", "white space"),
            ("::1:9092", "IPv6"),
            ("a:0", "port must be"),
            ("a:65536", "port must be"),
        ] {
            let error = Address::parse_list(text).unwrap_err().to_string();
            assert!(error.contains(reason), "{text}: {error}");
        }
    }
}
