//! The client's side of a SASL exchange.

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_wire::sasl::{Mechanism, SaslError, plain, scram};

use super::Login;
use crate::{Connection, ConnectionError};

impl Login {
    pub(super) async fn perform(&self, connection: &mut Connection) -> Result<(), ConnectionError> {
        self.choose_mechanism(connection).await?;
        let Mechanism::Scram(hash) = self.mechanism else {
            return exchange(connection, plain::token(&self.user, &self.password)).await.map(drop);
        };
        let failed = |error: SaslError| ConnectionError::Login(error.to_string());
        let (client, first) = scram::Client::start(hash, &self.user, scram::nonce(rand::random()));
        let challenge = exchange(connection, first).await?;
        let (expected, proof) = client.prove(&self.password, &challenge).map_err(failed)?;
        expected.check(&exchange(connection, proof).await?).map_err(failed)
    }

    async fn choose_mechanism(&self, connection: &mut Connection) -> Result<(), ConnectionError> {
        const NO_SASL: &str = "this listener takes no SASL; check security.protocol";
        if connection.version::<SaslHandshakeRequest>().is_err() {
            return Err(ConnectionError::Login(NO_SASL.to_owned()));
        }
        let request = SaslHandshakeRequest { mechanism: self.mechanism.name().to_owned() };
        let response = connection.call(&request).await?;
        Err(ConnectionError::Login(match response.error_code {
            ErrorCode::NONE => return Ok(()),
            _ if response.mechanisms.is_empty() => NO_SASL.to_owned(),
            _ => format!(
                "this listener takes {}, not {}",
                response.mechanisms.join(", "),
                self.mechanism
            ),
        }))
    }
}

async fn exchange(connection: &mut Connection, token: String) -> Result<Bytes, ConnectionError> {
    let response = connection.call(&SaslAuthenticateRequest { auth_bytes: token.into() }).await?;
    if response.error_code.is_ok() {
        return Ok(response.auth_bytes);
    }
    let message = response.error_message.filter(|it| !it.is_empty());
    Err(ConnectionError::Login(message.unwrap_or_else(|| response.error_code.to_string())))
}
