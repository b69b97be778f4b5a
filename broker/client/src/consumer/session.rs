//! One member's calls to its group's coordinator.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse, JoinGroupResponseMember,
};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use klamm_wire::{ErrorCode, Request};
use tokio::time::{Instant, sleep};

use super::assignor::{self, PartitionCounts, Subscriber};
use super::ledger::Offsets;
use crate::cluster::{Cluster, Topics};
use crate::config::wire_millis;
use crate::consumer_protocol::{self, PROTOCOL_TYPE};
use crate::error::Answer;
use crate::metadata::by_topic;
use crate::retry::after;
use crate::{Address, Admin, Error, GroupConfig, Result, TopicPartition};

/// How often a waiting member looks at what no broker would tell it unasked.
const WATCH_INTERVAL: Duration = Duration::from_secs(3);

/// What a failed call means for a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Setback {
    /// Find the coordinator, and call again.
    Passing,
    /// Commit, then join again.
    Rebalance,
    /// The group has moved on and takes no commit. Join again.
    GenerationLost,
    /// Likewise, with a new member id.
    MemberUnknown,
    Fatal,
}

impl Setback {
    pub fn of(error: &Error) -> Self {
        match error.code() {
            Some(ErrorCode::REBALANCE_IN_PROGRESS | ErrorCode::MEMBER_ID_REQUIRED) => {
                Self::Rebalance
            }
            Some(ErrorCode::ILLEGAL_GENERATION) => Self::GenerationLost,
            Some(ErrorCode::UNKNOWN_MEMBER_ID) => Self::MemberUnknown,
            _ if error.is_retriable() => Self::Passing,
            _ => Self::Fatal,
        }
    }
}

pub(super) struct Assignment {
    pub partitions: Vec<TopicPartition>,
    /// For the group's leader: the partitions of the group's topics that were shared out.
    pub basis: Option<PartitionCounts>,
}

/// Each call makes one attempt, and leaves the session ready for the next.
pub(super) struct Session {
    cluster: Cluster,
    config: GroupConfig,
    rack: Option<String>,
    coordinator: Option<Address>,
    member_id: String,
    generation: Option<i32>,
}

impl Session {
    pub fn new(cluster: Cluster, config: GroupConfig, rack: Option<String>) -> Self {
        Self {
            cluster,
            config,
            rack,
            coordinator: None,
            member_id: String::new(),
            generation: None,
        }
    }

    pub fn config(&self) -> &GroupConfig {
        &self.config
    }

    /// Whether there is a generation to heartbeat and commit in.
    pub fn is_current(&self) -> bool {
        self.generation.is_some()
    }

    /// Takes note of a failed call.
    pub fn suffer(&mut self, error: &Error) -> Setback {
        let setback = Setback::of(error);
        match setback {
            Setback::Passing => {
                self.coordinator = None;
                self.cluster.try_another_broker();
            }
            Setback::GenerationLost => self.generation = None,
            Setback::MemberUnknown => {
                self.generation = None;
                self.member_id.clear();
            }
            Setback::Rebalance | Setback::Fatal => {}
        }
        setback
    }

    pub async fn join(&mut self) -> Result<Assignment> {
        self.generation = None;
        let joined = self.join_group().await?;
        let (basis, assignments) = if joined.leader == self.member_id {
            let (basis, assignments) = self.lead(&joined).await?;
            (Some(basis), assignments)
        } else {
            (None, Vec::new())
        };
        let request = SyncGroupRequest {
            group_id: self.config.group_id.clone(),
            generation_id: joined.generation_id,
            member_id: self.member_id.clone(),
            group_instance_id: self.config.instance_id.clone(),
            protocol_type: Some(PROTOCOL_TYPE.to_owned()),
            protocol_name: Some(assignor::NAME.to_owned()),
            assignments,
        };
        let answer = self.call_and_wait(&request).await?;
        self.check(&answer, answer.body.error_code)?;
        let partitions = consumer_protocol::decode_assignment(&answer.body.assignment)
            .map_err(|error| answer.unusable(format_args!("the group's assignment: {error}")))?;
        self.generation = Some(joined.generation_id);
        Ok(Assignment { partitions, basis })
    }

