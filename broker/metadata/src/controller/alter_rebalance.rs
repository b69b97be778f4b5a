//! What the balancer is to do: a rebalance is started, changed, previewed or cancelled.

use std::collections::BTreeSet;

use klamm_wire::messages::rebalance::{
    AlterRebalanceRequest, AlterRebalanceResponse, PlannedMove, action, throttle,
};
use klamm_wire::{ErrorCode, NodeId};

use super::draft::Draft;
use super::limits::{MAX_CHANGES_PER_REQUEST, MAX_PARTITIONS_PER_REQUEST};
use super::refusal::{Refusal, code_and_message};
use super::room::Room;
use super::survey::{Sizes, Survey, too_few_brokers};
use super::{Context, Controller, ControllerRequest, Decision, reassign};
use crate::balance::{Move, TooFewBrokers};
use crate::record::{DrainingRecord, RebalanceRecord};
use crate::{Image, Rebalance};

/// Below this, a rate was most likely meant in other units.
const MIN_THROTTLE: i64 = 1024;

impl ControllerRequest for AlterRebalanceRequest {
    /// `PLAN` is only checked here. See [`Preview`].
    fn decide(
        &self,
        controller: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<AlterRebalanceResponse> {
        if image.rebalance().is_none() {
            // The plan of the last rebalance must not pass for that of the next.
            controller.agenda = None;
        }
        let mut draft = Draft::new(image);
        let outcome = match self.action {
            action::PLAN | action::START => start(self, &mut draft),
            action::MARK => drain(self.drain.as_deref(), &mut draft),
            action::THROTTLE => change_throttle(self, &mut draft),
            action::CANCEL => cancel(self, &mut draft, image),
            other => Err(Refusal::invalid_request(format!("There is no action {other}."))),
        };
        draft.decide_unless(outcome.is_err() || self.action == action::PLAN, respond(outcome))
    }
}

fn respond(outcome: Result<(), Refusal>) -> AlterRebalanceResponse {
    let (error_code, error_message) = code_and_message(outcome);
    AlterRebalanceResponse { error_code, error_message, moves: Vec::new() }
}

fn start(request: &AlterRebalanceRequest, draft: &mut Draft) -> Result<(), Refusal> {
    Refusal::unless_within(request.factors.len(), MAX_CHANGES_PER_REQUEST, "factors")?;
    Refusal::unless_within(request.moves.len(), MAX_PARTITIONS_PER_REQUEST, "moves")?;
    drain(request.drain.as_deref(), draft)?;
    let image = draft.image();
    let idle = Rebalance { throttle: throttle::DEFAULT, ..Rebalance::default() };
    let mut rebalance = image.rebalance().cloned().unwrap_or(idle);
    rebalance.evens_out |= request.even_out;
    let may_set_throttle = !request.keeps_throttle || image.rebalance().is_none();
    rebalance.throttle =
        throttle_in(request)?.filter(|_| may_set_throttle).unwrap_or(rebalance.throttle);
    rebalance.factors.retain(|topic, _| image.topic(*topic).is_some());
    for wanted in &request.factors {
        let topic = image.topic_named(&wanted.topic);
        let topic = topic.ok_or_else(|| Refusal::unknown_topic(&wanted.topic))?;
        if wanted.factor < 1 {
            let message =
                format!("Topic '{}' needs a replication factor of at least 1.", topic.name);
            return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
        }
        rebalance.factors.insert(topic.id, wanted.factor);
    }
    if !request.moves.is_empty() && (rebalance.evens_out || !rebalance.factors.is_empty()) {
        return Err(Refusal::new(
            ErrorCode::REASSIGNMENT_IN_PROGRESS,
            "The balancer would undo moves of your own. Wait for it, or cancel its rebalance.",
        ));
    }
    draft.set_rebalance(Some(rebalance));
    start_own_moves(request, draft)?;
    check_factors(draft.image())
}

fn start_own_moves(request: &AlterRebalanceRequest, draft: &mut Draft) -> Result<(), Refusal> {
    let mut room = Room::of(draft.image());
    for wanted in &request.moves {
        let checked = reassign::find(draft.image(), &wanted.topic, wanted.partition).and_then(
            |(id, partition)| {
                reassign::check_move(draft.image(), partition, &wanted.replicas, &mut room)?;
                Ok(id)
            },
        );
        let id = checked.map_err(|Refusal { code, message }| {
            Refusal::new(code, format!("{}-{}: {message}", wanted.topic, wanted.partition))
        })?;
        draft.move_partition(id, &wanted.replicas, true);
    }
    Ok(())
}

fn check_factors(image: &Image) -> Result<(), Refusal> {
    let (brokers, mut added) = (image.staying_brokers().count(), 0);
    // Users' topics first, since those are the ones that they can do something about.
    let (internal, own): (Vec<_>, Vec<_>) =
        image.topics().partition(|topic| crate::topic_name::is_internal(&topic.name));
    for topic in own.into_iter().chain(internal) {
        for partition in &topic.partitions {
            let factor = image.wanted_factor(topic.id, partition);
            if factor > brokers {
                let message =
                    too_few_brokers(image, &TooFewBrokers { topic: topic.id, factor, brokers });
                return Err(Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
            }
            added += factor.saturating_sub(partition.target().len());
        }
    }
    if added > 0 { Room::of(image).check(added) } else { Ok(()) }
}

fn drain(nodes: Option<&[NodeId]>, draft: &mut Draft) -> Result<(), Refusal> {
    let Some(nodes) = nodes else { return Ok(()) };
    Refusal::unless_within(nodes.len(), MAX_CHANGES_PER_REQUEST, "brokers to drain")?;
    if let Some(node) = nodes.iter().find(|node| draft.image().broker(**node).is_none()) {
        let message = format!("Broker {node} is not registered, so it cannot be drained.");
        return Err(Refusal::new(ErrorCode::BROKER_ID_NOT_REGISTERED, message));
    }
    let nodes: BTreeSet<_> = nodes.iter().copied().collect();
    if !nodes.is_empty() && nodes.len() == draft.image().brokers().len() {
        return Err(Refusal::invalid_request("At least one broker has to stay."));
    }
    if nodes != *draft.image().draining() {
        draft.push(DrainingRecord { nodes: nodes.into_iter().collect() });
    }
    Ok(())
}

fn throttle_in(request: &AlterRebalanceRequest) -> Result<Option<i64>, Refusal> {
    match request.throttle {
        throttle::UNCHANGED => Ok(None),
        rate @ (throttle::UNLIMITED | MIN_THROTTLE..) => Ok(Some(rate)),
        rate => Err(Refusal::invalid_request(format!(
            "A throttle is at least {MIN_THROTTLE} bytes a second, not {rate}."
        ))),
    }
}

fn change_throttle(request: &AlterRebalanceRequest, draft: &mut Draft) -> Result<(), Refusal> {
    if let (Some(throttle), Some(running)) = (throttle_in(request)?, draft.image().rebalance()) {
        draft.set_rebalance(Some(Rebalance { throttle, ..running.clone() }));
    }
    Ok(())
}

fn cancel(
    request: &AlterRebalanceRequest,
    draft: &mut Draft,
    image: &Image,
) -> Result<(), Refusal> {
    drain(request.drain.as_deref(), draft)?;
    draft.set_rebalance(None);
    image.moving().try_for_each(|(id, _)| reassign::cancel(draft, id))
}

impl Draft {
    pub(super) fn set_rebalance(&mut self, rebalance: Option<Rebalance>) {
        if self.image().rebalance() != rebalance.as_ref() {
            self.push(RebalanceRecord { rebalance });
        }
    }
}

/// The answer to `PLAN`, which takes too long to be worked out between two decisions.
pub struct Preview {
    pub request: AlterRebalanceRequest,
    pub image: Image,
    pub sizes: Sizes,
}

impl Preview {
    pub fn respond(&self) -> AlterRebalanceResponse {
        match self.moves() {
            Ok(moves) => AlterRebalanceResponse { moves, ..respond(Ok(())) },
            Err(refusal) => respond(Err(refusal)),
        }
    }

    fn moves(&self) -> Result<Vec<PlannedMove>, Refusal> {
        let mut draft = Draft::new(&self.image);
        start(&self.request, &mut draft)?;
        let started = draft.image();
        let own = started.changed_partitions(&self.image).into_iter().filter_map(|id| {
            let (from, to) = (self.image.partition(id)?.target(), started.partition(id)?.target());
            (from != to).then(|| Move { id, from: from.to_vec(), to: to.to_vec() })
        });
        let planned = Survey::first(started).plan(&self.sizes).moves;
        let planned =
            planned.map_err(|why| Refusal::new(ErrorCode::INVALID_REPLICATION_FACTOR, why))?;
        let described = own.chain(planned.into_iter().map(|it| it.step)).filter_map(|step| {
            let bytes = self.sizes.of(step.id).saturating_mul(step.copies().count() as u64);
            Some(PlannedMove {
                topic: started.topic(step.id.topic)?.name.clone(),
                partition: step.id.index,
                bytes: bytes.try_into().unwrap_or(i64::MAX),
                from: step.from,
                to: step.to,
            })
        });
        Ok(described.collect())
    }
}
