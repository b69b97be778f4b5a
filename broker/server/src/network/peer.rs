//! A connection to another broker that is made when needed.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use klamm_client::tls::Tls;
use klamm_client::{Connection, Security};
use klamm_wire::Request;
use tokio::time::timeout;
use tracing::warn;

use super::Complaints;
use crate::config::{Config, Route};
use crate::env::{Address, Env};
use crate::error::Error;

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

/// How to connect to the two listeners that nodes use.
pub(crate) struct Dialers {
    pub brokers: Dialer,
    pub controllers: Dialer,
}

/// How to connect to one of them. Clones share it.
#[derive(Clone)]
pub(crate) struct Dialer(Arc<(Env, Security, Complaints)>);

impl Dialers {
    pub fn new(env: &Env, config: &Config) -> Result<Self, Error> {
        let dialer = |Route { tls, login }: Route, listener: &str| {
            let tls = tls.map(Tls::new).transpose();
            let tls = tls.map_err(|cause| Error::Tls { listener: listener.to_owned(), cause })?;
            Ok::<_, Error>(Dialer(Arc::new((
                env.clone(),
                Security { tls, login },
                Complaints::new(2),
            ))))
        };
        Ok(Self {
            brokers: dialer(config.security.to_brokers.clone(), &config.inter_broker_listener)?,
            controllers: dialer(config.security.to_controllers.clone(), "of the controllers")?,
        })
    }
}

impl Dialer {
    #[cfg(test)]
    pub(super) fn plain(env: Env) -> Self {
        Self(Arc::new((env, Security::default(), Complaints::new(2))))
    }

    pub(super) fn env(&self) -> &Env {
        &self.0.0
    }

    pub fn peer(&self) -> Peer {
        Peer { dialer: self.clone(), idle: None }
    }

    /// A certificate has to be for `host`, which `to` may be an address of.
    async fn connect(&self, to: &Address, host: &str) -> Result<Connection, PeerError> {
        let (env, security, complaints) = &*self.0;
        let stream = timeout(CONNECT_TIMEOUT, env.network().connect(to)).await;
        let stream = stream.map_err(|_| PeerError::Timeout(to.clone()))?;
        let stream = stream.map_err(|cause| PeerError::Connect(to.clone(), cause))?;
        Box::pin(security.open(stream, host, CLIENT_ID)).await.map_err(|cause| {
            // Callers take a peer that cannot be reached for routine, and this will not pass.
            if !cause.is_transient() && complaints.has_room() {
                warn!("cannot connect to the node at {to}: {cause}");
            }
            PeerError::Call(to.clone(), cause)
        })
    }
}

pub(crate) struct Peer {
    dialer: Dialer,
    idle: Option<(Address, Connection)>,
}

impl Peer {
    pub(super) fn connected_to(&self) -> Option<&Address> {
        self.idle.as_ref().map(|(address, _)| address)
    }

    pub async fn call<R: Request>(
        &mut self,
        to: &Address,
        request: &R,
        limit: Duration,
    ) -> Result<R::Response, PeerError> {
        self.call_as(to, &to.host, request, limit).await
    }

    /// For an address that was looked up under the name `host`.
    pub async fn call_as<R: Request>(
        &mut self,
        to: &Address,
        host: &str,
        request: &R,
        limit: Duration,
    ) -> Result<R::Response, PeerError> {
        self.exchange(to, host, request, limit, std::future::pending()).await
    }

    /// See [`Connection::call_hurried`].
    pub async fn call_hurried<R: Request>(
        &mut self,
        to: &Address,
        request: &R,
        limit: Duration,
        hurry: impl Future<Output = ()>,
    ) -> Result<R::Response, PeerError> {
        self.exchange(to, &to.host, request, limit, hurry).await
    }

    async fn exchange<R: Request>(
        &mut self,
        to: &Address,
        host: &str,
        request: &R,
        limit: Duration,
        hurry: impl Future<Output = ()>,
    ) -> Result<R::Response, PeerError> {
        // The connection goes back only after a whole exchange, so this may be dropped anywhere.
        let idle = self.idle.take().filter(|(address, _)| address == to);
        let exchange = async {
            let mut connection = match idle {
                Some((_, connection)) => connection,
                None => self.dialer.connect(to, host).await?,
            };
            let response = connection.call_hurried(request, hurry).await;
            Ok((response.map_err(|cause| PeerError::Call(to.clone(), cause))?, connection))
        };
        let (response, connection) =
            timeout(limit, exchange).await.map_err(|_| PeerError::Timeout(to.clone()))??;
        self.idle = Some((to.clone(), connection));
        Ok(response)
    }
}
