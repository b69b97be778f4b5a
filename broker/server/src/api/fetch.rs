//! `Fetch`, for consumers and followers: plan, wait until there is enough, then read.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_metadata::Image;
use klamm_metadata::access::Direction;
use klamm_wire::batch::{self, Compression};
use klamm_wire::messages::fetch::{
    FetchRequest, FetchResponse, FetchTopic, FetchableTopicResponse, LeaderIdAndEpoch,
    NodeEndpoint, PartitionData,
};
use klamm_wire::{ErrorCode, PartitionId, TopicId};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::fetch_plan::{Plan, Target, size};
use super::fetch_read::read;
use super::fetch_session::Session;
use super::leaders::{self, LeaderEndpoint, Redirects};
use super::{RequestContext, millis};
use crate::broker::Broker;
use crate::replicas::{Fetcher, Isolation, Watch, Watching};

pub(super) async fn handle(
    broker: &Arc<Broker>,
    context: &RequestContext,
    mut request: FetchRequest,
) -> FetchResponse {
    let (mut topics, slot) =
        (std::mem::take(&mut request.topics), &context.connection.fetch_session);
    let opened = identify(context, &request).and_then(|fetcher| {
        let session = slot.take(broker, &request, &mut topics, fetcher, context.version)?;
        Ok((fetcher, session))
    });
    let (fetcher, mut session) = match opened {
        Ok(opened) => opened,
        Err(error_code) => return FetchResponse { error_code, ..FetchResponse::default() },
    };
    let mut fetch = Fetch {
        broker,
        context,
        request: &request,
        fetcher,
        watch: session.as_ref().map_or_else(Watch::default, |it| it.watch().clone()),
        watching: BTreeMap::new(),
        session: session.as_deref_mut(),
        topics,
        targets: Vec::new(),
    };
    let response = fetch.serve().await;
    slot.put_back(session);
    response
}

struct Fetch<'a> {
    broker: &'a Broker,
    context: &'a RequestContext,
    request: &'a FetchRequest,
    fetcher: Fetcher<'a>,
    session: Option<&'a mut Session>,
    watch: Watch,
    /// One for each, however often it is named. A session keeps these itself.
    watching: BTreeMap<PartitionId, Watching>,
    /// The request's. In a session, those with a partition that is awake.
    topics: Vec<FetchTopic>,
    /// One for each partition of `topics`.
    targets: Vec<Target>,
}

