//! The requests that a broker serves.

mod acls;
mod admin;
mod cluster;
mod delete_records;
mod describe_producers;
mod features;
mod fetch;
pub(crate) mod fetch_plan;
mod fetch_read;
pub(crate) mod fetch_session;
mod find_coordinator;
mod first_batch;
mod guard;
mod leaders;
mod log_dirs;
mod offsets;
mod produce;
mod producer_ids;
mod refusal;
mod table;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use klamm_metadata::access::{Direction, Quota};
use klamm_wire::frame::{RequestHeader, encode_response};
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::{ApiKey, DecodeError, EncodeError, ErrorCode, Frame, Request};
use tokio::time::{sleep, timeout};

pub(crate) use self::fetch_session::{FetchSessionRoom, FetchSessionSlot};
pub(crate) use self::first_batch::FirstBatchGuard;
pub(crate) use self::producer_ids::{ProducerIds, fresh_producer_id};
use self::table::Audience;
use crate::broker::Broker;
use crate::network::ConnectionInfo;
use crate::security::{self, Access, rights};

/// A client that comes a moment early is served; one that would wait longer tries another broker.
const STARTUP_GRACE: Duration = Duration::from_secs(1);
const QUOTA_RECHECK: Duration = Duration::from_secs(1);

pub(crate) struct RequestContext {
    pub version: i16,
    pub client_id: String,
    pub connection: Arc<ConnectionInfo>,
    pub access: Access,
    correlation_id: i32,
    /// It has waited for its quota for as long as it can, in vain.
    is_over_quota: bool,
}

impl RequestContext {
    /// The name of the listener that the request came in on.
    pub fn listener(&self) -> &str {
        &self.connection.door.listener.name
    }

    fn quota(&self, broker: &Broker, direction: Direction) -> Option<Quota> {
        broker.image().quotas().find(self.access.principal.name(), &self.client_id, direction)
    }

    /// Holds a client back until it is within its quota, whether or not it heeds the responses.
    async fn until_within_quota(&self, broker: &Broker, direction: Direction) {
        // It looks again now and then, since the quota may be raised.
        while let wait @ 1.. = self.charge(broker, direction, 0) {
            sleep(millis(wait).min(QUOTA_RECHECK)).await;
        }
    }

    /// Returns the response's `throttle_time_ms`.
    fn charge(&self, broker: &Broker, direction: Direction, bytes: usize) -> i32 {
        let Some(quota) = self.quota(broker, direction) else { return 0 };
        let wait = broker.quota_usage.charge(&quota, direction, bytes, broker.env.now());
        wait.as_millis().try_into().unwrap_or(i32::MAX)
    }

    fn encode<R: Request>(&self, response: &R::Response) -> Result<Option<Frame>, Hangup> {
        let frame = encode_response::<R>(response, self.version, self.correlation_id);
        frame.map(Some).map_err(|cause| Hangup::Encode(R::KEY, cause))
    }
}

/// Why a connection is closed. The protocol has no other way to say these things.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Hangup {
    #[error("{0}")]
    Io(io::Error),
    #[error("it closed in the middle of a frame")]
    Truncated,
    #[error(
        "it announced a frame of {announced} bytes, outside 0 to {max_bytes} ({setting}); \
         it may be speaking TLS or another protocol"
    )]
    TooLarge { announced: i32, max_bytes: usize, setting: &'static str },
    #[error("its request was half sent for connections.max.stall.ms")]
    Stalled,
    #[error(
        "it holds memory that others wait for, and does not keep up (queued.max.request.bytes)"
    )]
    HoldsMemory,
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("it did not finish TLS and its login within connections.max.stall.ms")]
    SlowLogin,
    #[error("it sent {0} before it had logged in with SASL")]
    NotLoggedIn(ApiKey),
    #[error("it did not log in again within connections.max.reauth.ms")]
    LoginExpired,
    #[error("it sent {0}, which only nodes may")]
    NotANode(ApiKey),
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("this broker is still starting")]
    Starting,
    #[error("it has had its last answer")]
    Dismissed,
    #[error("its request header is malformed: {0}")]
    Header(DecodeError),
    #[error("version {1} of {0} is not served on this listener")]
    NotServed(ApiKey, i16),
    #[error("its {0} request is malformed: {1}")]
    Decode(ApiKey, DecodeError),
    #[error("the response to its {0} request cannot be encoded: {1}")]
    Encode(ApiKey, EncodeError),
    #[error("a write with acks=0 failed with {0}")]
    UnacknowledgedWrite(ErrorCode),
}

