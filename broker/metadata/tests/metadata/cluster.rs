//! A controller, its image and its clock, with the brokers' side of each conversation.

use std::time::Duration;

use bytes::Bytes;
use klamm_metadata::messages::{
    AlterIsrPartition, AlterIsrRequest, BrokerHeartbeatRequest, BrokerHeartbeatResponse, IsrMember,
    LogEnd, RegisterBrokerRequest,
};
use klamm_metadata::{
    Broker, Context, Controller, ControllerRequest, ControllerSettings, Decision, Endpoint, Image,
    Overrides, Partition, Record, record,
};
use klamm_wire::messages::create_topics::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig, CreatableTopicResult,
    CreateTopicsRequest,
};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use klamm_wire::{
    BrokerEpoch, DirectoryId, ErrorCode, LeaderEpoch, Message, NodeId, PartitionId, Uuid,
};
use rand::SeedableRng;
use rand::rngs::StdRng;

pub const SESSION: Duration = Duration::from_secs(2);
pub const TICK: Duration = Duration::from_millis(50);
pub const LISTENER: &str = "PLAINTEXT";
pub const MIN_ISR: &str = "min.insync.replicas";
pub const UNCLEAN: &str = "unclean.leader.election.enable";
pub const TOPIC: i8 = 2;
pub const BROKER: i8 = 4;

pub type Pairs<'a> = &'a [(&'a str, &'a str)];

/// How a broker's last run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum After {
    CleanStop,
    Crash,
    Wipe,
}

pub struct Cluster {
    pub controller: Controller,
    pub image: Image,
    pub now: Duration,
    /// Every committed batch, as stored.
    pub log: Vec<Bytes>,
    random: StdRng,
    ids_made: u128,
}

impl Cluster {
    /// Brokers 1 to `size`, all unfenced, in three racks.
    pub fn new(size: i32, file: Pairs) -> Self {
        let (image, now) = (Image::default(), Duration::from_secs(100));
        let controller = new_controller(file, &image, now);
        let random = StdRng::seed_from_u64(1);
        let mut cluster = Self { controller, image, now, log: Vec::new(), random, ids_made: 0 };
        for node in 1..=size {
            cluster.restart(node, After::Wipe);
        }
        cluster
    }

    /// Three brokers, and the partition of a topic "t" with the replicas 1, 2 and 3.
    pub fn with_partition(settings: Pairs) -> (Self, PartitionId) {
        let mut cluster = Self::new(3, &[]);
        let id = cluster.add_topic("t", &[&[1, 2, 3]], settings);
        (cluster, id)
    }

    pub fn fail_over(&mut self, file: Pairs) {
        self.controller = new_controller(file, &self.image, self.now);
    }

    pub fn decide<R: ControllerRequest>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Decision<R::Response> {
        let mut context = Context { now: self.now, version, random: &mut self.random };
        request.decide(&mut self.controller, &self.image, &mut context)
    }

    pub fn call<R: ControllerRequest>(&mut self, request: &R) -> R::Response {
        self.call_at(request, R::VERSIONS.max)
    }

    /// Throws a first decision away, as the server may, and sends the reply through the codec.
    pub fn call_at<R: ControllerRequest>(&mut self, request: &R, version: i16) -> R::Response {
        let _ = self.decide(request, version);
        let Decision { records, reply } = self.decide(request, version);
        self.commit(&records);
        Message::decode(&mut reply.to_bytes(version).unwrap(), version).unwrap()
    }

    pub fn commit(&mut self, records: &[Record]) {
        if !records.is_empty() {
            self.log.push(record::encode_batch(records).unwrap());
            self.image.apply(records);
        }
    }

    /// Returns the number of records committed.
    pub fn tick(&mut self) -> usize {
        let _ = self.controller.tick(&self.image, self.now);
        let records = self.controller.tick(&self.image, self.now);
        self.commit(&records);
        records.len()
    }

    /// Lets time pass, with heartbeats from the `alive` brokers only.
    pub fn run(&mut self, time: Duration, alive: &[i32]) {
        let end = self.now + time;
        while self.now < end {
            self.now += TICK;
            for node in alive {
                self.heartbeat(*node);
            }
            self.tick();
        }
    }

