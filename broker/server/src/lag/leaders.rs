//! Asks all the leaders at once, each with one request.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use klamm_metadata::Image;
use klamm_wire::messages::measure_partitions::{MeasurePartitionsRequest, Measurement, Probe};
use klamm_wire::{ErrorCode, NodeId, PartitionId};
use tokio::time::timeout;

use super::measure::measure_all;
use super::sample_interval;
use crate::broker::Broker;
use crate::network::Pool;

/// How long the other partitions' figures wait for a silent leader.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Leaders(Pool);

/// A measurement, and when it came.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub measurement: Measurement,
    pub at: Duration,
    pub unix_ms: i64,
}

pub(super) type Readings = BTreeMap<Probe, Result<Reading, ErrorCode>>;

impl Leaders {
    /// The probes of partitions that have no leader are left out.
    pub async fn ask(&self, broker: &Broker, image: &Image, probes: BTreeSet<Probe>) -> Readings {
        let mut by_leader = BTreeMap::<NodeId, Vec<Probe>>::new();
        for probe in probes {
            let id = PartitionId { topic: probe.topic_id, index: probe.index };
            if let Some(leader) = image.partition(id).and_then(|it| it.leader) {
                by_leader.entry(leader).or_default().push(probe);
            }
        }
        let calls = by_leader.into_iter().map(|(leader, probes)| async move {
            let request = MeasurePartitionsRequest { probes };
            let answer = timeout(ANSWER_TIMEOUT, self.call(broker, image, leader, &request)).await;
            let answer = answer.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT));
            let (at, unix_ms) = (broker.env.now(), broker.env.unix_ms());
            request.probes.into_iter().enumerate().map(move |(index, probe)| {
                let reading = match answer.as_ref().map(|all| all.get(index).copied()) {
                    Ok(Some(measurement)) if measurement.error_code.is_ok() => {
                        Ok(Reading { measurement, at, unix_ms })
                    }
                    Ok(Some(refused)) => Err(refused.error_code),
                    Ok(None) => Err(ErrorCode::UNKNOWN_SERVER_ERROR),
                    Err(code) => Err(*code),
                };
                (probe, reading)
            })
        });
        join_all(calls).await.into_iter().flatten().collect()
    }

    async fn call(
        &self,
        broker: &Broker,
        image: &Image,
        leader: NodeId,
        request: &MeasurePartitionsRequest,
    ) -> Result<Vec<Measurement>, ErrorCode> {
        if leader == broker.config.node_id {
            return Ok(measure_all(broker, &request.probes).await);
        }
        let response = self.0.call(broker, image, leader, request, ANSWER_TIMEOUT).await?;
        if response.error_code.is_ok() {
            Ok(response.measurements)
        } else {
            Err(response.error_code)
        }
    }

    pub fn hang_up_on_unused(&self, broker: &Broker) {
        self.0.hang_up_on_unused(broker, sample_interval(broker) + ANSWER_TIMEOUT);
    }
}
