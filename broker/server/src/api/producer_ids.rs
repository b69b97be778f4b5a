//! `InitProducerId`, served from blocks of ids that the controller hands out.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::transactions::{Producer, suit_version};
use klamm_metadata::messages::AllocateProducerIdsRequest;
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_wire::{ErrorCode, ProducerId};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::RequestContext;
use crate::broker::Broker;
use crate::transactions;

const ALLOCATION_TIMEOUT: Duration = Duration::from_secs(5);
const FENCED_VERSION: i16 = 4;

/// What is left of this broker's block.
#[derive(Default)]
pub(crate) struct ProducerIds(Mutex<Range<i64>>);

pub(super) async fn init(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let had = Producer { id: request.producer_id, epoch: request.producer_epoch };
    let producer = match request.transactional_id.as_deref() {
        _ if (had.id == ProducerId::NONE) != (had.epoch == -1) => Err(ErrorCode::INVALID_REQUEST),
        Some("") => Err(ErrorCode::INVALID_REQUEST),
        Some(id) => {
            let had = (had.id != ProducerId::NONE).then_some(had);
            transactions::init(broker, id, request.transaction_timeout_ms, had).await
        }
        None => fresh_producer_id(broker).await.map(|id| Producer { id, epoch: 0 }),
    };
    match producer {
        Ok(Producer { id, epoch }) => {
            InitProducerIdResponse { producer_id: id, producer_epoch: epoch, ..Default::default() }
        }
        Err(error) => {
            let error_code = suit_version(error, context.version >= FENCED_VERSION, true);
            InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() }
        }
    }
}

pub(crate) async fn fresh_producer_id(broker: &Broker) -> Result<ProducerId, ErrorCode> {
    let id = timeout(ALLOCATION_TIMEOUT, next_id(broker)).await;
    id.ok().flatten().ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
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
