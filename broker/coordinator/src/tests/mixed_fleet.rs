//! Clients of every kind come, go and change protocol, while replies are lost and the coordinator
//! moves in the middle of a write.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_wire::messages::consumer_group_heartbeat::member_epoch::{LEAVE, LEAVE_FOR_NOW};
use klamm_wire::messages::consumer_group_heartbeat::*;
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartition, decode_versioned,
    encode_versioned,
};
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::*;
use klamm_wire::messages::leave_group::LeaveGroupRequest;
use klamm_wire::messages::sync_group::*;
use klamm_wire::{ErrorCode, TopicId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::readers::join_request;
use super::stage::*;
use crate::record::Record;
use crate::*;

const CLIENTS: usize = 4;
/// Nobody is overdue, since a classic group goes on without an overdue static member that reads.
const NEVER_MS: i32 = i32::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Consumer,
    Eager,
    Cooperative,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Act(usize),
    ActAndLoseTheReply(usize),
    /// Only so many of the action's records survive.
    ActAndFailOver(usize, usize),
    Stop(usize),
    Crash(usize),
    Start(usize, Kind),
    Wait(u64),
}

#[derive(Debug)]
enum Next {
    Join,
    Sync(Vec<JoinGroupResponseMember>),
    Await(Ticket),
    Heartbeat,
}

#[derive(Debug)]
struct Client {
    kind: Kind,
    instance: Option<String>,
    id: String,
    epoch: i32,
    owned: BTreeSet<i32>,
    next: Next,
}

struct Fleet {
    stage: Stage,
    topic: TopicId,
    clients: BTreeMap<usize, Client>,
    records: Vec<Record>,
    serial: u64,
}

fn orders(indexes: &BTreeSet<i32>) -> Vec<TopicPartition> {
    vec![TopicPartition { topic: "orders".into(), partitions: indexes.iter().copied().collect() }]
}

fn indexes(topics: Vec<TopicPartition>) -> BTreeSet<i32> {
    topics.into_iter().flat_map(|topic| topic.partitions).collect()
}

/// A leader's round robin, which withholds what another member still owns.
fn lead(members: &[JoinGroupResponseMember]) -> Vec<SyncGroupRequestAssignment> {
    let owned = |member: &JoinGroupResponseMember| {
        let (_, it): (_, ConsumerProtocolSubscription) =
            decode_versioned(member.metadata.clone()).unwrap();
        indexes(it.owned_partitions)
    };
    let assign = |(first, member): (i32, &JoinGroupResponseMember)| {
        let is_free =
            |it: &i32| members.iter().all(|other| other == member || !owned(other).contains(it));
        let share = (first..4).step_by(members.len()).filter(is_free).collect();
        let assignment =
            ConsumerProtocolAssignment { assigned_partitions: orders(&share), user_data: None };
        let assignment = encode_versioned(&assignment, 3).unwrap();
        SyncGroupRequestAssignment { member_id: member.member_id.clone(), assignment }
    };
    (0..).zip(members).map(assign).collect()
}

impl Client {
    fn heartbeat(&self, topic_id: TopicId) -> ConsumerGroupHeartbeatRequest {
        let owned = self.owned.iter().map(|&it| TopicPartitions { topic_id, partitions: vec![it] });
        ConsumerGroupHeartbeatRequest {
            member_epoch: self.epoch,
            instance_id: self.instance.clone(),
            rebalance_timeout_ms: NEVER_MS,
            topic_partitions: Some(owned.collect()),
            ..join_request(&self.id)
        }
    }

    fn join(&mut self) -> JoinGroupRequest {
        if self.kind == Kind::Eager {
            self.owned.clear();
        }
        let subscription = ConsumerProtocolSubscription {
            topics: vec!["orders".into()],
            owned_partitions: orders(&self.owned),
            generation_id: self.epoch,
            ..Default::default()
        };
        let metadata = encode_versioned(&subscription, 3).unwrap();
        JoinGroupRequest {
            group_id: GROUP.into(),
            session_timeout_ms: SESSION.as_millis().try_into().unwrap(),
            rebalance_timeout_ms: NEVER_MS,
            member_id: self.id.clone(),
            group_instance_id: self.instance.clone(),
            protocol_type: "consumer".into(),
            protocols: vec![JoinGroupRequestProtocol { name: "sticky".into(), metadata }],
            reason: None,
        }
    }

    fn hear(&mut self, error: ErrorCode) {
        if error.is_ok() {
            return;
        }
        self.next = Next::Join;
        if error != ErrorCode::REBALANCE_IN_PROGRESS {
            (self.owned, self.epoch) = (BTreeSet::new(), 0);
        }
        let is_out = [ErrorCode::UNKNOWN_MEMBER_ID, ErrorCode::FENCED_INSTANCE_ID].contains(&error);
        if is_out && self.kind != Kind::Consumer {
            self.id.clear();
        }
    }
}

