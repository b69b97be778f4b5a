//! `Fetch`, for consumers and followers: plan, wait until there is enough, then read.

use std::sync::Arc;

use futures::future::select_all;
use klamm_metadata::Image;
use klamm_metadata::access::Direction;
use klamm_wire::batch::{self, Compression};
use klamm_wire::messages::fetch::{
    AbortedTransaction, EpochEndOffset, FetchRequest, FetchResponse, FetchableTopicResponse,
    LeaderIdAndEpoch, NodeEndpoint, PartitionData,
};
use klamm_wire::{ErrorCode, NodeId, TopicId};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::fetch_plan::{Plan, Target, size};
use super::leaders::{self, LeaderEndpoint, Redirects};
use super::{RequestContext, millis};
use crate::broker::Broker;
use crate::replicas::{Fetcher, Isolation, Status};

/// Serves a full fetch, whatever it says of a session.
pub(super) async fn serve(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: FetchRequest,
) -> FetchResponse {
    let fetcher = match identify(context, &request) {
        Ok(fetcher) => fetcher,
        Err(error_code) => return FetchResponse { error_code, ..FetchResponse::default() },
    };
    let is_for_consumer = matches!(fetcher, Fetcher::Consumer { .. });
    let mut max_bytes = size(request.max_bytes).min(broker.config.limits.fetch_max_bytes);
    let quota = is_for_consumer.then(|| context.quota(broker, Direction::Fetch)).flatten();
    let (deadline, mut is_over_quota) = (Instant::now() + millis(request.max_wait_ms), false);
    if let Some(quota) = &quota {
        let within_quota = context.until_within_quota(broker, Direction::Fetch);
        is_over_quota = timeout_at(deadline, within_quota).await.is_err();
        max_bytes = max_bytes.min(quota.bytes_per_second.try_into().unwrap_or(usize::MAX));
    }
    let max_bytes = max_bytes.min(broker.memory.fair_share());
    let image = broker.image();
    let targets = locate(broker, &image, context, &request, fetcher);
    // Subscribing before planning leaves no moment in which a change could be missed.
    let mut changes: Vec<_> =
        targets.iter().flat_map(|it| &it.replica).map(|it| it.subscribe()).collect();
    let plan = loop {
        let mut plan = Plan::make(&broker.replicas, &targets, fetcher, max_bytes, &image);
        if is_over_quota {
            break plan.without_records();
        }
        if plan.is_due(size(request.min_bytes).min(max_bytes)) {
            break plan;
        }
        let is_worth_another_look = tokio::select! {
            biased;
            has_changed = any_change(&mut changes, deadline) => has_changed,
            () = plan.tokens() => true,
        };
        if !is_worth_another_look {
            break plan;
        }
    };
    // The connection takes over once the response exists. A follower never waits for memory, since
    // the writes that hold it may be waiting for that follower.
    let mut lease = broker.memory.lease();
    match is_for_consumer {
        true => lease.grow(plan.bytes()).await,
        false => lease.add(plan.bytes()),
    }
    let partitions = read(broker, &targets, plan, max_bytes, is_for_consumer).await;
    let bytes = partitions.iter().flat_map(|it| &it.records).map(|records| records.len()).sum();
    let throttle_time_ms = quota.map_or(0, |_| context.charge(broker, Direction::Fetch, bytes));
    FetchResponse { throttle_time_ms, ..respond(broker, context, &request, &targets, partitions) }
}

fn identify<'a>(
    context: &RequestContext,
    request: &'a FetchRequest,
) -> Result<Fetcher<'a>, ErrorCode> {
    let state = &request.replica_state;
    let node = if context.version >= 15 { state.replica_id } else { request.replica_id };
    if node.0 < 0 {
        let rack = (context.version >= 11).then_some(&*request.rack_id);
        Ok(Fetcher::Consumer { rack, isolation: Isolation::of_level(request.isolation_level) })
    } else {
        context.access.check_node().map(|()| Fetcher::Follower { node, epoch: state.replica_epoch })
    }
}

fn locate<'a>(
    broker: &Broker,
    image: &Image,
    context: &RequestContext,
    request: &'a FetchRequest,
    fetcher: Fetcher,
) -> Vec<Target<'a>> {
    let mut targets = Vec::new();
    let access = matches!(fetcher, Fetcher::Consumer { .. }).then_some(&context.access);
    for requested in &request.topics {
        let topic =
            leaders::topic(image, access, context.version, &requested.topic, requested.topic_id);
        for wanted in &requested.partitions {
            let replica =
                leaders::replica(broker, image, topic, wanted.partition).and_then(|replica| {
                    if let Fetcher::Follower { node, epoch } = fetcher {
                        replica.count_fetch(wanted, node, epoch, image)?;
                    }
                    Ok(replica)
                });
            targets.push(Target {
                topic: topic.map_or(TopicId::ZERO, |it| it.id),
                wanted,
                replica,
            });
        }
    }
    targets
}

