//! Leaders' ISR changes: noticing that one is due, and taking it to the controller.
//!
//! The outcome comes back with the metadata, never in the response, so there is one source of truth.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::messages::{AlterIsrPartition, AlterIsrRequest, IsrMember};
use klamm_replication::{IsrProposal, LagLimits};
use klamm_wire::{BrokerEpoch, ErrorCode};
use tokio::time::{sleep, timeout};
use tracing::{debug, info};

use super::Partition;
use super::agenda::Appointment;
use super::partition::{Role, State};
use crate::broker::Broker;

const CHECK_EVERY: Duration = Duration::from_millis(250);
const RESEND_AFTER: Duration = Duration::from_millis(100);
const MAX_PARTITIONS_PER_REQUEST: usize = 10_000;

pub(super) async fn watch_followers(broker: Arc<Broker>) {
    let config = &broker.config;
    let max_lag = config.replication.lag_time_max;
    let limits = LagLimits { max_lag, max_stall: config.quorum.session_timeout.min(max_lag) };
    let mut checked_at = broker.env.now();
    loop {
        sleep(CHECK_EVERY).await;
        let now = broker.env.now();
        // After a pause of its own, a leader first takes in the fetches that have piled up.
        if now - std::mem::replace(&mut checked_at, now) > CHECK_EVERY * 2 {
            continue;
        }
        let due = broker.replicas.host.lag_checks.take_due(now);
        for partition in due.into_iter().filter_map(|id| broker.replicas.get(id)) {
            partition.update(|state| {
                state.next_lag_check = Appointment::default();
                let Role::Leader(leader) = &mut state.role else { return };
                leader.end_overdue_hold(now);
                if leader.propose_shrink(limits, now) {
                    info!("a follower of {} lags, and is to leave the ISR", partition.name);
                    partition.host.note_proposal(partition.id);
                }
            });
        }
    }
}

pub(super) async fn send_proposals(broker: Arc<Broker>) {
    let (replicas, host) = (&broker.replicas, &broker.replicas.host);
    loop {
        let ids = std::mem::take(&mut *host.proposing.lock());
        let partitions = ids.into_iter().filter_map(|id| replicas.get(id));
        let open: Vec<_> = partitions.filter_map(|it| Some((it.proposal()?, it))).collect();
        if open.is_empty() {
            host.new_proposal.notified().await;
            continue;
        }
        for batch in open.chunks(MAX_PARTITIONS_PER_REQUEST) {
            send(&broker, batch).await;
        }
        host.proposing.lock().extend(open.iter().map(|(_, partition)| partition.id));
        let _ = timeout(RESEND_AFTER, host.new_proposal.notified()).await;
    }
}

async fn send(broker: &Broker, batch: &[(IsrProposal, Arc<Partition>)]) {
    let describe = |(proposal, partition): &(IsrProposal, Arc<Partition>)| AlterIsrPartition {
        id: partition.id,
        leader_epoch: proposal.leader_epoch,
        partition_epoch: proposal.partition_epoch,
        isr: (proposal.members.iter())
            .map(|it| IsrMember {
                node: it.node,
                epoch: it.joined_under.unwrap_or(BrokerEpoch::NONE),
            })
            .collect(),
    };
    let request = AlterIsrRequest {
        node: broker.config.node_id,
        epoch: broker.lifecycle.epoch(),
        partitions: batch.iter().map(describe).collect(),
    };
    let response = match broker.controller.call(&request).await {
        Ok(response) => response,
        Err(error) => return debug!("cannot change an ISR: {error}"),
    };
    for ((proposal, partition), result) in batch.iter().zip(&response.partitions) {
        if result.error_code == ErrorCode::INELIGIBLE_REPLICA
            && let Role::Leader(leader) = &mut partition.state.lock().role
        {
            leader.withdraw(proposal);
        }
    }
}

impl Partition {
    pub(super) fn book_lag_check(&self, state: &mut State) {
        let waits = matches!(&state.role, Role::Leader(leader) if leader.waits_for_a_follower());
        let at_next_round = waits.then_some(Duration::ZERO);
        self.host.lag_checks.book(self.id, &mut state.next_lag_check, at_next_round);
    }

    fn proposal(&self) -> Option<IsrProposal> {
        match &self.state.lock().role {
            Role::Leader(leader) => leader.proposal().cloned(),
            _ => None,
        }
    }
}
