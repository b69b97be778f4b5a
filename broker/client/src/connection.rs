//! One connection to one broker.

use std::collections::BTreeMap;
use std::{fmt, io};

use klamm_wire::frame::{decode_response, encode_request};
use klamm_wire::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::{
    ApiKey, DecodeError, EncodeError, ErrorCode, Frame, Message, Request, VersionRange,
};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use crate::{FrameError, read_frame};

/// A broker's default limit on requests, with room for what a response puts around one batch.
pub const DEFAULT_MAX_RESPONSE_BYTES: usize = 128 * 1024 * 1024;

/// Far more than any list of versions, and far less than the first bytes of another protocol mean.
const MAX_HANDSHAKE_BYTES: usize = 1024 * 1024;

const READ_AHEAD_BYTES: usize = 2048;

/// What a connection runs over.
pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for S {}

#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error("{0}")]
    Io(io::Error),
    #[error("the peer closed the connection")]
    Closed,
    #[error("{0}")]
    Frame(FrameError),
    #[error("cannot encode the request: {0}")]
    Encode(EncodeError),
    #[error("cannot decode the response: {0}")]
    Decode(DecodeError),
    #[error("the response is for request {received}, not for request {expected}")]
    Correlation { expected: i32, received: i32 },
    #[error("the peer refused the handshake with {0}")]
    Handshake(ErrorCode),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("the login failed: {0}")]
    Login(String),
    #[error("the peer does not serve {api} in versions {wanted}")]
    Unsupported { api: ApiKey, wanted: VersionRange },
    #[error("an earlier call on this connection did not finish")]
    Poisoned,
}

impl ConnectionError {
    /// Whether a new connection to the same peer may do better.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Io(_) | Self::Closed | Self::Poisoned)
    }
}

impl From<io::Error> for ConnectionError {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(refusal) => Self::Tls(crate::tls::explain(refusal)),
            None => Self::Io(error),
        }
    }
}

impl From<FrameError> for ConnectionError {
    fn from(error: FrameError) -> Self {
        match error {
            FrameError::Io(error) => error.into(),
            FrameError::Truncated => Self::Closed,
            other @ FrameError::BadSize { .. } => Self::Frame(other),
        }
    }
}

/// Carries one request at a time.
///
/// It has no timers, tasks or randomness, so it runs under simulation; timeouts are the caller's.
/// A call that fails on the stream, or is dropped half-way, poisons the connection: every later
/// call fails, and none can be given another's response.
pub struct Connection {
    /// Buffered, so that a small response takes one read.
    stream: BufReader<Box<dyn Stream>>,
    client_id: String,
    versions: BTreeMap<ApiKey, VersionRange>,
    correlation_id: i32,
    max_response_bytes: usize,
    /// Set for as long as an exchange is unfinished.
    poisoned: bool,
}

impl Connection {
    /// Asks the peer which versions it serves.
    pub async fn handshake(
        stream: impl Stream + 'static,
        client_id: &str,
    ) -> Result<Self, ConnectionError> {
        let mut connection = Self {
            stream: BufReader::with_capacity(READ_AHEAD_BYTES, Box::new(stream)),
            client_id: client_id.to_owned(),
            versions: BTreeMap::new(),
            correlation_id: 0,
            max_response_bytes: MAX_HANDSHAKE_BYTES,
            poisoned: false,
        };
        let request = ApiVersionsRequest {
            client_software_name: "klamm".to_owned(),
            client_software_version: env!("CARGO_PKG_VERSION").to_owned(),
        };
        let mut response = connection.call_at(&request, ApiVersionsRequest::VERSIONS.max).await?;
        if response.error_code == ErrorCode::UNSUPPORTED_VERSION {
            // The refusal says which versions would do, unless the peer predates KIP-511.
            connection.learn(&response);
            let version = connection.version::<ApiVersionsRequest>().unwrap_or(0);
            response = connection.call_at(&request, version).await?;
        }
        if !response.error_code.is_ok() {
            return Err(ConnectionError::Handshake(response.error_code));
        }
        connection.learn(&response);
        Ok(connection.with_max_response_bytes(DEFAULT_MAX_RESPONSE_BYTES))
    }

    #[must_use]
    pub fn with_max_response_bytes(self, max_response_bytes: usize) -> Self {
        Self { max_response_bytes, ..self }
    }

    pub fn is_poisoned(&self) -> bool {
        self.poisoned
    }

    /// What the peer advertised.
    pub fn peer_versions(&self) -> &BTreeMap<ApiKey, VersionRange> {
        &self.versions
    }

    /// The version at which [`call`](Self::call) sends an `R`.
    pub fn version<R: Request>(&self) -> Result<i16, ConnectionError> {
        self.shared_version(R::KEY, R::VERSIONS)
    }

    /// The highest of the `wanted` versions that the peer serves.
    pub fn shared_version(
        &self,
        api: ApiKey,
        wanted: VersionRange,
    ) -> Result<i16, ConnectionError> {
        let shared = self.versions.get(&api).and_then(|served| served.highest_shared(wanted));
        shared.ok_or(ConnectionError::Unsupported { api, wanted })
    }

