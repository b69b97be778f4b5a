//! `InitProducerId`, served from blocks of ids that the controller hands out.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::messages::AllocateProducerIdsRequest;
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_wire::{ErrorCode, ProducerId};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::RequestContext;
use crate::broker::Broker;

const ALLOCATION_TIMEOUT: Duration = Duration::from_secs(5);

/// What is left of this broker's block.
#[derive(Default)]
pub(crate) struct ProducerIds(Mutex<Range<i64>>);

pub(super) async fn init(
    broker: &Arc<Broker>,
    _: &RequestContext,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let id = match request.transactional_id.as_deref() {
        None => {
            let id = timeout(ALLOCATION_TIMEOUT, next_id(broker)).await;
            id.ok().flatten().ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
        }
        Some("") => Err(ErrorCode::INVALID_REQUEST),
        // Transactions are not served, and clients do not retry this error.
        Some(_) => Err(ErrorCode::UNSUPPORTED_VERSION),
    };
    match id {
        Ok(producer_id) => InitProducerIdResponse { producer_id, ..Default::default() },
        Err(error_code) => {
            InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() }
        }
    }
}

async fn next_id(broker: &Broker) -> Option<ProducerId> {
    let mut block = broker.producer_ids.0.lock().await;
    if block.is_empty() {
        let request = AllocateProducerIdsRequest {
            node: broker.config.node_id,
            epoch: broker.lifecycle.epoch(),
        };
        let granted =
            broker.controller.call(&request).await.ok().filter(|it| it.error_code.is_ok())?;
        *block = granted.first.0..granted.first.0.saturating_add(granted.count.into());
    }
    block.next().map(ProducerId)
}