    pub fn fence(&mut self, nodes: &[i32]) {
        for node in nodes {
            self.controller.suspect(NodeId(*node), self.now);
        }
        self.tick();
    }

    pub fn broker(&self, node: i32) -> &Broker {
        self.image.broker(NodeId(node)).unwrap()
    }

    fn new_id(&mut self) -> Uuid {
        self.ids_made += 1;
        Uuid(self.ids_made.to_be_bytes())
    }

    /// What a new process sends.
    pub fn registration(&mut self, node: i32, after: After) -> RegisterBrokerRequest {
        let (directory, clean_shutdown_epoch) = match after {
            After::CleanStop => (self.broker(node).directory, self.broker(node).epoch),
            After::Crash => (self.broker(node).directory, BrokerEpoch::NONE),
            After::Wipe => (DirectoryId(self.new_id()), BrokerEpoch::NONE),
        };
        let endpoint = Endpoint { listener: LISTENER.into(), host: format!("b{node}"), port: 9092 };
        RegisterBrokerRequest {
            node: NodeId(node),
            incarnation: self.new_id(),
            directory,
            rack: Some(format!("rack{}", node % 3)),
            endpoints: vec![endpoint],
            clean_shutdown_epoch,
            ..RegisterBrokerRequest::default()
        }
    }

    pub fn register(&mut self, node: i32, after: After) {
        if after == After::Wipe {
            self.controller.suspect(NodeId(node), self.now);
        }
        let request = self.registration(node, after);
        assert_eq!(self.call(&request).error_code, ErrorCode::NONE);
    }

    pub fn restart(&mut self, node: i32, after: After) {
        self.register(node, after);
        assert!(!self.heartbeat(node).fenced);
    }

    /// The heartbeat of a broker that has caught up.
    pub fn beat(&self, node: i32) -> BrokerHeartbeatRequest {
        BrokerHeartbeatRequest {
            node: NodeId(node),
            epoch: self.broker(node).epoch,
            image_version: self.image.version(),
            failed_partitions: self.broker(node).failed_partitions.iter().copied().collect(),
            ..BrokerHeartbeatRequest::default()
        }
    }

    pub fn heartbeat(&mut self, node: i32) -> BrokerHeartbeatResponse {
        self.call(&self.beat(node))
    }

    pub fn stop(&mut self, node: i32) -> BrokerHeartbeatResponse {
        self.call(&BrokerHeartbeatRequest { want_stop: true, ..self.beat(node) })
    }

    pub fn fail_replica(&mut self, node: i32, id: PartitionId) {
        self.call(&BrokerHeartbeatRequest { failed_partitions: vec![id], ..self.beat(node) });
    }

    pub fn repair_replicas(&mut self, node: i32) {
        self.call(&BrokerHeartbeatRequest { failed_partitions: Vec::new(), ..self.beat(node) });
    }

    pub fn report(&mut self, node: i32, id: PartitionId, last_epoch: i32, end_offset: i64) {
        let leader_epoch = self.partition(id).leader_epoch;
        let last_epoch = LeaderEpoch(last_epoch);
        let end = LogEnd { id, leader_epoch, last_epoch, end_offset, is_damaged: false };
        self.call(&BrokerHeartbeatRequest { log_ends: vec![end], ..self.beat(node) });
    }

    pub fn report_damage(&mut self, node: i32, id: PartitionId, end_offset: i64) {
        self.fail_replica(node, id);
        let leader_epoch = self.partition(id).leader_epoch;
        let end = LogEnd { id, leader_epoch, end_offset, is_damaged: true, ..LogEnd::default() };
        self.call(&BrokerHeartbeatRequest { log_ends: vec![end], ..self.beat(node) });
    }

