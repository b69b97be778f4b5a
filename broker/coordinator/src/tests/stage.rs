//! A shard with a clock, a log and a cast of clients that are known by name.
//!
//! A client remembers its member id and generation as a real one does. Each answer to a parked
//! request is also told as one line, which scenarios compare with [`Stage::hears`].

use std::collections::BTreeMap;
use std::time::Duration;

use crate::FetchOffsets;
use bytes::Bytes;
use klamm_wire::messages::consumer_protocol::{ConsumerProtocolSubscription, encode_versioned};
use klamm_wire::messages::describe_groups::DescribedGroup;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::*;
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::offset_commit::*;
use klamm_wire::messages::offset_fetch::{OffsetFetchRequestGroup, OffsetFetchResponseGroup};
use klamm_wire::messages::sync_group::*;
use klamm_wire::{ErrorCode, PartitionId, TopicId, Uuid};

use super::readers::Reader;
use crate::record::{encode_batches, replay_batches};
use crate::*;

pub const GROUP: &str = "billing";
pub const SESSION: Duration = Duration::from_secs(10);
pub const REBALANCE: Duration = Duration::from_secs(60);
pub const MOMENT: Duration = Duration::from_millis(1);

/// Every topic has this many.
const PARTITIONS: usize = 4;

#[derive(Default)]
pub struct Catalog(BTreeMap<String, TopicId>);

impl Topics for Catalog {
    fn is_visible(&self, _name: &str, _principal: &str, _client_host: &str) -> bool {
        true
    }

    fn by_name(&self, name: &str) -> Option<TopicInfo<'_>> {
        let (name, &id) = self.0.get_key_value(name)?;
        Some(TopicInfo { id, name, partitions: PARTITIONS })
    }

    fn by_id(&self, id: TopicId) -> Option<TopicInfo<'_>> {
        self.by_name(self.0.iter().find(|(_, other)| **other == id)?.0)
    }

    fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// Even partitions are in the east, and odd ones in the west.
    fn racks(&self, partition: PartitionId) -> Vec<&str> {
        vec![if partition.index % 2 == 0 { "east" } else { "west" }]
    }
}

pub struct World {
    pub now: Duration,
    pub topics: Catalog,
    pub timing: Timing,
    pub max_batch_bytes: usize,
}

impl World {
    pub fn context(&self) -> Context<'_> {
        Context {
            now: self.now,
            unix_ms: 1_700_000_000_000 + i64::try_from(self.now.as_millis()).unwrap(),
            topics: &self.topics,
            configs: &self.timing,
            max_batch_bytes: self.max_batch_bytes,
        }
    }
}

pub struct Client {
    /// What it sends to join. `member_id` follows the answers.
    pub request: JoinGroupRequest,
    pub version: i16,
    pub generation: i32,
    /// The member ids that it was last told to assign.
    pub to_assign: Vec<String>,
}

#[derive(Debug)]
pub enum Answer {
    Join(JoinGroupResponse),
    Sync { generation: i32, member_id: String, response: SyncGroupResponse },
}

