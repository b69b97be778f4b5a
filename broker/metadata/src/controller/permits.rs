//! Permits to stop brokers are taken and returned.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_wire::messages::permits::{AlterPermitsRequest, AlterPermitsResponse, action, purpose};
use klamm_wire::{ErrorCode, NodeId};

use super::draft::Draft;
use super::limits::{MAX_BROKERS_PER_REQUEST, MAX_HOLDER_BYTES};
use super::refusal::Refusal;
use super::{Controller, Decision};
use crate::Image;
use crate::gate::{Exposure, Gate, Obstacle, Purpose};
use crate::quorum::Seats;
use crate::record::PermitRecord;

impl Controller {
    /// The voters must stay as `seats` has them until the decision is committed.
    pub fn alter_permits(
        &self,
        request: &AlterPermitsRequest,
        image: &Image,
        seats: Seats,
        now: Duration,
    ) -> Decision<AlterPermitsResponse> {
        let mut draft = Draft::new(image);
        let outcome = named_brokers(request).and_then(|brokers| match request.action {
            action::TAKE => take(request, &brokers, &self.gate(image, seats, now), &mut draft),
            action::RETURN => {
                self.take_back(&brokers, &mut draft);
                Ok(AlterPermitsResponse::default())
            }
            other => Err(Refusal::invalid_request(format!("There is no action {other}."))),
        });
        draft.decide(outcome.unwrap_or_else(|refusal| AlterPermitsResponse {
            error_code: refusal.code,
            error_message: Some(refusal.message),
            ..Default::default()
        }))
    }

    fn take_back(&self, brokers: &BTreeSet<NodeId>, draft: &mut Draft) {
        let held: Vec<_> =
            brokers.iter().copied().filter(|it| draft.image().has_permit(*it)).collect();
        for &node in &held {
            draft.push(PermitRecord { node, holder: None });
        }
        if !held.is_empty() {
            // Moves may have been waiting for these.
            draft.review_partitions_on(&self.policy, &held, |change| change);
        }
    }
}

fn named_brokers(request: &AlterPermitsRequest) -> Result<BTreeSet<NodeId>, Refusal> {
    Refusal::unless_within(request.brokers.len(), MAX_BROKERS_PER_REQUEST, "brokers")?;
    if request.brokers.is_empty() {
        return Err(Refusal::invalid_request("The request names no broker."));
    }
    Ok(request.brokers.iter().copied().collect())
}

fn take(
    request: &AlterPermitsRequest,
    brokers: &BTreeSet<NodeId>,
    gate: &Gate,
    draft: &mut Draft,
) -> Result<AlterPermitsResponse, Refusal> {
    let (image, purpose) = (&gate.image, check_fields(request, brokers)?);
    if let Some(node) = brokers.iter().find(|node| image.broker(**node).is_none()) {
        let message = format!("Broker {node} is not registered.");
        return Err(Refusal::new(ErrorCode::BROKER_ID_NOT_REGISTERED, message));
    }
    let rival = brokers.iter().find_map(|&node| {
        let holder =
            image.broker(node)?.permit_holder.as_ref().filter(|it| **it != request.holder)?;
        Some(Obstacle::from(format!("{holder} holds the permit for broker {node}")))
    });
    Ok(match rival.map_or_else(|| gate.judge(brokers, purpose), Err) {
        Ok(Exposure { topics, quorum, discarded }) => {
            for &node in brokers.iter().filter(|node| !image.has_permit(**node)) {
                draft.push(PermitRecord { node, holder: Some(request.holder.clone()) });
            }
            AlterPermitsResponse {
                exposed_topics: topics,
                exposes_quorum: quorum,
                discarded_partitions: discarded,
                ..Default::default()
            }
        }
        Err(Obstacle { cause, partitions }) => AlterPermitsResponse {
            obstacle: Some(cause),
            blocking_partitions: partitions,
            ..Default::default()
        },
    })
}

fn check_fields(
    request: &AlterPermitsRequest,
    brokers: &BTreeSet<NodeId>,
) -> Result<Purpose, Refusal> {
    let holder = &request.holder;
    if !(1..=MAX_HOLDER_BYTES).contains(&holder.len()) || holder.contains(char::is_control) {
        return Err(Refusal::invalid_request(format!(
            "A permit's holder has a name of 1 to {MAX_HOLDER_BYTES} bytes, with no control characters."
        )));
    }
    match request.purpose {
        purpose::RESTART => Ok(Purpose::Restart),
        purpose::REPLACE | purpose::DISCARD if brokers.len() > 1 => {
            Err(Refusal::invalid_request("Disks are replaced one at a time."))
        }
        purpose::REPLACE => Ok(Purpose::Replace),
        purpose::DISCARD => Ok(Purpose::Discard),
        other => Err(Refusal::invalid_request(format!("There is no purpose {other}."))),
    }
}
