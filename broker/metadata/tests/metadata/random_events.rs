//! Random faults against a model of one partition's logs.
//!
//! With a min ISR of at least two, one broker may lose any part of its log at each crash. No
//! committed record may ever be missing from a leader.

use std::collections::BTreeSet;

use klamm_metadata::{Image, Partition, record};
use klamm_wire::{NodeId, PartitionId};
use proptest::prelude::*;

use crate::cluster::{After, BROKER, Cluster, MIN_ISR, TOPIC, numbers, topic};

const NODES: [i32; 3] = [1, 2, 3];
const LOSSY_NODE: i32 = 1;

#[derive(Clone, Copy, Debug)]
enum Event {
    Append,
    /// A follower fetches, and its leader adds it to the ISR.
    CatchUp(i32),
    Shrink(i32),
    Fence(i32),
    Heartbeat(i32),
    Stop(i32),
    /// The process dies, unnoticed so far, and perhaps loses this many records.
    Crash(i32, usize),
    Wipe,
    Start(i32),
    FailReplica(i32),
    SetMinIsr {
        on_topic: bool,
        above_floor: Option<usize>,
    },
    FailOver {
        above_floor: usize,
    },
}

fn event() -> impl Strategy<Value = Event> {
    let node = || 1..=3;
    prop_oneof![
        8 => Just(Event::Append),
        8 => node().prop_map(Event::CatchUp),
        2 => node().prop_map(Event::Shrink),
        2 => node().prop_map(Event::Fence),
        8 => node().prop_map(Event::Heartbeat),
        1 => node().prop_map(Event::Stop),
        3 => (node(), 0..4_usize).prop_map(|(node, lost)| Event::Crash(node, lost)),
        1 => Just(Event::Wipe),
        8 => node().prop_map(Event::Start),
        1 => node().prop_map(Event::FailReplica),
        1 => (any::<bool>(), proptest::option::of(0..3_usize))
            .prop_map(|(on_topic, above_floor)| Event::SetMinIsr { on_topic, above_floor }),
        1 => (0..2_usize).prop_map(|above_floor| Event::FailOver { above_floor }),
    ]
}

/// The leader epoch of each record. Equal entries at one offset are the same record.
type Log = Vec<i32>;

struct Model {
    cluster: Cluster,
    id: PartitionId,
    /// The lowest min ISR that is ever set.
    floor: usize,
    /// By node id, as is `down`.
    logs: [Log; 4],
    down: [Option<After>; 4],
    committed: Log,
}

fn at(node: i32) -> usize {
    node.try_into().unwrap()
}

impl Model {
    fn new(floor: usize) -> Self {
        let mut cluster = Cluster::new(3, &[(MIN_ISR, &floor.to_string())]);
        let id = cluster.add_topic("t", &[&NODES], &[]);
        cluster.create(topic("bystander", 3, 2));
        Self { cluster, id, floor, logs: Default::default(), down: [None; 4], committed: vec![] }
    }

    fn partition(&self) -> &Partition {
        self.cluster.partition(self.id)
    }

    fn is_up(&self, node: i32) -> bool {
        self.down[at(node)].is_none()
    }

    fn running_leader(&self) -> Option<i32> {
        self.partition().leader.map(|node| node.0).filter(|node| self.is_up(*node))
    }

    fn step(&mut self, event: Event) {
        let before = self.cluster.image.clone();
        self.act(event);
        self.advance_high_watermark();
        check_image(&before, &self.cluster.image);
        let Partition { isr, eligible, .. } = self.partition();
        for node in isr.iter().chain(eligible).filter(|node| self.is_up(node.0)) {
            let complete = self.logs[at(node.0)].starts_with(&self.committed);
            assert!(complete, "{node} lacks records: {}", self.cluster.state(self.id));
        }
    }

