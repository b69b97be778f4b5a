//! Hands out producer ids in blocks, so that no id is ever used twice (KIP-730).

use klamm_wire::{ErrorCode, ProducerId};

use super::draft::Draft;
use super::{Context, Controller, ControllerRequest, Decision, registered};
use crate::Image;
use crate::messages::{AllocateProducerIdsRequest, AllocateProducerIdsResponse};
use crate::record::ProducerIdsRecord;

const BLOCK_SIZE: i32 = 1000;

impl ControllerRequest for AllocateProducerIdsRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<AllocateProducerIdsResponse> {
        let refuse = |error_code| {
            let first = ProducerId::NONE;
            Decision::reply_only(AllocateProducerIdsResponse { error_code, first, count: 0 })
        };
        if registered(image, self.node, self.epoch).is_none() {
            return refuse(ErrorCode::STALE_BROKER_EPOCH);
        }
        let first = image.next_producer_id();
        let Some(next) = first.checked_add(BLOCK_SIZE.into()) else {
            return refuse(ErrorCode::UNKNOWN_SERVER_ERROR);
        };
        let mut draft = Draft::new(image);
        draft.push(ProducerIdsRecord { next });
        draft.decide(AllocateProducerIdsResponse {
            error_code: ErrorCode::NONE,
            first: ProducerId(first),
            count: BLOCK_SIZE,
        })
    }
}
