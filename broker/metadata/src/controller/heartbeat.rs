//! A broker's heartbeat: it stays alive, gets unfenced, stops, and reports on its replicas.

use std::collections::BTreeSet;

use klamm_wire::ErrorCode;

use super::draft::Draft;
use super::partition_change::Election;
use super::{Context, Controller, ControllerRequest, Decision, registered};
use crate::messages::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
use crate::record::{BrokerStatusRecord, FailedReplicasRecord};
use crate::{Broker, Image};

impl ControllerRequest for BrokerHeartbeatRequest {
    fn decide(
        &self,
        controller: &mut Controller,
        image: &Image,
        context: &mut Context,
    ) -> Decision<BrokerHeartbeatResponse> {
        let Some(broker) = registered(image, self.node, self.epoch) else {
            return Decision::reply_only(BrokerHeartbeatResponse {
                error_code: ErrorCode::STALE_BROKER_EPOCH,
                fenced: true,
                may_stop: false,
                image_version: image.version(),
            });
        };
        controller.sessions.renew(broker.id, broker.incarnation, context.now);

        let mut draft = Draft::new(image);
        note_failed_replicas(self, broker, &mut draft);
        let stopping = broker.stopping || self.want_stop;
        let fenced = broker.fenced && (stopping || self.image_version < broker.fenced_at);
        if (fenced, stopping) != (broker.fenced, broker.stopping) {
            let fenced_at = broker.fenced_at;
            draft.push(BrokerStatusRecord { node: broker.id, fenced, fenced_at, stopping });
        }
        if !draft.is_empty() {
            draft.review_partitions_on(&controller.policy, &[broker.id], |change| change);
        }
        elect_from_log_ends(self, controller, &mut draft);

        let image_version = if draft.is_empty() { image.version() } else { draft.next_version() };
        // The reply follows the commit, so by then a stopping broker has handed everything over.
        let may_stop = stopping;
        let error_code = ErrorCode::NONE;
        draft.decide(BrokerHeartbeatResponse { error_code, fenced, may_stop, image_version })
    }
}

fn note_failed_replicas(request: &BrokerHeartbeatRequest, broker: &Broker, draft: &mut Draft) {
    let hosts = |id| draft.image().partition(id).is_some_and(|p| p.replicas.contains(&broker.id));
    let newly_failed: BTreeSet<_> = (request.failed_partitions.iter().copied())
        .filter(|id| !broker.failed_partitions.contains(id) && hosts(*id))
        .collect();
    if !newly_failed.is_empty() {
        let partitions = newly_failed.into_iter().collect();
        draft.push(FailedReplicasRecord { node: broker.id, partitions });
    }
}

fn elect_from_log_ends(
    request: &BrokerHeartbeatRequest,
    controller: &mut Controller,
    draft: &mut Draft,
) {
    if let Some(broker) = draft.image().broker(request.node) {
        controller.log_ends.note(draft.image(), broker, &request.log_ends);
    }
    for end in &request.log_ends {
        if let Some(best) = controller.log_ends.best(draft.image(), end.id) {
            draft.elect(end.id, Election::Recovered(best));
        }
    }
}
