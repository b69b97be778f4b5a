//! What a member does under either protocol: it holds partitions, and commits offsets for them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::{ErrorCode, NodeId, PartitionId, Request};
use rand::RngExt;
use rand::seq::IteratorRandom;
use tokio::time::sleep;
use tracing::debug;

use super::{Group, Kind};
use crate::checks::Moment;
use crate::clients::committer::find_coordinator;
use crate::clients::{Client, TIMEOUT};
use crate::clock::ms;

pub const REBALANCE_TIMEOUT_MS: i32 = 1000;
const MEAN_HEARTBEAT_INTERVAL: Duration = ms(150);
/// The share of heartbeats after which a member freezes.
const FREEZES: f64 = 0.05;
/// Stands for a request that got no answer, and may yet arrive.
pub const UNANSWERED: ErrorCode = ErrorCode::NETWORK_EXCEPTION;
const COMMIT_REFUSALS: [ErrorCode; 4] = [
    ErrorCode::ILLEGAL_GENERATION,
    ErrorCode::REBALANCE_IN_PROGRESS,
    ErrorCode::STALE_MEMBER_EPOCH,
    ErrorCode::UNKNOWN_MEMBER_ID,
];

pub type Partitions = BTreeSet<PartitionId>;

pub struct Member<'a> {
    pub client: &'a mut Client,
    pub group: &'a Group,
    pub instance: Option<String>,
    pub id: String,
    /// Or its generation.
    pub epoch: i32,
    seat: usize,
    coordinator: Option<NodeId>,
    /// Since when.
    held: BTreeMap<PartitionId, Moment>,
}

impl<'a> Member<'a> {
    pub fn new(
        client: &'a mut Client,
        group: &'a Group,
        seat: usize,
        instance: Option<String>,
    ) -> Self {
        let (id, held) = (String::new(), BTreeMap::new());
        Self { client, group, instance, id, epoch: 0, seat, coordinator: None, held }
    }

    pub fn log(&self, event: impl Display) {
        let Self { group, seat, id, epoch, .. } = self;
        debug!("group {}, seat {seat}, {id:?} in epoch {epoch}: {event}", group.name);
    }

    pub fn held(&self) -> Partitions {
        self.held.keys().copied().collect()
    }

    /// Asks the coordinator, once there is one. Any error but those `expected`, and those that
    /// every client retries, fails the run.
    pub async fn ask<R: Request>(
        &mut self,
        request: &R,
        code_of: impl Fn(&R::Response) -> ErrorCode,
        expected: &[ErrorCode],
    ) -> (ErrorCode, Option<R::Response>) {
        let node = loop {
            if let Some(node) = self.coordinator.take() {
                break node;
            }
            self.client.idle(ms(50)).await;
            self.coordinator = find_coordinator(self.client).await;
        };
        // A join waits for the other members.
        let limit = TIMEOUT + ms(REBALANCE_TIMEOUT_MS.unsigned_abs().into()) / 2;
        let response = self.client.call_within(node, request, limit).await;
        let code = response.as_ref().map_or(UNANSWERED, code_of);
        // A join that was given up may arrive late, and replace the member that sent it.
        let is_fenced = self.instance.is_some() && code == ErrorCode::FENCED_INSTANCE_ID;
        let what = format!("{} of group {}", R::KEY, self.group.name);
        if is_fenced || expected.contains(&code) || self.client.accepts(node, &what, code) {
            self.coordinator = Some(node);
        }
        if !code.is_ok() {
            self.log(format_args!("broker {node} answers {} with {code}", R::KEY));
        }
        (code, response)
    }

    /// Tells the checks what the coordinator has assigned to it in its epoch.
    pub fn witness(&mut self, assigned: &Partitions) {
        self.log(format_args!("is assigned {:?}", self.names(assigned)));
        // Epochs start over when an empty group changes its protocol.
        if self.group.kind != Kind::Mixed {
            let mut history = self.group.history.borrow_mut();
            for &id in assigned {
                self.client.world.check(history.of(id).granted(self.owner(), self.epoch));
            }
        }
    }

