//! What the members of one process have reported, in the order in which it happened.

use std::collections::BTreeMap;

use klamm_client::TopicPartition;

use super::described::Partitions;
use super::feed::Offsets;

/// See `clients/python/members_librdkafka.py` for the events.
pub struct Journal(Vec<Event>);

#[derive(Debug)]
pub struct Event {
    pub member: String,
    pub kind: String,
    pub details: String,
}

impl Event {
    pub fn partitions(&self) -> Partitions {
        self.details.split(' ').map(partition).collect()
    }

    /// Of a read or a commit.
    fn position(&self) -> (TopicPartition, i64) {
        let (label, offset) = self.details.split_once(' ').unwrap();
        (partition(label), offset.parse().unwrap())
    }
}

fn partition(label: &str) -> TopicPartition {
    let (topic, index) = label.split_once(':').unwrap();
    TopicPartition::new(topic, index.parse().unwrap())
}

impl Journal {
    pub fn parse(lines: &[String]) -> Self {
        let event = |line: &String| {
            let mut words = line.splitn(3, ' ').map(str::to_owned);
            let mut next = || words.next().unwrap_or_default();
            Event { member: next(), kind: next(), details: next() }
        };
        Self(lines.iter().map(event).collect())
    }

    /// What has happened since `earlier` was taken.
    pub fn since(mut self, earlier: &Self) -> Self {
        Self(self.0.split_off(earlier.0.len()))
    }

    pub fn find(&self, member: &str, kind: &str) -> Option<&Event> {
        self.0.iter().find(|it| it.member == member && it.kind == kind)
    }

    /// Every gain and loss of partitions.
    pub fn changes(&self) -> impl Iterator<Item = &Event> {
        self.0.iter().filter(|it| ["assigned", "revoked", "lost"].contains(&&*it.kind))
    }

    pub fn held_by(&self, member: &str) -> Partitions {
        let mut held = Partitions::new();
        for event in self.changes().filter(|it| it.member == member) {
            match &*event.kind {
                "assigned" => held.extend(event.partitions()),
                _ => held = &held - &event.partitions(),
            }
        }
        held
    }

    /// For each partition, the offset after the last record that `member` has read.
    pub fn read_by(&self, member: &str) -> Offsets {
        let reads = self.0.iter().filter(|it| it.member == member && it.kind == "read");
        reads.map(Event::position).map(|(partition, offset)| (partition, offset + 1)).collect()
    }

    /// The last commit of each partition that was acknowledged.
    pub fn committed(&self) -> Offsets {
        self.0.iter().filter(|it| it.kind == "committed").map(Event::position).collect()
    }

    /// What holds in a group that evicts and fences nobody: a partition has one owner at a time,
    /// and only that one reads it. No record is skipped, and none is read again once a commit has
    /// covered it. Before that it may be, since a rebalance can refuse a commit.
    pub fn assert_orderly(&self) {
        let mut owners = BTreeMap::<TopicPartition, &str>::new();
        let (mut committed, mut unread) = (Offsets::new(), Offsets::new());
        let mut stopping = Vec::new();
        for (line, event) in (1..).zip(&self.0) {
            let (member, at) = (&*event.member, format!("line {line}, {event:?}"));
            match &*event.kind {
                // It reads no more, whatever its client reports while it closes.
                _ if stopping.contains(&member) => {}
                "stopping" => {
                    stopping.push(member);
                    owners.retain(|_, owner| *owner != member);
                }
                "assigned" => {
                    for partition in event.partitions() {
                        let other = owners.insert(partition, member).filter(|it| *it != member);
                        assert_eq!(other, None, "a second owner at {at}");
                    }
                }
                "revoked" | "lost" => {
                    let partitions = event.partitions();
                    owners.retain(|it, owner| *owner != member || !partitions.contains(it));
                }
                "read" => {
                    let (partition, offset) = event.position();
                    assert_eq!(owners.get(&partition), Some(&member), "the owner at {at}");
                    let floor = committed.get(&partition).copied().unwrap_or(0);
                    assert!(offset >= floor, "the commit of {floor} is lost at {at}");
                    let next = unread.entry(partition).or_default();
                    assert!(offset <= *next, "offset {next} is skipped at {at}");
                    *next = (offset + 1).max(*next);
                }
                "committed" => committed.extend([event.position()]),
                _ => {}
            }
        }
    }
}
