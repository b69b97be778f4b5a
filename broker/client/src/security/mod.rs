//! How a client secures a connection, and proves who it is.

pub mod jaas;
mod login;
pub mod settings;

use klamm_wire::sasl::{Mechanism, Secret};

use crate::tls::Tls;
use crate::{Connection, ConnectionError, Stream};

/// The default is plaintext, with no login.
#[derive(Clone, Debug, Default)]
pub struct Security {
    pub tls: Option<Tls>,
    pub login: Option<Login>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub mechanism: Mechanism,
    pub user: String,
    pub password: Secret,
}

impl Security {
    /// Makes every handshake on a new stream to `host`. Timeouts are the caller's.
    pub async fn open(
        &self,
        stream: impl Stream + 'static,
        host: &str,
        client_id: &str,
    ) -> Result<Connection, ConnectionError> {
        let mut connection = match &self.tls {
            Some(tls) => Connection::handshake(tls.connect(stream, host).await?, client_id).await?,
            None => Connection::handshake(stream, client_id).await?,
        };
        if let Some(login) = &self.login {
            login.perform(&mut connection).await?;
        }
        Ok(connection)
    }
}

/// One of Kafka's four security protocols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protocol {
    pub has_tls: bool,
    pub has_sasl: bool,
}

impl Protocol {
    pub const NAMES: &str = "PLAINTEXT, SSL, SASL_PLAINTEXT and SASL_SSL";

    pub fn named(name: &str) -> Option<Self> {
        let (has_tls, has_sasl) = match name.trim().to_uppercase().as_str() {
            "PLAINTEXT" => (false, false),
            "SSL" => (true, false),
            "SASL_PLAINTEXT" => (false, true),
            "SASL_SSL" => (true, true),
            _ => return None,
        };
        Some(Self { has_tls, has_sasl })
    }
}
