//! The requests about groups: each finds its coordinator, and holds its reply until it may leave.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_coordinator::transactions::Producer;
use klamm_coordinator::{
    Caller, ConsumerHeartbeat, DeleteGroup, DescribeConsumerGroup, DescribeGroup, GroupRequest,
    Operation, join_offset_fetch, split_offset_fetch,
};
use klamm_metadata::OFFSETS_TOPIC;
use klamm_wire::acl::ResourceType;
use klamm_wire::messages::consumer_group_describe::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse,
};
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, member_epoch,
};
use klamm_wire::messages::delete_groups::{DeleteGroupsRequest, DeleteGroupsResponse};
use klamm_wire::messages::describe_groups::{DescribeGroupsRequest, DescribeGroupsResponse};
use klamm_wire::messages::describe_members::{DescribeMembersRequest, DescribeMembersResponse};
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse};
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListGroupsResponse};
use klamm_wire::messages::offset_commit::{OffsetCommitRequest, OffsetCommitResponse};
use klamm_wire::messages::offset_delete::{OffsetDeleteRequest, OffsetDeleteResponse};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchResponse};
use klamm_wire::messages::resets::{
    DescribeResetsRequest, DescribeResetsResponse, ResetOffsetsRequest, ResetOffsetsResponse,
};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use klamm_wire::messages::txn_offset_commit::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use klamm_wire::{ErrorCode, Serial};
use tokio::time::Instant;

use super::coordinator::Coordinator;
use super::coordinator_of;
use crate::api::RequestContext;
use crate::broker::Broker;
use crate::internal::Held;
use crate::{lifecycle, transactions};

/// From here on, `TxnOffsetCommit` adds the group to the transaction by itself (KIP-890).
const ENLISTING_VERSION: i16 = 5;

type Route = fn(&Broker, &str) -> Result<Arc<Coordinator>, ErrorCode>;

/// For the requests whose retries would pile up records that cannot commit.
fn writable_coordinator_of(broker: &Broker, group_id: &str) -> Result<Arc<Coordinator>, ErrorCode> {
    let coordinator = coordinator_of(broker, group_id)?;
    if coordinator.partition.lacks_replicas() {
        return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
    }
    Ok(coordinator)
}

/// For heartbeats and reads, which write nothing and so would never show that this broker has been
/// replaced. Its successor would then expire members that are alive and reading.
fn undisputed_coordinator_of(
    broker: &Broker,
    group_id: &str,
) -> Result<Arc<Coordinator>, ErrorCode> {
    let coordinator = coordinator_of(broker, group_id)?;
    if lifecycle::is_cut_off(broker) && coordinator.partition.lacks_replicas() {
        return Err(ErrorCode::NOT_COORDINATOR);
    }
    Ok(coordinator)
}

/// Tools expect the host as Java prints an address.
fn client_host(context: &RequestContext) -> String {
    format!("/{}", context.connection.peer.ip().to_canonical())
}

fn caller<'a>(context: &'a RequestContext, client_host: &'a str) -> Caller<'a> {
    let principal = context.access.principal.as_str();
    Caller { version: context.version, client_id: &context.client_id, client_host, principal }
}

fn commit_deadline(broker: &Broker) -> Instant {
    Instant::now() + broker.config.groups.commit_timeout
}

async fn finish<R: GroupRequest>(
    request: &R,
    held: Result<Held<R::Reply>, ErrorCode>,
    context: &RequestContext,
    deadline: Instant,
) -> R::Reply {
    let reply = async { held?.release(deadline).await };
    reply.await.unwrap_or_else(|error| request.refusal(error, context.version))
}

fn start<O: Operation>(
    broker: &Broker,
    context: &RequestContext,
    route: Route,
    operation: &O,
) -> Result<Held<O::Reply>, ErrorCode> {
    route(broker, operation.group_id())?.apply(broker, operation, context.version)
}

async fn serve<O: Operation>(
    broker: &Broker,
    context: &RequestContext,
    route: Route,
    operation: O,
) -> O::Reply {
    let held = start(broker, context, route, &operation);
    finish(&operation, held, context, commit_deadline(broker)).await
}

/// Starts all before it waits for any. A group that is named again is refused, since a few bytes
/// must not buy another copy of a large answer.
async fn serve_each<O: Operation>(
    broker: &Broker,
    context: &RequestContext,
    route: Route,
    operations: Vec<O>,
) -> Vec<O::Reply> {
    let mut seen = BTreeSet::new();
    let mut started = Vec::with_capacity(operations.len());
    for operation in &operations {
        let is_first = seen.insert(operation.group_id());
        started.push(if is_first {
            start(broker, context, route, operation)
        } else {
            Err(ErrorCode::INVALID_REQUEST)
        });
    }
    let (deadline, mut replies) = (commit_deadline(broker), Vec::with_capacity(started.len()));
    for (operation, held) in operations.iter().zip(started) {
        replies.push(finish(operation, held, context, deadline).await);
    }
    replies
}

/// Keeps the first of each.
fn distinct(mut ids: Vec<String>) -> impl Iterator<Item = String> {
    let mut seen = BTreeSet::new();
    ids.retain(|id| seen.insert(id.clone()));
    ids.into_iter()
}

pub(crate) async fn join_group(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: JoinGroupRequest,
) -> JoinGroupResponse {
    let host = client_host(context);
    let caller = caller(context, &host);
    let held = async {
        writable_coordinator_of(broker, &request.group_id)?.join(broker, &request, &caller).await
    }
    .await;
    finish(&request, held, context, commit_deadline(broker)).await
}