pub struct Stage {
    pub settings: Settings,
    pub world: World,
    pub shard: Shard,
    pub log: Vec<Bytes>,
    pub events: Vec<Event>,
    pub clients: BTreeMap<&'static str, Client>,
    /// Who waits under each ticket, and with which member id and generation it asked.
    pub parked: BTreeMap<Ticket, (&'static str, String, i32)>,
    pub answers: Vec<Answer>,
    pub readers: BTreeMap<&'static str, Reader>,
    heard: Vec<String>,
    serial: u64,
}

pub fn protocols(names: &[&str], topics: &[&str]) -> Vec<JoinGroupRequestProtocol> {
    let topics = topics.iter().map(|topic| (*topic).to_owned()).collect();
    let subscription = ConsumerProtocolSubscription { topics, ..Default::default() };
    let metadata = encode_versioned(&subscription, 3).unwrap();
    let protocol =
        |name: &&str| JoinGroupRequestProtocol { name: (*name).into(), metadata: metadata.clone() };
    names.iter().map(protocol).collect()
}

/// The client's or instance's name in a member id.
pub fn name_in(member_id: &str) -> &str {
    member_id.split('-').next().unwrap()
}

impl Stage {
    /// With no initial delay, and with the topics `orders` and `refunds`.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(configure: impl FnOnce(&mut Settings)) -> Self {
        let mut settings =
            Settings { initial_rebalance_delay: Duration::ZERO, ..Default::default() };
        configure(&mut settings);
        let timing = Timing {
            session_timeout: SESSION,
            assignment_interval: Duration::ZERO,
            ..Default::default()
        };
        let world = World {
            now: Duration::ZERO,
            topics: Catalog::default(),
            timing,
            max_batch_bytes: 1 << 20,
        };
        let mut stage = Self {
            shard: Shard::new(settings.clone(), Stored::default(), &world.context()),
            settings,
            world,
            log: Vec::new(),
            events: Vec::new(),
            clients: BTreeMap::new(),
            parked: BTreeMap::new(),
            answers: Vec::new(),
            readers: BTreeMap::new(),
            heard: Vec::new(),
            serial: 0,
        };
        stage.create_topic("orders");
        stage.create_topic("refunds");
        stage
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Replaces any topic of that name, without telling the shard.
    pub fn create_topic(&mut self, name: &str) -> TopicId {
        let id = TopicId(Uuid(u128::from(self.next_serial()).to_be_bytes()));
        self.world.topics.0.insert(name.to_owned(), id);
        id
    }

    pub fn delete_topic(&mut self, name: &str) {
        self.world.topics.0.remove(name);
        self.shard.drop_deleted_topics(&self.world.context());
        self.topics_change(&[]);
    }

    pub fn topics_change(&mut self, created: &[TopicId]) -> &mut Self {
        self.shard.topics_changed(created, &self.world.context());
        self.drain()
    }

    /// By default a consumer of `orders` that skips the `MEMBER_ID_REQUIRED` round.
    pub fn client(&mut self, name: &'static str) -> &mut Client {
        self.clients.entry(name).or_insert_with(|| Client {
            request: JoinGroupRequest {
                group_id: GROUP.into(),
                session_timeout_ms: SESSION.as_millis().try_into().unwrap(),
                rebalance_timeout_ms: REBALANCE.as_millis().try_into().unwrap(),
                protocol_type: "consumer".into(),
                protocols: protocols(&["range"], &["orders"]),
                ..Default::default()
            },
            version: 3,
            generation: -1,
            to_assign: Vec::new(),
        })
    }

    pub fn make_static(&mut self, name: &'static str, instance: &str) {
        let client = self.client(name);
        client.version = 9;
        client.request.group_instance_id = Some(instance.into());
    }

    fn ticket(&mut self, name: &'static str) -> Ticket {
        let ticket = Ticket(self.next_serial());
        let client = self.client(name);
        let waiter = (name, client.request.member_id.clone(), client.generation);
        self.parked.insert(ticket, waiter);
        ticket
    }

    pub fn joins(&mut self, name: &'static str) -> &mut Self {
        let ticket = self.ticket(name);
        let client = &self.clients[name];
        let caller = Caller {
            version: client.version,
            client_id: name,
            client_host: "/10.0.0.1",
            principal: "",
        };
        let random = u128::from(ticket.0).to_be_bytes();
        self.shard.join_group(ticket, &client.request, &caller, random, &self.world.context());
        self.drain()
    }

    pub fn restarts(&mut self, name: &'static str) -> &mut Self {
        self.client(name).request.member_id.clear();
        self.joins(name)
    }

