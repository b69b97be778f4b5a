//! `FindCoordinator`, which also creates the coordinators' topic on first use.

use std::sync::Arc;

use klamm_metadata::Image;
use klamm_wire::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use klamm_wire::{ErrorCode, NodeId};

use super::RequestContext;
use crate::broker::Broker;
use crate::internal::InternalTopic;

pub(super) const GROUP_KEY: i8 = 0;
pub(super) const TRANSACTION_KEY: i8 = 1;
const SHARE_KEY: i8 = 2;
pub(super) const BATCHED_VERSION: i16 = 4;

type Refusal = (ErrorCode, String);

async fn topic_for(broker: &Broker, key_type: i8) -> Result<InternalTopic, Refusal> {
    let topic = match key_type {
        GROUP_KEY => InternalTopic::Offsets,
        TRANSACTION_KEY => InternalTopic::Transactions,
        SHARE_KEY => {
            let why = "This broker does not support share groups.";
            return Err((ErrorCode::UNSUPPORTED_VERSION, why.to_owned()));
        }
        other => {
            let why = format!("There is no coordinator of type {other}.");
            return Err((ErrorCode::INVALID_REQUEST, why));
        }
    };
    topic.ensure(broker).await.map_err(|why| (ErrorCode::COORDINATOR_NOT_AVAILABLE, why))?;
    Ok(topic)
}

pub(super) async fn handle(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: FindCoordinatorRequest,
) -> FindCoordinatorResponse {
    let served = topic_for(broker, request.key_type).await;
    let image = broker.image();
    let find = |key: String| match served
        .clone()
        .and_then(|topic| locate(&image, topic, &key, context.listener()))
    {
        Ok(found) => Coordinator { key, ..found },
        Err((error_code, why)) => Coordinator {
            key,
            node_id: NodeId::NONE,
            host: String::new(),
            port: -1,
            error_code,
            error_message: Some(why),
        },
    };
    if context.version >= BATCHED_VERSION {
        let coordinators = request.coordinator_keys.into_iter().map(find).collect();
        return FindCoordinatorResponse { coordinators, ..Default::default() };
    }
    let Coordinator { node_id, host, port, error_code, error_message, .. } = find(request.key);
    FindCoordinatorResponse { error_code, error_message, node_id, host, port, ..Default::default() }
}

fn locate(
    image: &Image,
    topic: InternalTopic,
    key: &str,
    listener: &str,
) -> Result<Coordinator, Refusal> {
    let unavailable = |why| (ErrorCode::COORDINATOR_NOT_AVAILABLE, why);
    let name = topic.name();
    let id = topic
        .partition_of(image, key)
        .ok_or_else(|| unavailable(format!("{name} is being created.")))?;
    let leader = image.partition(id).and_then(|partition| image.broker(partition.leader?));
    let leader =
        leader.ok_or_else(|| unavailable(format!("{name}-{} has no leader.", id.index)))?;
    let endpoint = leader.endpoint(listener).ok_or_else(|| {
        unavailable(format!(
            "The coordinator, broker {}, has no listener named {listener}.",
            leader.id
        ))
    })?;
    Ok(Coordinator {
        node_id: leader.id,
        host: endpoint.host.clone(),
        port: endpoint.port.into(),
        error_message: None,
        ..Default::default()
    })
}
