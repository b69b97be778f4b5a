//! `MeasurePartitions`: a leader's side of a survey.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::Image;
use klamm_wire::messages::measure_partitions::{
    MeasurePartitionsRequest, MeasurePartitionsResponse, Measurement, Probe,
};
use klamm_wire::{ErrorCode, PartitionId};
use tokio::time::{Instant, timeout_at};

use super::MAX_SURVEYED;
use crate::api::RequestContext;
use crate::broker::Broker;

/// After this the offsets go out without timestamps, so that a slow disk does not hide them.
const READING_TIME: Duration = Duration::from_secs(1);

pub(crate) async fn measure_partitions(
    broker: &Arc<Broker>,
    _context: &RequestContext,
    request: MeasurePartitionsRequest,
) -> MeasurePartitionsResponse {
    if request.probes.len() > MAX_SURVEYED {
        let error_code = ErrorCode::INVALID_REQUEST;
        return MeasurePartitionsResponse { error_code, ..Default::default() };
    }
    let measurements = measure_all(broker, &request.probes).await;
    MeasurePartitionsResponse { measurements, ..Default::default() }
}

pub(super) async fn measure_all(broker: &Broker, probes: &[Probe]) -> Vec<Measurement> {
    let (image, read_until) = (broker.image(), Instant::now() + READING_TIME);
    let mut measurements = Vec::new();
    for probe in probes {
        let measured = measure(broker, &image, probe, read_until).await;
        measurements.push(
            measured.unwrap_or_else(|error_code| Measurement { error_code, ..Default::default() }),
        );
    }
    measurements
}

async fn measure(
    broker: &Broker,
    image: &Image,
    probe: &Probe,
    read_until: Instant,
) -> Result<Measurement, ErrorCode> {
    let id = PartitionId { topic: probe.topic_id, index: probe.index };
    let replica = broker.replicas.find(image, id)?;
    let offsets = replica.committed_offsets()?;
    let signed = |bytes: u64| i64::try_from(bytes).unwrap_or(i64::MAX);
    let mut measurement = Measurement {
        start_offset: offsets.start,
        high_watermark: offsets.end,
        size_bytes: signed(replica.size_bytes()),
        ..Default::default()
    };
    let position = probe.offset.max(offsets.start);
    if position >= offsets.end {
        return Ok(measurement);
    }
    if let Some(outlook) = replica.retention_outlook(position) {
        let from_now = |at: i64| at.saturating_sub(broker.env.unix_ms()).max(0);
        measurement.expires_in_ms = outlook.expires_at_ms.map_or(-1, from_now);
        measurement.headroom_bytes = outlook.bytes_left.map_or(-1, signed);
    }
    if position != probe.known_offset
        && Instant::now() < read_until
        && let Ok(Ok(record)) =
            timeout_at(read_until, replica.record_at(position, offsets.end)).await
    {
        measurement.was_read = true;
        (measurement.record_offset, measurement.timestamp) =
            record.map_or((offsets.end, -1), |record| (record.offset, record.timestamp));
    }
    Ok(measurement)
}