    /// A leader assigns each member the text `NAME@GENERATION`.
    pub fn sync_request(&mut self, name: &'static str) -> SyncGroupRequest {
        let client = self.client(name);
        let assignments = client.to_assign.iter().map(|id| SyncGroupRequestAssignment {
            member_id: id.clone(),
            assignment: format!("{}@{}", name_in(id), client.generation).into(),
        });
        SyncGroupRequest {
            group_id: client.request.group_id.clone(),
            generation_id: client.generation,
            member_id: client.request.member_id.clone(),
            group_instance_id: client.request.group_instance_id.clone(),
            assignments: assignments.collect(),
            ..Default::default()
        }
    }

    pub fn syncs(&mut self, name: &'static str) -> &mut Self {
        let request = self.sync_request(name);
        self.syncs_with(name, &request)
    }

    pub fn syncs_with(&mut self, name: &'static str, request: &SyncGroupRequest) -> &mut Self {
        let ticket = self.ticket(name);
        self.shard.sync_group(ticket, request, &self.world.context());
        self.drain()
    }

    pub fn call<O: Operation>(&mut self, operation: &O, version: i16) -> O::Reply {
        let result = operation.apply(&mut self.shard, &self.world.context(), version);
        self.drain();
        result.unwrap_or_else(|error| operation.refusal(error, version))
    }

    pub fn heartbeat(&mut self, name: &'static str) -> ErrorCode {
        let SyncGroupRequest { group_id, generation_id, member_id, group_instance_id, .. } =
            self.sync_request(name);
        self.call(&HeartbeatRequest { group_id, generation_id, member_id, group_instance_id }, 4)
            .error_code
    }

    pub fn leave(&mut self, name: &'static str) -> ErrorCode {
        let SyncGroupRequest { group_id, member_id, group_instance_id, .. } =
            self.sync_request(name);
        let members = vec![MemberIdentity { member_id, group_instance_id, reason: None }];
        let request = LeaveGroupRequest { group_id, members, ..Default::default() };
        self.call(&request, 5).members[0].error_code
    }

    /// A client that has never joined commits as a consumer that assigns itself.
    pub fn commit_request(
        &mut self,
        name: &'static str,
        topic: &str,
        offset: i64,
    ) -> OffsetCommitRequest {
        let identity = self.sync_request(name);
        let partition =
            OffsetCommitRequestPartition { committed_offset: offset, ..Default::default() };
        OffsetCommitRequest {
            group_id: identity.group_id,
            generation_id_or_member_epoch: identity.generation_id,
            member_id: identity.member_id,
            group_instance_id: identity.group_instance_id,
            topics: vec![OffsetCommitRequestTopic {
                name: topic.into(),
                partitions: vec![partition],
                ..Default::default()
            }],
            ..Default::default()
        }
    }

    pub fn commit(&mut self, name: &'static str, topic: &str, offset: i64) -> ErrorCode {
        let request = self.commit_request(name, topic, offset);
        self.call(&request, 8).topics[0].partitions[0].error_code
    }

    pub fn fetch(
        &mut self,
        group: &OffsetFetchRequestGroup,
        version: i16,
    ) -> OffsetFetchResponseGroup {
        self.call(&FetchOffsets { group: group.clone(), require_stable: false }, version)
    }

    /// All offsets of the group, as `TOPIC/PARTITION=OFFSET`.
    pub fn offsets(&mut self) -> Vec<String> {
        let request =
            OffsetFetchRequestGroup { group_id: GROUP.into(), topics: None, ..Default::default() };
        let mut lines = Vec::new();
        for topic in self.fetch(&request, 9).topics {
            for p in topic.partitions {
                lines.push(format!("{}/{}={}", topic.name, p.partition_index, p.committed_offset));
            }
        }
        lines
    }

    pub fn describe(&mut self) -> DescribedGroup {
        self.call(&DescribeGroup(GROUP.into()), 5)
    }

    pub fn state(&mut self) -> String {
        self.describe().group_state
    }

