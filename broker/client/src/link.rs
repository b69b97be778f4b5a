//! A connection to one broker that opens when it is needed and times out.

use std::io;
use std::sync::Arc;

use klamm_wire::{ApiKey, Request, VersionRange};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{Instant, timeout_at};

use crate::error::Answer;
use crate::retry::after;
use crate::{Address, ClientConfig, Connection, ConnectionError, Error, Result};

pub(crate) struct Link {
    config: Arc<ClientConfig>,
    address: Address,
    connection: Option<Connection>,
}

impl Link {
    pub fn new(config: Arc<ClientConfig>, address: Address) -> Self {
        Self { config, address, connection: None }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn is_open(&self) -> bool {
        self.connection.is_some()
    }

    /// Makes one attempt. After a failure the next call connects afresh.
    pub async fn call<R: Request + Sync>(
        &mut self,
        request: &R,
        deadline: Instant,
    ) -> Result<Answer<R::Response>> {
        let (mut connection, version) = self.take_connection::<R>(deadline).await?;
        let body =
            finish(&self.address, R::KEY, deadline, connection.call_at(request, version)).await?;
        self.connection = Some(connection);
        Ok(Answer { from: self.address.clone(), body })
    }

    /// Sends a request that gets no response.
    pub async fn send<R: Request + Sync>(&mut self, request: &R, deadline: Instant) -> Result<()> {
        let (mut connection, version) = self.take_connection::<R>(deadline).await?;
        finish(&self.address, R::KEY, deadline, connection.send_at(request, version)).await?;
        self.connection = Some(connection);
        Ok(())
    }

    async fn take_connection<R: Request>(
        &mut self,
        deadline: Instant,
    ) -> Result<(Connection, i16)> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.open(deadline).await?,
        };
        let version =
            connection.shared_version(R::KEY, spoken_versions::<R>()).map_err(|cause| {
                Error::Connection { address: self.address.clone(), api: R::KEY, cause }
            })?;
        Ok((connection, version))
    }

    async fn open(&mut self, deadline: Instant) -> Result<Connection> {
        let timeout = self.config.connect_timeout;
        let step = || deadline.min(after(timeout));
        let stream = connect(&self.address, step)
            .await
            .map_err(|cause| Error::Connect { address: self.address.clone(), cause })?;
        let handshake =
            self.config.security.open(stream, &self.address.host, &self.config.client_id);
        finish(&self.address, ApiKey::API_VERSIONS, step(), handshake).await
    }
}

async fn finish<T>(
    address: &Address,
    api: ApiKey,
    deadline: Instant,
    exchange: impl Future<Output = Result<T, ConnectionError>>,
) -> Result<T> {
    match timeout_at(deadline, exchange).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(cause)) => Err(Error::Connection { address: address.clone(), api, cause }),
        Err(_) => Err(Error::NoAnswer { address: address.clone(), api }),
    }
}

/// Tries each address that the name has now.
async fn connect(address: &Address, step_deadline: impl Fn() -> Instant) -> io::Result<TcpStream> {
    let lookup = lookup_host((address.host.as_str(), address.port));
    let mut failure = io::Error::new(io::ErrorKind::NotFound, "the name has no address");
    for socket in timeout_at(step_deadline(), lookup).await?? {
        match timeout_at(step_deadline(), TcpStream::connect(socket)).await {
            Ok(Ok(stream)) => return stream.set_nodelay(true).map(|()| stream),
            Ok(Err(error)) => failure = error,
            Err(elapsed) => failure = elapsed.into(),
        }
    }
    Err(failure)
}

/// The versions whose fields the clients fill in and read. Apache Kafka has served them since 3.1.
fn spoken_versions<R: Request>() -> VersionRange {
    let VersionRange { min, max } = R::VERSIONS;
    let (min, max) = match R::KEY {
        // Topics are named by id.
        ApiKey::METADATA => (12, max),
        ApiKey::FETCH => (13, max),
        ApiKey::DELETE_TOPICS => (6, max),
        // Keys and members come in lists.
        ApiKey::FIND_COORDINATOR => (4, max),
        ApiKey::LEAVE_GROUP => (3, max),
        // Committed offsets go by topic name, which version 10 drops.
        ApiKey::OFFSET_FETCH => (8, 9),
        ApiKey::OFFSET_COMMIT => (7, 9),
        _ => (min, max),
    };
    VersionRange { min, max }
}