    /// What an up-to-date leader sends to get this ISR.
    pub fn isr_request(&self, id: PartitionId, isr: &[i32]) -> AlterIsrRequest {
        let &Partition { leader, leader_epoch, partition_epoch, .. } = self.partition(id);
        let member =
            |node: &i32| IsrMember { node: NodeId(*node), epoch: self.broker(*node).epoch };
        let isr = isr.iter().map(member).collect();
        let leader = self.broker(leader.unwrap().0);
        let partitions = vec![AlterIsrPartition { id, leader_epoch, partition_epoch, isr }];
        AlterIsrRequest { node: leader.id, epoch: leader.epoch, partitions }
    }

    pub fn alter_isr(&mut self, id: PartitionId, isr: &[i32]) -> ErrorCode {
        self.call(&self.isr_request(id, isr)).partitions[0].error_code
    }

    pub fn create(&mut self, topic: CreatableTopic) -> CreatableTopicResult {
        let request = CreateTopicsRequest { topics: vec![topic], ..CreateTopicsRequest::default() };
        self.call(&request).topics.remove(0)
    }

    /// Returns the id of partition 0.
    pub fn add_topic(&mut self, name: &str, replicas: &[&[i32]], settings: Pairs) -> PartitionId {
        let result = self.create(with_settings(assigned(name, replicas), settings));
        assert_eq!(result.error_message, None);
        PartitionId { topic: result.topic_id, index: 0 }
    }

    /// Sets one override, or with no value deletes it.
    pub fn set(&mut self, resource: (i8, &str), name: &str, value: Option<&str>) -> ErrorCode {
        let request = edit(resource, &[(name, i8::from(value.is_none()), value)]);
        self.call(&request).responses[0].error_code
    }

    pub fn partition(&self, id: PartitionId) -> &Partition {
        self.image.partition(id).unwrap()
    }

    /// Such as "leader 1, isr [1], eligible [2]", leaving out empty lists.
    pub fn state(&self, id: PartitionId) -> String {
        let Partition { leader, isr, eligible, last_known, .. } = self.partition(id);
        let mut parts = vec![leader.map_or("no leader".into(), |node| format!("leader {node}"))];
        for (name, list) in [("isr", isr), ("eligible", eligible), ("last known", last_known)] {
            if !list.is_empty() {
                parts.push(format!("{name} {:?}", numbers(list)));
            }
        }
        parts.join(", ")
    }
}

fn new_controller(file: Pairs, image: &Image, now: Duration) -> Controller {
    Controller::new(
        ControllerSettings { session_timeout: SESSION, file: overrides(file) },
        image,
        now,
    )
}

pub fn overrides(pairs: Pairs) -> Overrides {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

pub fn nodes(numbers: &[i32]) -> Vec<NodeId> {
    numbers.iter().copied().map(NodeId).collect()
}

pub fn numbers(nodes: &[NodeId]) -> Vec<i32> {
    nodes.iter().map(|node| node.0).collect()
}

pub fn topic(name: &str, num_partitions: i32, replication_factor: i16) -> CreatableTopic {
    CreatableTopic { name: name.into(), num_partitions, replication_factor, ..Default::default() }
}

pub fn assigned(name: &str, replicas: &[&[i32]]) -> CreatableTopic {
    let assignments = (0..).zip(replicas).map(|(partition_index, replicas)| {
        CreatableReplicaAssignment { partition_index, broker_ids: nodes(replicas) }
    });
    CreatableTopic { assignments: assignments.collect(), ..topic(name, -1, -1) }
}

pub fn with_settings(topic: CreatableTopic, settings: Pairs) -> CreatableTopic {
    let configs = settings.iter().map(|&(name, value)| CreatableTopicConfig {
        name: name.into(),
        value: Some(value.into()),
    });
    CreatableTopic { configs: configs.collect(), ..topic }
}

pub fn edit(
    (resource_type, name): (i8, &str),
    steps: &[(&str, i8, Option<&str>)],
) -> IncrementalAlterConfigsRequest {
    let configs = steps.iter().map(|&(name, config_operation, value)| AlterableConfig {
        name: name.into(),
        config_operation,
        value: value.map(Into::into),
    });
    let resource = AlterConfigsResource {
        resource_type,
        resource_name: name.into(),
        configs: configs.collect(),
    };
    IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false }
}