    /// Commits at once, which shows up a predecessor that has yet to let go.
    pub async fn take(&mut self, partitions: &Partitions) {
        let since = self.group.history.borrow_mut().now();
        self.held.extend(partitions.iter().map(|&id| (id, since)));
        partitions.iter().for_each(|_| self.client.world.count("partitions granted to members"));
        self.commit(partitions).await;
    }

    /// Takes its time, and commits last.
    pub async fn release(&mut self, partitions: &Partitions) {
        self.group.history.borrow_mut().stirs(self.seat);
        if !partitions.is_empty() {
            self.client.idle(ms(60)).await;
            self.commit(partitions).await;
            self.held.retain(|id, _| !partitions.contains(id));
            self.log(format_args!("has released {:?}", self.names(partitions)));
        }
    }

    /// It has learnt that it is out of the group.
    pub fn lose_all(&mut self) {
        self.group.history.borrow_mut().stirs(self.seat);
        self.client.world.count("group members that were fenced");
        self.held.clear();
        self.epoch = 0;
    }

    /// What it does between two heartbeats. `is_at_rest` if the last one asked nothing of it.
    pub async fn work(&mut self, is_at_rest: bool) {
        let held = self.held();
        if is_at_rest && self.client.world.is_calm.get() {
            if self.commit(&held).await {
                self.group.history.borrow_mut().rests(self.seat, self.epoch, held);
            }
        } else {
            if !self.client.world.is_calm.get() && self.client.random.random_bool(FREEZES) {
                self.freeze().await;
            }
            // One at a time, so that a lost commit is not covered at once by the next.
            let one = held.into_iter().choose(&mut self.client.random);
            self.commit(&one.into_iter().collect()).await;
        }
        self.client.idle(MEAN_HEARTBEAT_INTERVAL).await;
    }

    /// Often for longer than its session. It carries on as if nothing had happened.
    async fn freeze(&mut self) {
        self.log("freezes");
        self.client.world.count("group members that froze");
        sleep(ms(self.client.random.random_range(1000..2200))).await;
    }

    /// Returns whether all were accepted.
    async fn commit(&mut self, partitions: &Partitions) -> bool {
        let mut are_accepted = true;
        for &id in partitions {
            are_accepted &= self.commit_one(id).await;
        }
        are_accepted
    }

    async fn commit_one(&mut self, id: PartitionId) -> bool {
        let history = &self.group.history;
        let sent = history.borrow_mut().now();
        history.borrow_mut().of(id).commit_sent(sent);
        let partitions = vec![OffsetCommitRequestPartition {
            partition_index: id.index,
            committed_offset: sent,
            ..Default::default()
        }];
        let request = OffsetCommitRequest {
            group_id: self.group.name.clone(),
            generation_id_or_member_epoch: self.epoch,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            topics: vec![OffsetCommitRequestTopic {
                topic_id: id.topic,
                partitions,
                ..Default::default()
            }],
            ..Default::default()
        };
        let (code, _) =
            self.ask(&request, |it| it.topics[0].partitions[0].error_code, &COMMIT_REFUSALS).await;
        let (world, mut history) = (&self.client.world, history.borrow_mut());
        if code.is_ok() {
            self.log(format_args!("has committed {sent} for {:?}", self.names(&[id].into())));
            let (now, span) = (history.now(), (self.held[&id], sent));
            world.check(history.of(id).commit_accepted(self.owner(), span, now));
            world.count("members' commits that were accepted");
        } else if !code.is_retriable() {
            history.of(id).commit_refused(sent);
            world.count("members' commits that were refused");
        }
        code.is_ok()
    }

    /// A static member is the same owner after a restart.
    fn owner(&self) -> &str {
        self.instance.as_deref().unwrap_or(&self.id)
    }

    fn names(&self, partitions: &Partitions) -> Vec<String> {
        partitions.iter().map(|id| format!("{}-{}", self.group.partitions[id], id.index)).collect()
    }
}
