//! The settings that every client shares.

use std::time::Duration;

use crate::{Address, AddressError, Security};

/// Where a cluster is, and how long to wait for it.
#[derive(Clone, Debug)]
pub struct ClientConfig {
    pub bootstrap: Vec<Address>,
    pub client_id: String,
    pub security: Security,
    /// How long one call may take, with all its retries.
    pub deadline: Duration,
    /// How long one broker may take over one request before it is given up on.
    pub request_timeout: Duration,
    /// How long a lookup, a connect or a handshake may take.
    pub connect_timeout: Duration,
}

impl ClientConfig {
    /// Default settings for the cluster at `bootstrap`, a comma-separated list of `HOST:PORT`.
    pub fn new(bootstrap: &str) -> Result<Self, AddressError> {
        Ok(Self {
            bootstrap: Address::parse_list(bootstrap)?,
            client_id: "klamm".to_owned(),
            security: Security::default(),
            deadline: Duration::from_secs(30),
            request_timeout: Duration::from_secs(10),
            connect_timeout: Duration::from_secs(3),
        })
    }

    #[must_use]
    pub fn with_client_id(self, client_id: impl Into<String>) -> Self {
        Self { client_id: client_id.into(), ..self }
    }

    #[must_use]
    pub fn with_security(self, security: Security) -> Self {
        Self { security, ..self }
    }

    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }
}

/// A duration as the protocol carries it.
pub(crate) fn wire_millis(duration: Duration) -> i32 {
    i32::try_from(duration.as_millis()).unwrap_or(i32::MAX)
}
