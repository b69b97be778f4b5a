//! How far each group is behind.

use std::sync::Arc;

use klamm_wire::messages::describe_lag::{DescribeLagRequest, DescribeLagResponse};
use klamm_wire::messages::measure_partitions::{
    MeasurePartitionsRequest, MeasurePartitionsResponse,
};

use crate::api::RequestContext;
use crate::broker::Broker;

#[derive(Default)]
pub(crate) struct Lag {}

pub(crate) async fn run(_broker: Arc<Broker>) {}

pub(crate) async fn describe(
    _broker: &Arc<Broker>,
    _context: &RequestContext,
    _request: DescribeLagRequest,
) -> DescribeLagResponse {
    Default::default()
}

pub(crate) async fn measure_partitions(
    _broker: &Arc<Broker>,
    _context: &RequestContext,
    _request: MeasurePartitionsRequest,
) -> MeasurePartitionsResponse {
    Default::default()
}