pub(crate) async fn sync_group(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: SyncGroupRequest,
) -> SyncGroupResponse {
    let held =
        async { coordinator_of(broker, &request.group_id)?.sync(broker, &request).await }.await;
    finish(&request, held, context, commit_deadline(broker)).await
}

pub(crate) async fn heartbeat(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: HeartbeatRequest,
) -> HeartbeatResponse {
    serve(broker, context, undisputed_coordinator_of, request).await
}

pub(crate) async fn consumer_group_heartbeat(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: ConsumerGroupHeartbeatRequest,
) -> ConsumerGroupHeartbeatResponse {
    let route: Route = match request.member_epoch {
        member_epoch::JOIN => writable_coordinator_of,
        _ => undisputed_coordinator_of,
    };
    let (host, random) = (client_host(context), broker.env.random_uuid().0);
    let heartbeat = ConsumerHeartbeat { request: &request, caller: caller(context, &host), random };
    serve(broker, context, route, heartbeat).await
}

pub(crate) async fn leave_group(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: LeaveGroupRequest,
) -> LeaveGroupResponse {
    serve(broker, context, coordinator_of, request).await
}

pub(crate) async fn offset_commit(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: OffsetCommitRequest,
) -> OffsetCommitResponse {
    serve(broker, context, writable_coordinator_of, request).await
}

pub(crate) async fn txn_offset_commit(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: TxnOffsetCommitRequest,
) -> TxnOffsetCommitResponse {
    let held = async {
        let coordinator = writable_coordinator_of(broker, &request.group_id)?;
        let stage = |confirmed| coordinator.stage(broker, &request, context.version, confirmed);
        let mut staged = stage(Serial::NONE)?;
        if staged.as_ref().is_err_and(|error| error.needs_confirmation()) {
            let id = request.transactional_id.clone();
            let producer = Producer { id: request.producer_id, epoch: request.producer_epoch };
            let partitions = vec![(OFFSETS_TOPIC.to_owned(), coordinator.partition.id.index)];
            let may_add = context.version >= ENLISTING_VERSION;
            staged =
                stage(transactions::confirm(broker, id, producer, partitions, may_add).await?)?;
        }
        staged.map_err(|error| error.code())
    };
    finish(&request, held.await, context, commit_deadline(broker)).await
}

pub(crate) async fn offset_fetch(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: OffsetFetchRequest,
) -> OffsetFetchResponse {
    let groups = split_offset_fetch(request, context.version);
    join_offset_fetch(serve_each(broker, context, coordinator_of, groups).await, context.version)
}

pub(crate) async fn offset_delete(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: OffsetDeleteRequest,
) -> OffsetDeleteResponse {
    serve(broker, context, writable_coordinator_of, request).await
}

pub(crate) async fn reset_offsets(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: ResetOffsetsRequest,
) -> ResetOffsetsResponse {
    serve(broker, context, writable_coordinator_of, request).await
}

/// It waits for the commit, or it could show a reset that a failover takes back.
pub(crate) async fn describe_resets(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: DescribeResetsRequest,
) -> DescribeResetsResponse {
    serve(broker, context, undisputed_coordinator_of, request).await
}

/// It waits for the commit, since the next pod of a roll is stopped on the strength of it.
pub(crate) async fn describe_members(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: DescribeMembersRequest,
) -> DescribeMembersResponse {
    serve(broker, context, undisputed_coordinator_of, request).await
}

/// Like `ListGroups`, it waits for no commit: people need both most while replication is stuck.
fn describe<O: Operation>(broker: &Broker, context: &RequestContext, group: O) -> O::Reply {
    let reply = start(broker, context, coordinator_of, &group).and_then(Held::release_uncommitted);
    reply.unwrap_or_else(|error| group.refusal(error, context.version))
}

pub(crate) async fn consumer_group_describe(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: ConsumerGroupDescribeRequest,
) -> ConsumerGroupDescribeResponse {
    let groups = distinct(request.group_ids).map(|id| {
        let mut group = describe(broker, context, DescribeConsumerGroup(id));
        if request.include_authorized_operations && group.error_code.is_ok() {
            group.authorized_operations = ResourceType::Group.operation_bits();
        }
        group
    });
    ConsumerGroupDescribeResponse { groups: groups.collect(), ..Default::default() }
}

pub(crate) async fn describe_groups(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: DescribeGroupsRequest,
) -> DescribeGroupsResponse {
    let groups = distinct(request.groups).map(|id| describe(broker, context, DescribeGroup(id)));
    let mut groups: Vec<_> = groups.collect();
    if request.include_authorized_operations {
        for group in groups.iter_mut().filter(|group| group.error_code.is_ok()) {
            group.authorized_operations = ResourceType::Group.operation_bits();
        }
    }
    DescribeGroupsResponse { groups, ..Default::default() }
}

pub(crate) async fn delete_groups(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: DeleteGroupsRequest,
) -> DeleteGroupsResponse {
    let wanted = distinct(request.groups_names).map(DeleteGroup).collect();
    let results = serve_each(broker, context, writable_coordinator_of, wanted).await;
    DeleteGroupsResponse { results, ..Default::default() }
}

pub(crate) async fn list_groups(
    broker: &Arc<Broker>,
    _context: &RequestContext,
    request: ListGroupsRequest,
) -> ListGroupsResponse {
    match broker.groups.list(broker, |coordinator| coordinator.list(broker, &request)) {
        Ok(groups) => ListGroupsResponse { groups, ..Default::default() },
        Err(error_code) => ListGroupsResponse { error_code, ..Default::default() },
    }
}