    async fn join_group(&mut self) -> Result<JoinGroupResponse> {
        let metadata =
            consumer_protocol::encode_subscription(&self.config.topics, self.rack.as_deref())?;
        let request = JoinGroupRequest {
            group_id: self.config.group_id.clone(),
            session_timeout_ms: wire_millis(self.config.session_timeout),
            rebalance_timeout_ms: wire_millis(self.config.rebalance_timeout),
            member_id: self.member_id.clone(),
            group_instance_id: self.config.instance_id.clone(),
            protocol_type: PROTOCOL_TYPE.to_owned(),
            protocols: vec![JoinGroupRequestProtocol { name: assignor::NAME.to_owned(), metadata }],
            reason: None,
        };
        let answer = self.call_and_wait(&request).await?;
        if matches!(answer.body.error_code, ErrorCode::NONE | ErrorCode::MEMBER_ID_REQUIRED) {
            self.member_id.clone_from(&answer.body.member_id);
        }
        self.check(&answer, answer.body.error_code)?;
        Ok(answer.body)
    }

    /// Shares out the partitions.
    async fn lead(
        &self,
        joined: &JoinGroupResponse,
    ) -> Result<(PartitionCounts, Vec<SyncGroupRequestAssignment>)> {
        let subscribers: Vec<_> = joined.members.iter().map(subscriber).collect();
        let topics: BTreeSet<_> =
            subscribers.iter().flat_map(|member| member.topics.clone()).collect();
        if joined.skip_assignment {
            return Ok((self.assigned_counts(topics).await?, Vec::new()));
        }
        let topics = Vec::from_iter(topics);
        let counts = self
            .cluster
            .retry(|deadline| partition_counts(&self.cluster, &topics, deadline))
            .await?;
        for (topic, _) in counts.iter().filter(|(_, count)| **count == 0) {
            tracing::warn!("topic {topic} does not exist; waiting for it");
        }
        let mut assignments = Vec::new();
        for (member_id, share) in assignor::assign(&subscribers, &counts) {
            let assignment = consumer_protocol::encode_assignment(&share)?;
            assignments.push(SyncGroupRequestAssignment { member_id, assignment });
        }
        Ok((counts, assignments))
    }

    /// What the standing assignment covers. A static leader that comes back does not assign
    /// (KIP-814), yet it alone would notice partitions that were added while it was away.
    async fn assigned_counts(&self, topics: BTreeSet<String>) -> Result<PartitionCounts> {
        let group = Admin::over(self.cluster.clone()).describe_group(&self.config.group_id).await?;
        let mut counts: PartitionCounts = topics.into_iter().map(|topic| (topic, 0)).collect();
        for held in
            group.iter().flat_map(|group| &group.members).flat_map(|member| &member.assignment)
        {
            counts.entry(held.topic.clone()).and_modify(|count| *count += 1);
        }
        Ok(counts)
    }

    pub async fn heartbeat(&mut self) -> Result<()> {
        let Some(generation_id) = self.generation else { return Ok(()) };
        let request = HeartbeatRequest {
            group_id: self.config.group_id.clone(),
            generation_id,
            member_id: self.member_id.clone(),
            group_instance_id: self.config.instance_id.clone(),
        };
        let answer = self.call(&request).await?;
        self.check(&answer, answer.body.error_code)
    }

    pub async fn commit(&mut self, offsets: &Offsets) -> Result<()> {
        let Some(generation) = self.generation else {
            let group = &self.config.group_id;
            return Err(Error::Invalid(format!("group {group} has moved on without this member")));
        };
        let entries = offsets.iter().map(|(partition, offset)| {
            let entry = OffsetCommitRequestPartition {
                partition_index: partition.partition,
                committed_offset: *offset,
                ..Default::default()
            };
            (partition, entry)
        });
        let topic = |(name, partitions)| OffsetCommitRequestTopic {
            name,
            partitions,
            ..Default::default()
        };
        let request = OffsetCommitRequest {
            group_id: self.config.group_id.clone(),
            generation_id_or_member_epoch: generation,
            member_id: self.member_id.clone(),
            group_instance_id: self.config.instance_id.clone(),
            topics: by_topic(entries).into_iter().map(topic).collect(),
            ..Default::default()
        };
        let answer = self.call(&request).await?;
        let mut results = answer.body.topics.iter().flat_map(|topic| &topic.partitions);
        results.try_for_each(|result| self.check(&answer, result.error_code))
    }

    /// A static member stays, so that its partitions wait for its return.
    pub async fn leave(&mut self) -> Result<()> {
        if self.config.instance_id.is_some() || self.member_id.is_empty() {
            return Ok(());
        }
        let member = MemberIdentity {
            member_id: self.member_id.clone(),
            group_instance_id: None,
            reason: Some("the consumer is closing".to_owned()),
        };
        let group_id = self.config.group_id.clone();
        let request = LeaveGroupRequest { group_id, members: vec![member], ..Default::default() };
        let answer = self.call(&request).await?;
        self.check(&answer, answer.body.error_code)
    }