    /// Brings up a stable group that the first of `names` leads: generation 1 if it is alone, else 2.
    pub fn forms(&mut self, names: &[&'static str]) -> &mut Self {
        for name in names {
            self.joins(name);
        }
        if names.len() > 1 {
            self.joins(names[0]);
        }
        for name in names {
            self.syncs(name);
        }
        assert_eq!(self.state(), "Stable");
        self.heard.clear();
        self
    }

    pub fn waits(&mut self, time: Duration) -> &mut Self {
        let end = self.world.now + time;
        while let Some(deadline) = self.shard.next_deadline().filter(|deadline| *deadline <= end) {
            self.world.now = self.world.now.max(deadline);
            self.shard.handle_timers(&self.world.context());
            self.drain();
        }
        self.world.now = end;
        self
    }

    pub fn waits_heartbeating(&mut self, time: Duration, names: &[&'static str]) -> &mut Self {
        let end = self.world.now + time;
        while self.world.now < end {
            for name in names {
                self.heartbeat(name);
            }
            self.waits((SESSION / 2).min(end - self.world.now));
        }
        self
    }

    pub fn replayed_log(&self) -> Stored {
        let mut stored = Stored::default();
        replay_batches(&self.log.concat(), &mut stored).unwrap();
        stored
    }

    /// A new shard takes over from the log. What was parked at the old one is lost.
    pub fn coordinator_moves(&mut self) -> &mut Self {
        self.parked.clear();
        self.shard = Shard::new(self.settings.clone(), self.replayed_log(), &self.world.context());
        self.drain()
    }

    pub fn forgets(&mut self) -> &mut Self {
        self.heard.clear();
        self
    }

    /// Checks the answers since the last call, in alphabetical order.
    #[track_caller]
    pub fn hears(&mut self, expected: &[&str]) -> &mut Self {
        self.heard.sort();
        assert_eq!(std::mem::take(&mut self.heard), expected);
        self
    }

    pub fn drain(&mut self) -> &mut Self {
        let output = self.shard.take_output();
        let Context { unix_ms, max_batch_bytes, .. } = self.world.context();
        for batch in encode_batches(&output.records, unix_ms, max_batch_bytes).unwrap() {
            assert!(batch.len() <= max_batch_bytes, "the log would refuse {} bytes", batch.len());
            self.log.push(batch);
        }
        self.events.extend(output.events);
        for (ticket, result) in output.joins {
            let (name, ..) = self.parked.remove(&ticket).expect("answered twice");
            let client = self.client(name);
            let response = result.unwrap_or_else(|e| client.request.refusal(e, client.version));
            let line = client.take_join_response(&response);
            self.heard.push(format!("{name} {line}"));
            self.answers.push(Answer::Join(response));
        }
        for (ticket, result) in output.syncs {
            let (name, member_id, generation) =
                self.parked.remove(&ticket).expect("answered twice");
            match result {
                Ok(response) => {
                    let assignment = String::from_utf8_lossy(&response.assignment);
                    self.heard.push(format!("{name} gets [{assignment}]"));
                    self.answers.push(Answer::Sync { generation, member_id, response });
                }
                Err(error) => self.heard.push(format!("{name} sync: {}", error_name(error))),
            }
        }
        self
    }
}

impl Client {
    fn take_join_response(&mut self, response: &JoinGroupResponse) -> String {
        self.request.member_id.clone_from(&response.member_id);
        if !response.error_code.is_ok() {
            return format!("join: {}", error_name(response.error_code));
        }
        self.generation = response.generation_id;
        self.to_assign = response.members.iter().map(|m| m.member_id.clone()).collect();
        let names: Vec<_> = self.to_assign.iter().map(|id| name_in(id)).collect();
        let role = if response.leader == response.member_id {
            format!("leads {}", names.join("+"))
        } else {
            format!("follows {}", name_in(&response.leader))
        };
        let skip = if response.skip_assignment { ", skipping assignment" } else { "" };
        let protocol = response.protocol_name.as_deref().unwrap();
        format!("{role} in {} by {protocol}{skip}", self.generation)
    }
}

fn error_name(error: ErrorCode) -> &'static str {
    error.name().unwrap()
}