impl Fleet {
    /// Sends the client's next request. A reply that comes at once is taken in if it `arrives`.
    fn act(&mut self, index: usize, arrives: bool) {
        let Some(client) = self.clients.get_mut(&index) else { return };
        self.serial += 1;
        let (ticket, random) = (Ticket(self.serial), u128::from(self.serial).to_be_bytes());
        let (shard, context) = (&mut self.stage.shard, self.stage.world.context());
        let caller =
            Caller { version: 9, client_id: "client", client_host: "/10.0.0.1", principal: "" };
        let (group_id, member_id) = (GROUP.to_owned(), client.id.clone());
        let (generation_id, group_instance_id) = (client.epoch, client.instance.clone());
        match &client.next {
            _ if client.kind == Kind::Consumer => {
                let heartbeat =
                    ConsumerHeartbeat { request: &client.heartbeat(self.topic), caller, random };
                let reply = heartbeat.apply(shard, &context, 1).unwrap();
                if arrives {
                    client.hear(reply.error_code);
                    if let Some(assignment) = reply.assignment {
                        let topics = assignment.topic_partitions.into_iter();
                        client.owned = topics.flat_map(|topic| topic.partitions).collect();
                        client.epoch = reply.member_epoch;
                    }
                }
            }
            Next::Await(_) => {}
            Next::Join => {
                shard.join_group(ticket, &client.join(), &caller, random, &context);
                client.next = if arrives { Next::Await(ticket) } else { Next::Join };
            }
            Next::Sync(members) => {
                let assignments = lead(members);
                let request = SyncGroupRequest {
                    group_id,
                    generation_id,
                    member_id,
                    group_instance_id,
                    assignments,
                    ..Default::default()
                };
                shard.sync_group(ticket, &request, &context);
                client.next = if arrives { Next::Await(ticket) } else { Next::Join };
            }
            Next::Heartbeat => {
                let request =
                    HeartbeatRequest { group_id, generation_id, member_id, group_instance_id };
                let outcome = request.apply(shard, &context, 4).map(|reply| reply.error_code);
                if arrives {
                    client.hear(outcome.unwrap_or_else(|error| error));
                }
            }
        }
    }

    fn stop(&mut self, index: usize) {
        let Some(client) = self.clients.remove(&index) else { return };
        let (shard, context) = (&mut self.stage.shard, self.stage.world.context());
        if client.kind == Kind::Consumer {
            let member_epoch = if client.instance.is_some() { LEAVE_FOR_NOW } else { LEAVE };
            let request =
                &ConsumerGroupHeartbeatRequest { member_epoch, ..client.heartbeat(self.topic) };
            let caller =
                Caller { version: 1, client_id: "client", client_host: "/10.0.0.1", principal: "" };
            ConsumerHeartbeat { request, caller, random: [0; 16] }
                .apply(shard, &context, 1)
                .unwrap();
        } else if client.instance.is_none() {
            let request = LeaveGroupRequest {
                group_id: GROUP.into(),
                member_id: client.id,
                ..Default::default()
            };
            request.apply(shard, &context, 2).unwrap();
        }
    }

    fn deliver(&mut self) {
        let output = self.stage.shard.take_output();
        self.records.extend(output.records);
        for client in self.clients.values_mut() {
            let Next::Await(ticket) = client.next else { continue };
            match output.joins.iter().find(|it| it.0 == ticket).map(|it| it.1.clone()) {
                Some(Ok(reply)) if reply.error_code.is_ok() => {
                    (client.id, client.epoch) = (reply.member_id, reply.generation_id);
                    client.next = Next::Sync(reply.members);
                }
                Some(Ok(reply)) => (client.id, client.next) = (reply.member_id, Next::Join),
                Some(Err(error)) => client.hear(error),
                None => {}
            }
            match output.syncs.iter().find(|it| it.0 == ticket).map(|it| it.1.clone()) {
                Some(Ok(reply)) => {
                    let assignment =
                        decode_versioned::<ConsumerProtocolAssignment>(reply.assignment);
                    let owned = indexes(assignment.unwrap_or_default().1.assigned_partitions);
                    client.next =
                        if owned.is_superset(&client.owned) { Next::Heartbeat } else { Next::Join };
                    client.owned = owned;
                }
                Some(Err(error)) => client.hear(error),
                None => {}
            }
        }
    }

