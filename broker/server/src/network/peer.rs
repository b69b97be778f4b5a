//! A connection to another broker that is made when needed.

use std::io;
use std::time::Duration;

use klamm_client::Connection;
use klamm_wire::Request;
use tokio::time::timeout;

use crate::env::{Address, Env};

const CLIENT_ID: &str = "klamm-broker";
/// A host that is gone answers nothing, and its name may already point elsewhere.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub(crate) enum PeerError {
    #[error("cannot connect to {0}: {1}")]
    Connect(Address, io::Error),
    #[error("{0} did not answer in time")]
    Timeout(Address),
    #[error("a request to {0} failed: {1}")]
    Call(Address, klamm_client::ConnectionError),
}

pub(crate) struct Peer {
    env: Env,
    idle: Option<(Address, Connection)>,
}

impl Peer {
    pub fn new(env: &Env) -> Self {
        Self { env: env.clone(), idle: None }
    }

    pub async fn call<R: Request>(
        &mut self,
        to: &Address,
        request: &R,
        limit: Duration,
    ) -> Result<R::Response, PeerError> {
        // The connection goes back only after a whole exchange, so this may be dropped anywhere.
        let idle = self.idle.take().filter(|(address, _)| address == to);
        let exchange = async {
            let mut connection = match idle {
                Some((_, connection)) => connection,
                None => connect(&self.env, to).await?,
            };
            let response = connection.call(request).await;
            Ok((response.map_err(|cause| PeerError::Call(to.clone(), cause))?, connection))
        };
        let (response, connection) =
            timeout(limit, exchange).await.map_err(|_| PeerError::Timeout(to.clone()))??;
        self.idle = Some((to.clone(), connection));
        Ok(response)
    }
}

async fn connect(env: &Env, to: &Address) -> Result<Connection, PeerError> {
    let stream = timeout(CONNECT_TIMEOUT, env.network().connect(to)).await;
    let stream = stream.map_err(|_| PeerError::Timeout(to.clone()))?;
    let stream = stream.map_err(|cause| PeerError::Connect(to.clone(), cause))?;
    let connection = Connection::handshake(stream, CLIENT_ID).await;
    connection.map_err(|cause| PeerError::Call(to.clone(), cause))
}
