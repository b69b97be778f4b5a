//! The requests that a broker serves.

mod absent;
mod admin;
mod cluster;
mod delete_records;
mod describe_producers;
mod features;
mod fetch;
pub(crate) mod fetch_plan;
mod fetch_session;
mod find_coordinator;
mod first_batch;
mod leaders;
mod log_dirs;
mod offsets;
mod produce;
mod producer_ids;
mod table;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use klamm_client::FrameError;
use klamm_wire::frame::{RequestHeader, encode_response};
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::{ApiKey, DecodeError, EncodeError, ErrorCode, Frame, Request};
use tokio::time::timeout;

pub(crate) use self::fetch_session::{FetchSessionRoom, FetchSessionSlot};
pub(crate) use self::first_batch::FirstBatchGuard;
pub(crate) use self::producer_ids::{ProducerIds, fresh_producer_id};
use self::table::Audience;
use crate::broker::Broker;
use crate::network::ConnectionInfo;

/// A client that comes a moment early is served; one that would wait longer tries another broker.
const STARTUP_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct RequestContext {
    pub version: i16,
    pub client_id: String,
    pub connection: Arc<ConnectionInfo>,
    correlation_id: i32,
}

impl RequestContext {
    /// The name of the listener that the request came in on.
    pub fn listener(&self) -> &str {
        &self.connection.listener.name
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
    #[error("{0}")]
    Frame(FrameError),
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("this broker is still starting")]
    Starting,
    #[error("this broker hears from neither its followers nor the controller")]
    CutOff,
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
                | Self::CutOff
                | Self::Frame(FrameError::Truncated)
        )
    }
}

/// Yields the response, if the request gets one.
pub(crate) type Reply = BoxFuture<'static, Result<Option<Frame>, Hangup>>;

pub(crate) struct Started {
    pub reply: Reply,
    /// The request has had its effect already, so the next one may start before it is answered.
    pub is_pipelined: bool,
}

pub(crate) async fn start(
    broker: &Arc<Broker>,
    connection: &Arc<ConnectionInfo>,
    mut frame: Bytes,
) -> Result<Started, Hangup> {
    let header = RequestHeader::decode(&mut frame).map_err(Hangup::Header)?;
    let (key, version) = (header.api_key, header.api_version);
    let mut context = RequestContext {
        version,
        client_id: header.client_id.unwrap_or_default(),
        connection: connection.clone(),
        correlation_id: header.correlation_id,
    };
    let served =
        table::served_on(connection).find(|it| it.key == key && it.versions.contains(version));
    let Some(api) = served else {
        if key != ApiKey::API_VERSIONS {
            return Err(Hangup::NotServed(key, version));
        }
        // Every client can read version 0, and learns from it which version to try (KIP-511).
        context.version = 0;
        let frame = context.encode::<ApiVersionsRequest>(&cluster::unsupported_api_versions());
        return Ok(Started { reply: Box::pin(async { frame }), is_pipelined: false });
    };
    if api.audience == Audience::Clients {
        // Until then the metadata may be old or empty, and clients would believe it.
        let serving = timeout(STARTUP_GRACE, broker.lifecycle.until_serving()).await;
        serving.map_err(|_| Hangup::Starting)?;
    }
    (api.start)(broker.clone(), context, frame).map_err(|cause| Hangup::Decode(key, cause))
}

/// A time limit as a request gives it, where zero or less means no waiting.
fn millis(ms: i32) -> Duration {
    Duration::from_millis(ms.try_into().unwrap_or(0))
}