    fn act(&mut self, event: Event) {
        let id = self.id;
        let mut isr = numbers(&self.partition().isr);
        match (event, self.running_leader()) {
            (Event::Append, Some(leader)) => {
                let epoch = self.partition().leader_epoch.0;
                self.logs[at(leader)].push(epoch);
            }
            (Event::CatchUp(node), Some(leader)) if self.is_up(node) => {
                self.logs[at(node)] = self.logs[at(leader)].clone();
                if !isr.contains(&node) {
                    isr.push(node);
                    self.cluster.alter_isr(id, &isr);
                }
            }
            (Event::Shrink(node), Some(leader)) if node != leader => {
                isr.retain(|member| *member != node);
                assert!(self.cluster.alter_isr(id, &isr).is_ok());
            }
            (Event::Fence(node), _) => self.cluster.fence(&[node]),
            (Event::Heartbeat(node), _) if self.is_up(node) => {
                let log = &self.logs[at(node)];
                let last_epoch = log.last().copied().unwrap_or(-1);
                self.cluster.report(node, id, last_epoch, log.len().try_into().unwrap());
            }
            (Event::Stop(node), _) if self.is_up(node) => {
                assert!(self.cluster.stop(node).may_stop);
                self.down[at(node)] = Some(After::CleanStop);
            }
            (Event::Crash(node, lost), _) if self.is_up(node) => {
                let log = &mut self.logs[at(node)];
                if node == LOSSY_NODE && self.floor > 1 {
                    log.truncate(log.len().saturating_sub(lost));
                }
                self.down[at(node)] = Some(After::Crash);
            }
            (Event::Wipe, _) if self.floor > 1 => {
                self.logs[at(LOSSY_NODE)].clear();
                self.down[at(LOSSY_NODE)] = Some(After::Wipe);
            }
            (Event::Start(node), _) => {
                if let Some(after) = self.down[at(node)].take() {
                    self.cluster.register(node, after);
                }
            }
            (Event::FailReplica(node), _) if self.is_up(node) => {
                self.cluster.fail_replica(node, id)
            }
            (Event::SetMinIsr { on_topic, above_floor }, _) => {
                let resource = if on_topic { (TOPIC, "t") } else { (BROKER, "") };
                let value = above_floor.map(|above| (self.floor + above).to_string());
                assert!(self.cluster.set(resource, MIN_ISR, value.as_deref()).is_ok());
            }
            (Event::FailOver { above_floor }, _) => {
                self.cluster.fail_over(&[(MIN_ISR, &(self.floor + above_floor).to_string())]);
                self.cluster.tick();
            }
            _ => {}
        }
    }

    fn advance_high_watermark(&mut self) {
        let isr = numbers(&self.partition().isr);
        let Some(leader) = self.running_leader() else { return };
        if isr.len() >= self.cluster.image.min_isr(self.id) && isr.iter().all(|n| self.is_up(*n)) {
            let log = &self.logs[at(leader)];
            let shared = |node: &i32| {
                log.iter().zip(&self.logs[at(*node)]).take_while(|(a, b)| a == b).count()
            };
            let end = isr.iter().map(shared).min().unwrap();
            if end > self.committed.len() {
                self.committed = log[..end].to_vec();
            }
        }
    }

    fn heal(&mut self) {
        let rounds =
            [Event::Stop, Event::Start, Event::Heartbeat, Event::Heartbeat, Event::CatchUp];
        for event in rounds.into_iter().flat_map(|round| NODES.map(round)) {
            self.step(event);
        }
    }
}

fn check_image(before: &Image, after: &Image) {
    let mut changed = Vec::new();
    for (id, now) in after.partitions() {
        let old = before.partition(id).unwrap();
        let members: Vec<NodeId> = [&now.isr[..], &now.eligible, &now.last_known].concat();
        assert!(!members.is_empty() && members.iter().all(|node| now.replicas.contains(node)));
        assert_eq!(members.iter().collect::<BTreeSet<_>>().len(), members.len());
        assert_eq!(now.leader.is_some_and(|node| now.isr.contains(&node)), !now.isr.is_empty());
        assert!(now.isr.iter().all(|node| after.broker(*node).unwrap().can_serve(id)));
        assert!(now.isr.len() < after.min_isr(id) || members == now.isr);
        assert_eq!(now.leader != old.leader, now.leader_epoch > old.leader_epoch);
        assert_eq!(now != old, now.partition_epoch > old.partition_epoch);
        assert!(now != old || after.min_isr(id) == before.min_isr(id));
        if let Some(leader) = now.leader.filter(|_| now.leader_epoch == old.leader_epoch) {
            assert_eq!(after.broker(leader).unwrap().epoch, before.broker(leader).unwrap().epoch);
        }
        let overrides = |image: &Image| image.topic(id.topic).unwrap().overrides.clone();
        if now != old || overrides(before) != overrides(after) {
            changed.push(id);
        }
    }
    assert_eq!(after.changed_partitions(before), changed);
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn no_committed_record_is_lost_and_the_partition_recovers(
        floor in 1..=2_usize,
        events in prop::collection::vec(event(), 0..120),
    ) {
        let mut model = Model::new(floor);
        for event in events {
            model.step(event);
        }
        model.heal();
        prop_assert_eq!(model.partition().isr.len(), NODES.len());
    }

    #[test]
    fn a_snapshot_and_the_rest_of_the_log_equal_the_whole_log(
        events in prop::collection::vec(event(), 0..40),
        cut in any::<prop::sample::Index>(),
    ) {
        let mut model = Model::new(2);
        events.into_iter().for_each(|event| model.act(event));
        let log = &model.cluster.log;
        let cut = cut.index(log.len());
        let mut image = Image::default();
        for (index, batch) in log.iter().enumerate() {
            image.apply(&record::decode_batch(batch.clone()).unwrap());
            if index == cut {
                let restored = Image::decode(image.encode().unwrap()).unwrap();
                prop_assert_eq!(&restored, &image);
                image = restored;
            }
        }
        prop_assert_eq!(image, model.cluster.image);
    }
}
