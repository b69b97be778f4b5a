//! `FindCoordinator`, which also creates the offsets topic on first use.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{Image, OFFSETS_TOPIC};
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use klamm_wire::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use klamm_wire::{ErrorCode, NodeId};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tracing::warn;

use super::partition_of;
use crate::api::RequestContext;
use crate::broker::Broker;

const GROUP_KEY: i8 = 0;
const TRANSACTION_KEY: i8 = 1;
const SHARE_KEY: i8 = 2;
const BATCHED_VERSION: i16 = 4;

/// For the controller's answer, and again for the topic to appear. Clients ask again after that.
const CREATION_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a failure is repeated to clients before the controller is asked again.
const CREATION_PAUSE: Duration = Duration::from_millis(500);

type Refusal = (ErrorCode, String);

/// When and why creating the topic last failed. The lock lets one request at a time try.
#[derive(Default)]
pub(super) struct Creation(Mutex<Option<(Instant, String)>>);

pub(crate) fn offsets_topic(broker: &Broker) -> CreatableTopic {
    let config = &broker.config;
    let setting = |name: &str, value: String| CreatableTopicConfig {
        name: name.to_owned(),
        value: Some(value),
    };
    CreatableTopic {
        name: OFFSETS_TOPIC.to_owned(),
        num_partitions: config.groups.offsets_topic_partitions,
        replication_factor: broker.settings().offsets_topic_factor,
        assignments: Vec::new(),
        configs: vec![
            setting("cleanup.policy", "compact".to_owned()),
            setting("compression.type", "producer".to_owned()),
            setting("segment.bytes", config.groups.offsets_topic_segment_bytes.to_string()),
        ],
    }
}

pub(crate) async fn find_coordinator(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: FindCoordinatorRequest,
) -> FindCoordinatorResponse {
    let served = match request.key_type {
        GROUP_KEY => {
            ensure_topic(broker).await.map_err(|why| (ErrorCode::COORDINATOR_NOT_AVAILABLE, why))
        }
        // librdkafka retries nearly every other code, and the Java client shows the message for it.
        TRANSACTION_KEY => Err((
            ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
            "This broker does not support transactions. Unset transactional.id.".to_owned(),
        )),
        SHARE_KEY => Err((
            ErrorCode::UNSUPPORTED_VERSION,
            "This broker does not support share groups.".to_owned(),
        )),
        other => {
            Err((ErrorCode::INVALID_REQUEST, format!("There is no coordinator of type {other}.")))
        }
    };
    let image = broker.image();
    let find = |key: String| match served
        .clone()
        .and_then(|()| locate(&image, &key, context.listener()))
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

fn locate(image: &Image, group_id: &str, listener: &str) -> Result<Coordinator, Refusal> {
    let unavailable = |why| (ErrorCode::COORDINATOR_NOT_AVAILABLE, why);
    let id = partition_of(image, group_id)
        .ok_or_else(|| unavailable(format!("{OFFSETS_TOPIC} is being created.")))?;
    let leader = image.partition(id).and_then(|partition| image.broker(partition.leader?));
    let leader = leader
        .ok_or_else(|| unavailable(format!("{OFFSETS_TOPIC}-{} has no leader.", id.index)))?;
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

async fn ensure_topic(broker: &Broker) -> Result<(), String> {
    let exists = || broker.image().topic_named(OFFSETS_TOPIC).is_some();
    if exists() {
        return Ok(());
    }
    let mut failure = broker.groups.creation.0.lock().await;
    match &*failure {
        _ if exists() => return Ok(()),
        Some((at, why)) if at.elapsed() < CREATION_PAUSE => return Err(why.clone()),
        _ => {}
    }
    let Err(why) = create_topic(broker).await else { return Ok(()) };
    if failure.as_ref().is_none_or(|(_, last)| *last != why) {
        warn!("consumer groups are not available: {why}");
    }
    *failure = Some((Instant::now(), why.clone()));
    Err(why)
}

async fn create_topic(broker: &Broker) -> Result<(), String> {
    let cannot = |why: &dyn std::fmt::Display| format!("{OFFSETS_TOPIC} cannot be created: {why}");
    let request = CreateTopicsRequest { topics: vec![offsets_topic(broker)], ..Default::default() };
    let response = broker
        .controller
        .call_within(&request, CREATION_TIMEOUT)
        .await
        .map_err(|error| cannot(&error))?;
    for result in response.topics {
        let why = result.error_message.unwrap_or_else(|| result.error_code.to_string());
        match result.error_code {
            ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS => {}
            ErrorCode::INVALID_REPLICATION_FACTOR => {
                return Err(cannot(&format!("{why} See offsets.topic.replication.factor.")));
            }
            _ => return Err(cannot(&why)),
        }
    }
    let mut images = broker.replicas.applied();
    let appears = images.wait_for(|image| image.topic_named(OFFSETS_TOPIC).is_some());
    match timeout(CREATION_TIMEOUT, appears).await {
        Ok(_) => Ok(()),
        Err(_) => Err(format!("{OFFSETS_TOPIC} is being created.")),
    }
}