    /// Calls at the highest version that both sides know.
    pub async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response, ConnectionError> {
        let version = self.version::<R>()?;
        self.call_at(request, version).await
    }

    /// Calls at `version`, whether or not the peer advertised it.
    pub async fn call_at<R: Request>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<R::Response, ConnectionError> {
        let frame = self.begin(request, version)?;
        self.write(frame).await?;
        let response = self.read::<R>(version, self.correlation_id).await?;
        self.poisoned = false;
        Ok(response)
    }

    /// As [`call`](Self::call). If `hurry` comes before the response, it sends an `ApiVersions`
    /// behind the request, which makes a Klamm broker answer a follower's fetch at once.
    pub async fn call_hurried<R: Request>(
        &mut self,
        request: &R,
        hurry: impl Future<Output = ()>,
    ) -> Result<R::Response, ConnectionError> {
        let version = self.version::<R>()?;
        let frame = self.begin(request, version)?;
        self.write(frame).await?;
        let first = self.correlation_id;
        let is_hurried = tokio::select! {
            biased;
            begun = self.stream.fill_buf() => begun.map(|_| false)?,
            () = hurry => true,
        };
        if is_hurried {
            let frame = self.encode(&ApiVersionsRequest::default(), 0)?;
            self.write(frame).await?;
        }
        let response = self.read::<R>(version, first).await?;
        if is_hurried {
            self.read::<ApiVersionsRequest>(0, self.correlation_id).await?;
        }
        self.poisoned = false;
        Ok(response)
    }

    async fn read<R: Request>(
        &mut self,
        version: i16,
        expected: i32,
    ) -> Result<R::Response, ConnectionError> {
        let frame = read_frame(&mut self.stream, self.max_response_bytes).await?;
        let frame = frame.ok_or(ConnectionError::Closed)?;
        // Checked before the body, which would be of the wrong type and fail for a lesser reason.
        if let Some(received) = frame.first_chunk().copied().map(i32::from_be_bytes)
            && received != expected
        {
            return Err(ConnectionError::Correlation { expected, received });
        }
        let (_, response) =
            decode_response::<R>(frame, version).map_err(ConnectionError::Decode)?;
        Ok(response)
    }

    /// Sends a request that gets no response: a produce with `acks=0`.
    pub async fn send_at<R: Request>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<(), ConnectionError> {
        let frame = self.begin(request, version)?;
        self.write(frame).await?;
        self.poisoned = false;
        Ok(())
    }

    fn begin<R: Request>(&mut self, request: &R, version: i16) -> Result<Frame, ConnectionError> {
        if self.poisoned {
            return Err(ConnectionError::Poisoned);
        }
        self.encode(request, version).inspect(|_| self.poisoned = true)
    }

    fn encode<R: Request>(&mut self, request: &R, version: i16) -> Result<Frame, ConnectionError> {
        self.correlation_id = self.correlation_id.checked_add(1).unwrap_or(0);
        encode_request(request, version, self.correlation_id, Some(&self.client_id))
            .map_err(ConnectionError::Encode)
    }

    async fn write(&mut self, mut frame: Frame) -> Result<(), ConnectionError> {
        self.stream.write_all_buf(&mut frame).await?;
        Ok(self.stream.flush().await?)
    }

