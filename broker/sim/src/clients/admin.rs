//! Creates, grows, changes and deletes topics, and asks for elections.

use std::collections::BTreeSet;

use klamm_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::elect_leaders::ElectLeadersRequest;
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use klamm_wire::{ErrorCode, NodeId, Request, TopicId};
use rand::RngExt;

use super::{BROKER_TIMEOUT_MS, Client, rounds};
use crate::clock::ms;
use crate::plan::pick;

pub const SCRATCH_PREFIX: &str = "scratch-";
pub(super) const TOPIC_RESOURCE: i8 = 2;
pub(super) const BROKER_RESOURCE: i8 = 4;

/// The outcome of the acknowledged requests.
#[derive(Default)]
pub struct Topics {
    /// Created, and never asked to go.
    kept: Vec<(String, TopicId)>,
    deleted: BTreeSet<TopicId>,
}

pub async fn churn(mut client: Client, main_topic: &str) -> Topics {
    let mut topics = Topics::default();
    for round in rounds(&client.world) {
        let is_last = client.world.is_calm.get();
        let name = format!("{SCRATCH_PREFIX}{round}");
        match (client.random.random_range(0..5), topics.kept.last().cloned()) {
            _ if is_last => create_for_sure(&mut client, &name, 1, &[]).await,
            (0 | 1, Some((_, id))) => {
                topics.kept.pop();
                topics.deleted.extend(delete(&mut client, id).await.map(|()| id));
            }
            (2, Some((name, _))) => grow(&mut client, name).await,
            (3, _) => change_segment_age(&mut client, main_topic).await,
            (4, _) => elect_preferred_leaders(&mut client).await,
            _ => {
                if let Some((ErrorCode::NONE, id)) = create(&mut client, &name, 1, &[]).await {
                    topics.kept.push((name, id));
                }
            }
        }
        if !is_last {
            client.idle(ms(500)).await;
        }
    }
    topics
}

/// Waits until `node`, which may lag, shows the effect of every acknowledged request.
pub async fn until_topics_match(client: &mut Client, node: NodeId, topics: &Topics) {
    loop {
        let is_fresh = client.refresh_from(node).await;
        let present: BTreeSet<_> = client.view.partitions.keys().map(|id| id.topic).collect();
        let has_kept = topics.kept.iter().all(|(_, id)| present.contains(id));
        if is_fresh && has_kept && present.is_disjoint(&topics.deleted) {
            return;
        }
        client.idle(ms(100)).await;
    }
}

pub async fn create_for_sure(
    client: &mut Client,
    name: &str,
    partitions: i32,
    settings: &[(&str, &str)],
) {
    while !matches!(
        create(client, name, partitions, settings).await,
        Some((ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS, _))
    ) {
        client.idle(ms(100)).await;
    }
}

async fn create(
    client: &mut Client,
    name: &str,
    partitions: i32,
    settings: &[(&str, &str)],
) -> Option<(ErrorCode, TopicId)> {
    let setting = |&(name, value): &(&str, &str)| CreatableTopicConfig {
        name: name.into(),
        value: Some(value.into()),
    };
    let topics = vec![CreatableTopic {
        name: name.into(),
        num_partitions: partitions,
        replication_factor: 3,
        assignments: Vec::new(),
        configs: settings.iter().map(setting).collect(),
    }];
    let request =
        CreateTopicsRequest { topics, timeout_ms: BROKER_TIMEOUT_MS, validate_only: false };
    let answer = ask(client, &request).await?.topics.pop()?;
    Some((answer.error_code, answer.topic_id))
}

async fn delete(client: &mut Client, topic_id: TopicId) -> Option<()> {
    let topics = vec![DeleteTopicState { name: None, topic_id }];
    let request =
        DeleteTopicsRequest { topics, timeout_ms: BROKER_TIMEOUT_MS, ..Default::default() };
    ask(client, &request).await?.responses.pop()?.error_code.is_ok().then_some(())
}

async fn grow(client: &mut Client, name: String) {
    let topics = vec![CreatePartitionsTopic { name, count: 2, assignments: None }];
    let timeout_ms = BROKER_TIMEOUT_MS;
    ask(client, &CreatePartitionsRequest { topics, timeout_ms, validate_only: false }).await;
}

async fn change_segment_age(client: &mut Client, topic: &str) {
    let value = pick(&mut client.random, &["300", "5000"]);
    set(client, (TOPIC_RESOURCE, topic), "segment.ms", value).await;
}

pub(super) async fn set(
    client: &mut Client,
    (resource_type, resource): (i8, &str),
    name: &str,
    value: &str,
) -> Option<()> {
    let config =
        AlterableConfig { name: name.into(), config_operation: 0, value: Some(value.into()) };
    let resources = vec![AlterConfigsResource {
        resource_type,
        resource_name: resource.into(),
        configs: vec![config],
    }];
    let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
    ask(client, &request).await?.responses.pop()?.error_code.is_ok().then_some(())
}

async fn elect_preferred_leaders(client: &mut Client) {
    let timeout_ms = BROKER_TIMEOUT_MS;
    ask(client, &ElectLeadersRequest { election_type: 0, topic_partitions: None, timeout_ms })
        .await;
}

pub(super) async fn ask<R: Request>(client: &mut Client, request: &R) -> Option<R::Response> {
    let node = client.any_broker();
    client.world.count("admin requests");
    client.call(node, request).await
}
