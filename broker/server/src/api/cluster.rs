//! Requests that describe the cluster, answered from this broker's own copy of the metadata.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{Image, limits, settings, view};
use klamm_wire::acl::Operation::Create;
use klamm_wire::acl::ResourceType::Topic;
use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::messages::create_topics::{CreatableTopic, CreateTopicsRequest};
use klamm_wire::messages::describe_cluster::{DescribeClusterRequest, DescribeClusterResponse};
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResponse};
use klamm_wire::messages::describe_topic_partitions::{
    DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse,
};
use klamm_wire::messages::metadata::{MetadataRequest, MetadataResponse};
use klamm_wire::{ApiKey, ErrorCode, Message, VersionRange};

use super::{RequestContext, admin, features, table};
use crate::broker::Broker;
use crate::internal::InternalTopic;
use crate::security::Access;

/// Clients ask again, so a slow creation must not hold up the news of their other topics.
const AUTO_CREATE_TIMEOUT: Duration = Duration::from_secs(1);

fn api_version(api_key: ApiKey, versions: VersionRange) -> ApiVersion {
    ApiVersion { api_key, min_version: versions.min, max_version: versions.max }
}

pub(super) fn api_versions(
    image: &Image,
    context: &RequestContext,
    request: &ApiVersionsRequest,
) -> ApiVersionsResponse {
    let software = [&request.client_software_name, &request.client_software_version];
    if context.version >= 3 && !software.into_iter().all(|it| is_software_label(it)) {
        return ApiVersionsResponse {
            error_code: ErrorCode::INVALID_REQUEST,
            ..Default::default()
        };
    }
    let served = table::served_on(&context.connection.door);
    ApiVersionsResponse {
        api_keys: served.map(|api| api_version(api.key, api.versions)).collect(),
        ..features::describe(image)
    }
}

/// KIP-511: letters and digits, with dots and dashes inside.
fn is_software_label(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || c == '.' || c == '-')
}

pub(super) fn unsupported_api_versions() -> ApiVersionsResponse {
    ApiVersionsResponse {
        error_code: ErrorCode::UNSUPPORTED_VERSION,
        api_keys: vec![api_version(ApiKey::API_VERSIONS, ApiVersionsRequest::VERSIONS)],
        ..ApiVersionsResponse::default()
    }
}

pub(super) async fn metadata(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: MetadataRequest,
) -> MetadataResponse {
    let describe = || {
        let (image, cluster_id) = (broker.image(), broker.quorum.cluster_id());
        view::metadata(&image, &request, context.version, context.listener(), cluster_id)
    };
    let mut response = describe();
    if !(request.allow_auto_topic_creation && broker.config.topics.auto_create) {
        return response;
    }
    withhold_creation(&mut response, &context.access);
    let unknown =
        response.topics.iter().filter(|it| it.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    let topics: Vec<_> = (unknown.filter_map(|topic| topic.name.as_deref()))
        .take(limits::MAX_CHANGES_PER_REQUEST)
        .map(|name| default_topic(broker, name))
        .collect();
    if topics.is_empty() {
        return response;
    }
    let create = CreateTopicsRequest { topics, ..CreateTopicsRequest::default() };
    let version = CreateTopicsRequest::VERSIONS.max;
    let created = admin::execute(broker, &create, version, AUTO_CREATE_TIMEOUT).await;
    let mut response = describe();
    withhold_creation(&mut response, &context.access);
    // A refusal that will not pass is reported. Anything else stays unknown, and is asked again.
    let refused = created.iter().flat_map(|created| &created.topics).filter(|result| {
        matches!(
            result.error_code,
            ErrorCode::INVALID_TOPIC_EXCEPTION | ErrorCode::INVALID_REPLICATION_FACTOR
        )
    });
    let refused: BTreeMap<_, _> = refused.map(|it| (&it.name, it.error_code)).collect();
    for topic in response.topics.iter_mut().filter(|topic| !topic.error_code.is_ok()) {
        if let Some(&error_code) = topic.name.as_ref().and_then(|name| refused.get(name)) {
            topic.error_code = error_code;
        }
    }
    response
}

/// Of the unknown topics, marks those that the caller may not have created.
fn withhold_creation(response: &mut MetadataResponse, access: &Access) {
    for topic in response
        .topics
        .iter_mut()
        .filter(|it| it.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    {
        let name = topic.name.as_deref().unwrap_or_default();
        let may_create = access.has_on_cluster(Create) || access.has((Create, Topic), name);
        if !(may_create && access.allows(Topic, name)) {
            topic.error_code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
        }
    }
}

fn default_topic(broker: &Broker, name: &str) -> CreatableTopic {
    if let Some(topic) = InternalTopic::named(name) {
        return topic.creatable(broker);
    }
    CreatableTopic {
        name: name.to_owned(),
        num_partitions: broker.config.topics.default_partitions,
        replication_factor: broker.settings().default_factor,
        ..CreatableTopic::default()
    }
}

pub(super) fn describe(
    broker: &Broker,
    context: &RequestContext,
    request: &DescribeClusterRequest,
) -> DescribeClusterResponse {
    let (image, cluster_id) = (broker.image(), broker.quorum.cluster_id());
    view::describe_cluster(&image, request, context.version, context.listener(), cluster_id)
}

pub(super) fn describe_topic_partitions(
    broker: &Broker,
    context: &RequestContext,
    request: &DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let page = broker.config.limits.max_described_partitions.try_into().unwrap_or(i32::MAX);
    view::describe_topic_partitions(&broker.image(), request, context.listener(), page)
}

pub(super) fn describe_configs(
    broker: &Broker,
    request: &DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    let (image, config) = (broker.image(), &broker.config);
    // Each answer is a hundred times its question, so a resource named twice is answered once.
    let mut seen = BTreeSet::new();
    let resources =
        request.resources.iter().filter(|it| seen.insert((it.resource_type, &it.resource_name)));
    let describe =
        |it| settings::describe_resource(request, it, &image, config.node_id, &config.file);
    DescribeConfigsResponse { results: resources.map(describe).collect(), ..Default::default() }
}