    fn learn(&mut self, response: &ApiVersionsResponse) {
        let ranges = response
            .api_keys
            .iter()
            .map(|api| (api.api_key, VersionRange { min: api.min_version, max: api.max_version }));
        self.versions = ranges.collect();
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("client_id", &self.client_id)
            .field("poisoned", &self.poisoned)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use klamm_wire::frame::{RequestHeader, encode_response};
    use klamm_wire::messages::api_versions::ApiVersion;
    use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
    use klamm_wire::messages::metadata::MetadataRequest;
    use tokio::io::DuplexStream;

    use super::*;

    /// Queues a response ahead of its request, so that one task can play both sides.
    async fn answer<R: Request>(
        peer: &mut DuplexStream,
        response: &R::Response,
        version: i16,
        id: i32,
    ) {
        peer.write_all_buf(&mut encode_response::<R>(response, version, id).unwrap())
            .await
            .unwrap();
    }

    async fn received(peer: &mut DuplexStream) -> (ApiKey, i16) {
        let mut frame = read_frame(peer, 1024).await.unwrap().unwrap();
        let header = RequestHeader::decode(&mut frame).unwrap();
        (header.api_key, header.api_version)
    }

    fn serving(api_key: ApiKey, max_version: i16, error_code: ErrorCode) -> ApiVersionsResponse {
        let api_keys = vec![ApiVersion { api_key, min_version: 0, max_version }];
        ApiVersionsResponse { error_code, api_keys, ..Default::default() }
    }

    /// A connection to a peer that serves Heartbeat up to version 2.
    async fn connected() -> (Connection, DuplexStream) {
        let (stream, mut peer) = tokio::io::duplex(4096);
        let versions = serving(ApiKey::HEARTBEAT, 2, ErrorCode::NONE);
        answer::<ApiVersionsRequest>(&mut peer, &versions, 4, 1).await;
        let connection = Connection::handshake(stream, "test").await.unwrap();
        received(&mut peer).await;
        (connection, peer)
    }

    #[tokio::test]
    async fn a_call_uses_the_highest_shared_version_and_an_unserved_one_does_no_harm() {
        let (mut connection, mut peer) = connected().await;
        let refused = connection.call(&MetadataRequest::default()).await;
        assert!(matches!(refused, Err(ConnectionError::Unsupported { api: ApiKey::METADATA, .. })));

        let response = HeartbeatResponse { throttle_time_ms: 5, ..Default::default() };
        answer::<HeartbeatRequest>(&mut peer, &response, 2, 2).await;
        assert_eq!(connection.call(&HeartbeatRequest::default()).await.unwrap(), response);
        assert_eq!(received(&mut peer).await, (ApiKey::HEARTBEAT, 2));
    }

    #[tokio::test]
    async fn the_handshake_falls_back_to_the_version_that_the_peer_names() {
        let names_two = serving(ApiKey::API_VERSIONS, 2, ErrorCode::UNSUPPORTED_VERSION);
        let names_none = ApiVersionsResponse { api_keys: Vec::new(), ..names_two.clone() };
        for (refusal, version) in [(names_two, 2), (names_none, 0)] {
            let (stream, mut peer) = tokio::io::duplex(4096);
            answer::<ApiVersionsRequest>(&mut peer, &refusal, 0, 1).await;
            let versions = serving(ApiKey::HEARTBEAT, 1, ErrorCode::NONE);
            answer::<ApiVersionsRequest>(&mut peer, &versions, version, 2).await;

            let connection = Connection::handshake(stream, "test").await.unwrap();
            assert_eq!(connection.version::<HeartbeatRequest>().unwrap(), 1);
            assert_eq!(received(&mut peer).await, (ApiKey::API_VERSIONS, 4));
            assert_eq!(received(&mut peer).await, (ApiKey::API_VERSIONS, version));
        }
    }

    #[tokio::test]
    async fn a_peer_that_speaks_another_protocol_is_recognised() {
        let (stream, mut peer) = tokio::io::duplex(4096);
        peer.write_all(b"HTTP/1.1 400 Bad Request\r\n").await.unwrap();
        let error = Connection::handshake(stream, "test").await.unwrap_err();
        assert!(error.to_string().contains("plaintext Kafka") && !error.is_transient(), "{error}");
    }

    #[tokio::test]
    async fn a_response_to_another_request_is_refused() {
        let (mut connection, mut peer) = connected().await;
        answer::<HeartbeatRequest>(&mut peer, &HeartbeatResponse::default(), 2, 9).await;
        let outcome = connection.call(&HeartbeatRequest::default()).await;
        assert!(matches!(outcome, Err(ConnectionError::Correlation { expected: 2, received: 9 })));
        assert!(connection.is_poisoned());
    }

    #[tokio::test]
    async fn a_hurried_call_sends_a_request_behind_it_and_leaves_the_connection_usable() {
        let (mut connection, mut peer) = connected().await;
        let response = HeartbeatResponse { throttle_time_ms: 5, ..Default::default() };
        let request = HeartbeatRequest::default();
        let broker = async {
            assert_eq!(received(&mut peer).await.0, ApiKey::HEARTBEAT);
            assert_eq!(received(&mut peer).await.0, ApiKey::API_VERSIONS);
            answer::<HeartbeatRequest>(&mut peer, &response, 2, 2).await;
            answer::<ApiVersionsRequest>(&mut peer, &Default::default(), 0, 3).await;
            answer::<HeartbeatRequest>(&mut peer, &response, 2, 4).await;
        };
        let (hurried, ()) = tokio::join!(connection.call_hurried(&request, async {}), broker);
        assert_eq!(hurried.unwrap(), response);
        assert_eq!(connection.call(&request).await.unwrap(), response);
    }

    #[tokio::test]
    async fn a_response_over_the_limit_is_refused() {
        let (connection, mut peer) = connected().await;
        answer::<HeartbeatRequest>(&mut peer, &HeartbeatResponse::default(), 2, 2).await;
        let outcome =
            connection.with_max_response_bytes(9).call(&HeartbeatRequest::default()).await;
        assert!(matches!(outcome, Err(ConnectionError::Frame(FrameError::BadSize { .. }))));
    }

    #[tokio::test]
    async fn a_call_dropped_half_way_poisons_the_connection() {
        let (mut connection, mut peer) = connected().await;
        let request = HeartbeatRequest::default();
        assert!(connection.call(&request).now_or_never().is_none());
        answer::<HeartbeatRequest>(&mut peer, &HeartbeatResponse::default(), 2, 2).await;
        assert!(matches!(connection.call(&request).await, Err(ConnectionError::Poisoned)));
    }
}