    fn replayed(&self) -> Stored {
        let mut stored = Stored::default();
        for (key, value) in self.records.iter().map(|record| record.encode().unwrap()) {
            stored.replay(Record::decode(key, value).unwrap());
        }
        stored
    }

    fn play(&mut self, step: Step) {
        match step {
            Step::Act(index) => self.act(index, true),
            Step::ActAndLoseTheReply(index) => self.act(index, false),
            Step::ActAndFailOver(index, kept) => {
                self.act(index, false);
                self.records.extend(self.stage.shard.take_output().records.into_iter().take(kept));
                let settings = self.stage.settings.clone();
                self.stage.shard =
                    Shard::new(settings, self.replayed(), &self.stage.world.context());
                let waiting =
                    self.clients.values_mut().filter(|it| matches!(it.next, Next::Await(_)));
                waiting.for_each(|client| client.next = Next::Join);
            }
            Step::Stop(index) => self.stop(index),
            Step::Crash(index) => _ = self.clients.remove(&index),
            Step::Start(index, kind) => {
                self.play(Step::Stop(index));
                self.serial += 1;
                let id = if kind == Kind::Consumer {
                    format!("m{}", self.serial)
                } else {
                    String::new()
                };
                let instance = (index % 2 == 0).then(|| format!("i{index}"));
                let client = Client {
                    kind,
                    instance,
                    id,
                    epoch: 0,
                    owned: BTreeSet::new(),
                    next: Next::Join,
                };
                self.clients.insert(index, client);
            }
            Step::Wait(seconds) => {
                self.stage.world.now += Duration::from_secs(seconds);
                self.stage.shard.handle_timers(&self.stage.world.context());
            }
        }
        self.deliver();
    }

    /// What the clients read whom the coordinator counts as members. Others have lost their session.
    fn read(&mut self) -> Vec<i32> {
        let classic = self.stage.describe().members.into_iter().map(|it| it.member_id);
        let readers = self.stage.describe_readers().members.into_iter().map(|it| it.member_id);
        let members: BTreeSet<_> = classic.chain(readers).collect();
        let counted = self.clients.values().filter(|client| members.contains(&client.id));
        let mut read: Vec<_> = counted.flat_map(|client| client.owned.clone()).collect();
        read.sort_unstable();
        read
    }
}

fn step() -> impl Strategy<Value = Step> {
    let kind = prop::sample::select(&[Kind::Consumer, Kind::Eager, Kind::Cooperative][..]);
    prop_oneof![
        40 => (0..CLIENTS).prop_map(Step::Act),
        3 => (0..CLIENTS).prop_map(Step::ActAndLoseTheReply),
        3 => (0..CLIENTS, 0..12_usize).prop_map(|(index, kept)| Step::ActAndFailOver(index, kept)),
        1 => (0..CLIENTS).prop_map(Step::Stop),
        1 => (0..CLIENTS).prop_map(Step::Crash),
        6 => (0..CLIENTS, kind).prop_map(|(index, kind)| Step::Start(index, kind)),
        3 => (1..6_u64).prop_map(Step::Wait),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(848),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_partition_has_two_readers_and_in_the_end_each_has_one(
        steps in prop::collection::vec(step(), 1..200),
        interval_s in 0..2_u64,
    ) {
        let mut stage = Stage::new();
        stage.world.timing.assignment_interval = Duration::from_secs(interval_s);
        let topic = stage.create_topic("orders");
        let mut fleet = Fleet { stage, topic, clients: BTreeMap::new(), records: Vec::new(), serial: 0 };
        let calm = (0..40).flat_map(|_| (0..CLIENTS).map(Step::Act).chain([Step::Wait(1)]));
        for step in steps.into_iter().chain(calm) {
            fleet.play(step);
            let read = fleet.read();
            prop_assert!(read.is_sorted_by(|a, b| a < b), "{:#?}", fleet.clients);
        }
        if !fleet.clients.is_empty() {
            prop_assert_eq!(fleet.read(), [0, 1, 2, 3], "{:#?}", fleet.clients);
            let is_mixed = fleet.clients.values().any(|client| client.kind == Kind::Consumer);
            prop_assert_eq!(fleet.stage.group_type(), if is_mixed { "consumer" } else { "classic" });
        }
        prop_assert_eq!(&fleet.replayed(), fleet.stage.shard.shared.stored());

        for _ in 0..3 {
            fleet.play(Step::Wait(3600));
        }
        prop_assert_eq!(fleet.replayed(), Stored::default());
        prop_assert_eq!(fleet.stage.shard.shared.attendance.entries(), 0);
        prop_assert_eq!((fleet.stage.shard.seats, fleet.stage.shard.next_deadline()), (0, None));
    }
}
