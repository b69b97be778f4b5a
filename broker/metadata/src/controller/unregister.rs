//! A broker leaves the cluster for good.

use klamm_wire::ErrorCode;
use klamm_wire::messages::unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};

use super::draft::Draft;
use super::refusal::{Refusal, code_and_message};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::Image;
use crate::record::UnregisterRecord;

impl ControllerRequest for UnregisterBrokerRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<UnregisterBrokerResponse> {
        let (mut draft, outcome) = (Draft::new(image), check(self, image));
        if outcome.is_ok() {
            draft.push(UnregisterRecord { node: self.broker_id });
        }
        let (error_code, error_message) = code_and_message(outcome);
        draft.decide(UnregisterBrokerResponse { error_code, error_message, ..Default::default() })
    }
}

fn check(request: &UnregisterBrokerRequest, image: &Image) -> Result<(), Refusal> {
    let node = request.broker_id;
    let broker = image.broker(node).ok_or_else(|| {
        Refusal::new(
            ErrorCode::BROKER_ID_NOT_REGISTERED,
            format!("Broker {node} is not registered."),
        )
    })?;
    match image.partitions().filter(|(_, partition)| partition.replicas.contains(&node)).count() {
        0 if broker.fenced => Ok(()),
        0 => Err(Refusal::invalid_request(format!(
            "Broker {node} is running, and would register again. Stop it first."
        ))),
        replicas => Err(Refusal::invalid_request(format!(
            "Broker {node} holds {replicas} replica(s). Drain it first."
        ))),
    }
}