impl Hangup {
    pub fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::Io(_)
                | Self::Idle
                | Self::Starting
                | Self::Dismissed
                | Self::LoginExpired
                | Self::Truncated
        )
    }
}

/// Yields the response, if the request gets one.
pub(crate) type Reply = BoxFuture<'static, Result<Option<Frame>, Hangup>>;

pub(crate) struct Started {
    pub reply: Reply,
    /// The request has had its effect already, so the next one may start before it is answered.
    pub is_pipelined: bool,
    /// What it keeps until it is answered, apart from its frame, if that is known.
    pub kept_bytes: Option<usize>,
}

impl Started {
    /// For a request that the next one waits for.
    fn in_turn(
        reply: impl Future<Output = Result<Option<Frame>, Hangup>> + Send + 'static,
    ) -> Self {
        Self { reply: Box::pin(reply), is_pipelined: false, kept_bytes: None }
    }
}

pub(crate) async fn start(
    broker: &Arc<Broker>,
    connection: &Arc<ConnectionInfo>,
    mut frame: Bytes,
) -> Result<Started, Hangup> {
    if connection.session.expects_bare_token() {
        let answer = security::bare_token(broker, connection, frame).await?;
        let frame =
            Frame::bare(&answer).map_err(|cause| Hangup::Encode(ApiKey::SASL_AUTHENTICATE, cause));
        return Ok(Started::in_turn(async { frame.map(Some) }));
    }
    let header = RequestHeader::decode(&mut frame).map_err(Hangup::Header)?;
    let (key, version, correlation_id) =
        (header.api_key, header.api_version, header.correlation_id);
    let principal = connection.session.admit(key, broker.env.now())?;
    let served = table::served_on(&connection.door)
        .find(|it| it.key == key && it.versions.contains(version));
    let Some((api, needs)) = served.zip(rights::needs(key)) else {
        if key != ApiKey::API_VERSIONS {
            return Err(Hangup::NotServed(key, version));
        }
        // Every client can read version 0, and learns from it which version to try (KIP-511).
        let frame = encode_response::<ApiVersionsRequest>(
            &cluster::unsupported_api_versions(),
            0,
            correlation_id,
        );
        return Ok(Started::in_turn(async move {
            frame.map(Some).map_err(|cause| Hangup::Encode(key, cause))
        }));
    };
    if api.audience == Audience::Clients {
        until_serving(broker).await?;
    }
    let mut context = RequestContext {
        version,
        client_id: header.client_id.unwrap_or_default(),
        access: Access::new(broker, connection, principal, (key, needs)),
        connection: connection.clone(),
        correlation_id,
        is_over_quota: false,
    };
    if api.audience == Audience::Nodes {
        context.access.check_node().map_err(|_| Hangup::NotANode(key))?;
    }
    if key == ApiKey::PRODUCE {
        let waited = produce::await_quota(broker, &context, &frame).await;
        context.is_over_quota = !waited.map_err(|cause| Hangup::Decode(key, cause))?;
    }
    (api.start)(broker.clone(), context, frame).map_err(|cause| Hangup::Decode(key, cause))
}

/// Until then the metadata may be old or empty, and clients would believe it.
pub(crate) async fn until_serving(broker: &Broker) -> Result<(), Hangup> {
    if broker.lifecycle.is_serving() {
        return Ok(());
    }
    timeout(STARTUP_GRACE, broker.lifecycle.until_serving()).await.map_err(|_| Hangup::Starting)
}

/// A time limit as a request gives it, where zero or less means no waiting.
fn millis(ms: i32) -> Duration {
    Duration::from_millis(ms.try_into().unwrap_or(0))
}
