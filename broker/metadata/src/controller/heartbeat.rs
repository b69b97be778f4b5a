//! A broker's heartbeat: it stays alive, gets unfenced, stops, and reports on its replicas.

use std::collections::BTreeSet;

use klamm_wire::ErrorCode;

use super::draft::Draft;
use super::partition_change::{Election, PartitionChange};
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
        let is_stuck = controller.sessions.is_stuck(
            broker.id,
            self.image_version,
            image.version(),
            context.now,
        );
        let is_held = broker.fenced && (stopping || self.image_version < broker.fenced_at);
        let fenced = is_held || is_stuck;
        if (fenced, stopping) != (broker.fenced, broker.stopping) {
            let fenced_at =
                if fenced && !broker.fenced { draft.next_version() } else { broker.fenced_at };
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
    let failed: BTreeSet<_> =
        request.failed_partitions.iter().copied().filter(|id| hosts(*id)).collect();
    if failed == broker.failed_partitions {
        return;
    }
    let partitions = failed.iter().copied().collect();
    draft.push(FailedReplicasRecord { node: broker.id, partitions });
    for &id in broker.failed_partitions.difference(&failed) {
        // A repair may shorten the log, so nothing that the replica said before it may count.
        draft.change_partition(id, |image, partition| {
            PartitionChange::new(image, id, partition).new_leader_epoch().build()
        });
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