async fn any_change(changes: &mut [watch::Receiver<Status>], deadline: Instant) -> bool {
    if changes.is_empty() || Instant::now() >= deadline {
        return false;
    }
    let any = select_all(changes.iter_mut().map(|it| Box::pin(it.changed())));
    let has_changed = timeout_at(deadline, any).await.is_ok();
    changes.iter_mut().for_each(watch::Receiver::mark_unchanged);
    has_changed
}

async fn read(
    broker: &Broker,
    targets: &[Target<'_>],
    mut plan: Plan,
    max_bytes: usize,
    is_for_consumer: bool,
) -> Vec<PartitionData> {
    let (mut partitions, mut reads) = (Vec::new(), Vec::new());
    for (target, answer) in targets.iter().zip(std::mem::take(&mut plan.answers)) {
        let diverging = answer
            .diverging
            .map(|it| EpochEndOffset { epoch: it.epoch, end_offset: it.end_offset });
        if let (Ok(replica), Some(read)) = (&target.replica, answer.plan)
            && read.estimated_bytes() > 0
        {
            reads.push((partitions.len(), replica.clone(), read));
        }
        partitions.push(PartitionData {
            partition_index: target.wanted.partition,
            error_code: answer.error_code,
            high_watermark: answer.high_watermark,
            last_stable_offset: answer.stable_offset,
            klamm_clean_everywhere: answer.clean_everywhere,
            log_start_offset: answer.log_start_offset,
            diverging_epoch: diverging.unwrap_or_default(),
            preferred_read_replica: answer.preferred_replica.unwrap_or(NodeId::NONE),
            records: Some(answer.producers.unwrap_or_default()),
            ..PartitionData::default()
        });
    }
    if reads.is_empty() {
        plan.charge(&partitions);
        return partitions;
    }
    reads.sort_by_key(|(position, ..)| plan.is_throttled(*position));
    let read_all = move || {
        let mut total = 0;
        for (position, replica, read) in reads {
            let read = if is_for_consumer {
                replica.read_for_consumer(&read)
            } else {
                replica.read(&read)
            };
            match read {
                // The plans rest on estimates, and a read returns whole batches.
                Ok((records, _)) if total > 0 && total + records.len() > max_bytes => break,
                Ok((records, aborted)) => {
                    let aborted = aborted.iter().map(|it| AbortedTransaction {
                        producer_id: it.producer,
                        first_offset: it.first_offset,
                    });
                    total += records.len();
                    partitions[position].aborted_transactions = Some(aborted.collect());
                    partitions[position].records = Some(records);
                }
                Err(error_code) => partitions[position].error_code = error_code,
            }
        }
        plan.charge(&partitions);
        partitions
    };
    broker.env.blocking(read_all).await
}

fn respond(
    broker: &Broker,
    context: &RequestContext,
    request: &FetchRequest,
    targets: &[Target],
    mut partitions: Vec<PartitionData>,
) -> FetchResponse {
    let mut redirects = Redirects::new(broker);
    for (target, data) in targets.iter().zip(&mut partitions) {
        suit_old_client(data, context.version);
        if Isolation::of_level(request.isolation_level) != Isolation::ReadCommitted {
            data.aborted_transactions = None;
        }
        let (leader_id, leader_epoch) =
            redirects.leader(target.topic, data.partition_index, data.error_code);
        // The leader is of no use without its address, which came with version 16.
        if context.version >= 16 {
            data.current_leader = LeaderIdAndEpoch { leader_id, leader_epoch };
        }
    }
    let mut partitions = partitions.into_iter();
    let responses = request.topics.iter().map(|topic| FetchableTopicResponse {
        topic: topic.topic.clone(),
        topic_id: topic.topic_id,
        partitions: partitions.by_ref().take(topic.partitions.len()).collect(),
    });
    let endpoint =
        |LeaderEndpoint { node_id, host, port, rack }| NodeEndpoint { node_id, host, port, rack };
    FetchResponse {
        responses: responses.collect(),
        node_endpoints: redirects.endpoints(context.listener()).map(endpoint).collect(),
        ..FetchResponse::default()
    }
}

fn suit_old_client(data: &mut PartitionData, version: i16) {
    if version <= 5 && data.error_code == ErrorCode::KAFKA_STORAGE_ERROR {
        data.error_code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
    }
    let has_zstd = |records| {
        batch::batches(records).flatten().any(|it| it.header().compression == Compression::Zstd)
    };
    if version < 10 && data.records.as_deref().is_some_and(has_zstd) {
        data.error_code = ErrorCode::UNSUPPORTED_COMPRESSION_TYPE;
        data.records = PartitionData::default().records;
    }
}