impl Fetch<'_> {
    async fn serve(&mut self) -> FetchResponse {
        let (broker, context, is_for_consumer) =
            (self.broker, self.context, self.fetcher.is_consumer());
        let mut max_bytes = size(self.request.max_bytes).min(broker.config.limits.fetch_max_bytes);
        let quota = is_for_consumer.then(|| context.quota(broker, Direction::Fetch)).flatten();
        let deadline = Instant::now() + millis(self.request.max_wait_ms);
        let mut is_over_quota = false;
        if let Some(quota) = &quota {
            let within_quota = context.until_within_quota(broker, Direction::Fetch);
            is_over_quota = timeout_at(deadline, within_quota).await.is_err();
            max_bytes = max_bytes.min(quota.bytes_per_second.try_into().unwrap_or(usize::MAX));
        }
        let max_bytes = max_bytes.min(broker.memory.fair_share());
        let mut plan = self.plan(max_bytes, deadline).await;
        if is_over_quota {
            plan = plan.without_records();
        }
        let settled: Vec<_> = plan.answers.iter().map(|answer| answer.is_settled).collect();
        // The connection takes over once the response exists. A follower never waits for memory,
        // since the writes that hold it may be waiting for that follower.
        let mut lease = broker.memory.lease();
        match is_for_consumer {
            true => lease.grow(plan.bytes()).await,
            false => lease.add(plan.bytes()),
        }
        let partitions = read(&broker.env, &self.targets, plan, max_bytes, is_for_consumer).await;
        let bytes = partitions.iter().flat_map(|it| &it.records).map(|records| records.len()).sum();
        let throttle_time_ms = quota.map_or(0, |_| context.charge(broker, Direction::Fetch, bytes));
        let mut response = FetchResponse { throttle_time_ms, ..self.respond(partitions) };
        if let Some(session) = &mut self.session {
            session.note(&mut response, settled, bytes);
        }
        response
    }

    /// Waits until there is enough to answer with, or until `deadline`.
    async fn plan(&mut self, max_bytes: usize, deadline: Instant) -> Plan {
        let image = self.broker.image();
        self.locate(0, &image);
        self.count(&image);
        let min_bytes = size(self.request.min_bytes).min(max_bytes);
        let has_entries = self.session.as_ref().is_some_and(|it| !it.is_empty());
        let can_change = has_entries || !self.watching.is_empty();
        // A follower that has more to ask for does that, to keep its connection and its session.
        let can_be_hurried = !self.fetcher.is_consumer();
        let next_records = self.session.as_ref().and_then(|it| it.expects_records_by());
        loop {
            let (changed, known) = (self.watch.take(), self.topics.len());
            if let Some(session) = &mut self.session {
                self.topics.extend(session.wake(changed));
                self.locate(known, &image);
            }
            let replicas = &self.broker.replicas;
            let mut plan = Plan::make(replicas, &self.targets, self.fetcher, max_bytes, &image);
            let now = Instant::now();
            let until = match plan.owes_high_watermark() {
                true => next_records.unwrap_or(now).min(deadline),
                false => deadline,
            };
            if !can_change || now >= until || plan.is_due(min_bytes) {
                return plan;
            }
            tokio::select! {
                biased;
                () = self.watch.changed() => {}
                () = sleep_until(until) => return plan,
                () = plan.tokens() => {}
                () = self.context.connection.until_next_request(), if can_be_hurried => return plan,
            }
        }
    }

    /// Finds and watches the replicas of the topics from `first` on.
    fn locate(&mut self, first: usize, image: &Image) {
        let (context, sight) = (self.context, self.fetcher.sight());
        let access = self.fetcher.is_consumer().then_some(&context.access);
        for named in &self.topics[first..] {
            let topic =
                leaders::topic(image, access, context.version, &named.topic, named.topic_id);
            for wanted in &named.partitions {
                let replica = leaders::replica(self.broker, image, topic, wanted.partition);
                match (&replica, &mut self.session) {
                    (Ok(replica), Some(session)) => session.follow(named, replica, sight),
                    (Ok(replica), None) => {
                        self.watching
                            .entry(replica.id)
                            .or_insert_with(|| self.watch.add(replica, 0, sight));
                    }
                    (Err(_), _) => {}
                }
                let topic = topic.map_or(TopicId::ZERO, |it| it.id);
                self.targets.push(Target { topic, wanted: wanted.clone(), replica });
            }
        }
    }

    /// Takes a follower's word for how far its logs reach.
    fn count(&mut self, image: &Image) {
        let Fetcher::Follower { node, epoch } = self.fetcher else { return };
        self.broker.replicas.note_fetch_by(node, image);
        for target in &mut self.targets {
            if let Ok(replica) = &target.replica
                && let Err(error_code) = replica.count_fetch(&target.wanted, node, epoch, image)
            {
                target.replica = Err(error_code);
            }
        }
    }

    fn respond(&mut self, mut partitions: Vec<PartitionData>) -> FetchResponse {
        let (context, mut redirects) = (self.context, Redirects::new(self.broker));
        for (target, data) in self.targets.iter().zip(&mut partitions) {
            suit_old_client(data, context.version);
            if Isolation::of_level(self.request.isolation_level) != Isolation::ReadCommitted {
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
        let responses = self.topics.drain(..).map(|topic| FetchableTopicResponse {
            partitions: partitions.by_ref().take(topic.partitions.len()).collect(),
            topic: topic.topic,
            topic_id: topic.topic_id,
        });
        let endpoint = |LeaderEndpoint { node_id, host, port, rack }| NodeEndpoint {
            node_id,
            host,
            port,
            rack,
        };
        FetchResponse {
            responses: responses.collect(),
            node_endpoints: redirects.endpoints(context.listener()).map(endpoint).collect(),
            ..FetchResponse::default()
        }
    }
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