    fn check<T>(&self, answer: &Answer<T>, code: ErrorCode) -> Result<()> {
        let explanation = match code {
            ErrorCode::FENCED_INSTANCE_ID => Some("another member has taken this instance id"),
            ErrorCode::INCONSISTENT_GROUP_PROTOCOL => {
                Some("its members do not all offer the range assignor")
            }
            ErrorCode::INVALID_SESSION_TIMEOUT => Some(
                "the session timeout is outside the brokers' group.min.session.timeout.ms and \
                 group.max.session.timeout.ms",
            ),
            _ => None,
        };
        answer.check(format_args!("group {}", self.config.group_id), code, explanation)
    }

    /// Gives up soon enough to find a new coordinator before the session runs out.
    async fn call<R: Request + Sync>(&mut self, request: &R) -> Result<Answer<R::Response>> {
        let coordinator = self.coordinator().await?;
        self.cluster.call(&coordinator, request, after(self.config.session_timeout / 3)).await
    }

    /// For a request that is held until the other members have come. A coordinator that has died
    /// looks just the same, so this watches for its successor meanwhile.
    async fn call_and_wait<R: Request + Sync>(
        &mut self,
        request: &R,
    ) -> Result<Answer<R::Response>> {
        let coordinator = self.coordinator().await?;
        let deadline = after(self.config.rebalance_timeout) + self.cluster.config().request_timeout;
        let moved = async {
            loop {
                sleep(WATCH_INTERVAL).await;
                if self.find_coordinator().await.is_ok_and(|found| found != coordinator) {
                    return Error::NoAnswer { address: coordinator.clone(), api: R::KEY };
                }
            }
        };
        tokio::select! {
            answer = self.cluster.call_patiently(&coordinator, request, deadline) => answer,
            error = moved => Err(error),
        }
    }

    async fn coordinator(&mut self) -> Result<Address> {
        let coordinator = match self.coordinator.clone() {
            Some(known) => known,
            None => self.find_coordinator().await?,
        };
        Ok(self.coordinator.insert(coordinator).clone())
    }

    async fn find_coordinator(&self) -> Result<Address> {
        let deadline = after(self.cluster.config().connect_timeout);
        self.cluster.coordinator(&self.config.group_id, deadline).await
    }
}

/// A member whose subscription cannot be read gets nothing, and the others carry on.
fn subscriber(member: &JoinGroupResponseMember) -> Subscriber {
    let topics = consumer_protocol::decode_subscription(&member.metadata).unwrap_or_else(|error| {
        tracing::warn!("cannot read the subscription of member {}: {error}", member.member_id);
        Vec::new()
    });
    Subscriber {
        member_id: member.member_id.clone(),
        instance_id: member.group_instance_id.clone(),
        topics: topics.into_iter().collect(),
    }
}

/// A topic that does not exist has 0.
async fn partition_counts(
    cluster: &Cluster,
    topics: &[String],
    deadline: Instant,
) -> Result<PartitionCounts> {
    let metadata = cluster.metadata(Topics::Named(topics), deadline).await?;
    let count = |name| metadata.topics.get(name).map_or(0, |topic| topic.partitions.len());
    Ok(topics.iter().map(|name| (name.clone(), count(name))).collect())
}

/// Waits until a topic has come, gone or grown. Only the leader has a `basis`, and only its
/// joining again makes the group rebalance.
pub(super) async fn outdated(cluster: &Cluster, basis: Option<&PartitionCounts>) {
    let Some(basis) = basis else { return std::future::pending().await };
    let topics = Vec::from_iter(basis.keys().cloned());
    loop {
        sleep(WATCH_INTERVAL).await;
        let counts = partition_counts(cluster, &topics, cluster.request_deadline()).await;
        if counts.is_ok_and(|counts| counts != *basis) {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_has_its_remedy() {
        for (code, setback) in [
            (ErrorCode::NOT_COORDINATOR, Setback::Passing),
            (ErrorCode::COORDINATOR_LOAD_IN_PROGRESS, Setback::Passing),
            (ErrorCode::REBALANCE_IN_PROGRESS, Setback::Rebalance),
            (ErrorCode::MEMBER_ID_REQUIRED, Setback::Rebalance),
            (ErrorCode::ILLEGAL_GENERATION, Setback::GenerationLost),
            (ErrorCode::UNKNOWN_MEMBER_ID, Setback::MemberUnknown),
            (ErrorCode::FENCED_INSTANCE_ID, Setback::Fatal),
            (ErrorCode::INVALID_SESSION_TIMEOUT, Setback::Fatal),
        ] {
            let answer = Answer { from: "broker:1".parse().unwrap(), body: () };
            assert_eq!(Setback::of(&answer.check("g", code, None).unwrap_err()), setback, "{code}");
        }
    }
}
