//! The lag of some groups at one moment, with what must be remembered to judge the next.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use klamm_coordinator::lag::{CommitSample, History, LogSample, Sample, WINDOW_SAMPLES};
use klamm_coordinator::{GroupId, GroupPosition, MemberId, PartitionPosition};
use klamm_wire::messages::describe_lag::Lag;
use klamm_wire::messages::measure_partitions::Probe;
use klamm_wire::{ErrorCode, PartitionId};

use super::leaders::{Reading, Readings};
use super::{MAX_SURVEYED, sample_interval};
use crate::broker::Broker;

#[derive(Default)]
pub(super) struct Survey {
    pub groups: BTreeMap<GroupId, GroupSurvey>,
}

pub(super) struct GroupSurvey {
    pub state: &'static str,
    pub members: usize,
    pub partitions: BTreeMap<PartitionId, PartitionSurvey>,
    /// The partitions that the survey had no room for.
    pub left_out: usize,
}

pub(super) struct PartitionSurvey {
    pub committed: Option<i64>,
    pub owner: Option<MemberId>,
    /// From the log's start to its high watermark.
    pub offsets: Result<Range<i64>, ErrorCode>,
    pub lag: Lag,
    memory: Memory,
}

/// It outlasts a leader's silence.
#[derive(Clone, Default)]
struct Memory {
    history: Option<History>,
    /// What was last read, so that it is read only once.
    record: Option<Unread>,
}

#[derive(Clone, Copy)]
struct Unread {
    /// Where the group stood.
    from: i64,
    /// Of the next record, or of the log's end if only markers follow.
    offset: i64,
    timestamp: i64,
}

impl Survey {
    /// `groups` must be newer than `previous`, or a commit would seem to go back.
    pub async fn take(broker: &Broker, previous: &Self, mut groups: Vec<GroupPosition>) -> Self {
        // Small groups go first, so that a huge one cannot crowd them out.
        groups.sort_by(|a, b| (a.partitions.len(), &a.group).cmp(&(b.partitions.len(), &b.group)));
        let mut room = MAX_SURVEYED;
        for group in &mut groups {
            group.left_out += group.partitions.len().saturating_sub(room);
            group.partitions.truncate(room);
            room -= group.partitions.len();
        }

        let probes = groups.iter().flat_map(|group| {
            group.partitions.iter().map(|it| probe(it, previous.memory(&group.group, it)))
        });
        let probes = probes.collect();
        let readings = broker.lag.leaders.ask(broker, &broker.image(), probes).await;

        let window = sample_interval(broker) * WINDOW_SAMPLES;
        let groups = groups.into_iter().map(|group| {
            let partitions = group.partitions.iter().map(|it| {
                let memory = previous.memory(&group.group, it);
                (it.partition, PartitionSurvey::new(&group, it, memory, &readings, window))
            });
            let (state, members, partitions) = (group.state, group.members, partitions.collect());
            (group.group, GroupSurvey { state, members, partitions, left_out: group.left_out })
        });
        Self { groups: groups.collect() }
    }

    fn memory(&self, group: &str, position: &PartitionPosition) -> Option<&Memory> {
        Some(&self.groups.get(group)?.partitions.get(&position.partition)?.memory)
    }
}

fn probe(position: &PartitionPosition, memory: Option<&Memory>) -> Probe {
    let known = memory.and_then(|it| it.record).filter(|record| record.timestamp >= 0);
    Probe {
        topic_id: position.partition.topic,
        index: position.partition.index,
        offset: committed(position).unwrap_or(-1),
        known_offset: known.map_or(-1, |record| record.from),
    }
}

/// Clients take a negative commit for none.
fn committed(position: &PartitionPosition) -> Option<i64> {
    position.commit.as_ref().map(|commit| commit.offset).filter(|offset| *offset >= 0)
}

impl PartitionSurvey {
    fn new(
        group: &GroupPosition,
        position: &PartitionPosition,
        memory: Option<&Memory>,
        readings: &Readings,
        window: Duration,
    ) -> Self {
        let reading = readings.get(&probe(position, memory)).copied();
        let reading = reading.unwrap_or(Err(ErrorCode::LEADER_NOT_AVAILABLE));
        let mut memory = memory.cloned().unwrap_or_default();
        let lag = reading.map_or(Lag::UNKNOWN, |it| memory.observe(group, position, &it, window));
        Self {
            committed: committed(position),
            owner: position.owner.clone(),
            offsets: reading.map(|it| it.measurement.start_offset..it.measurement.high_watermark),
            lag,
            memory,
        }
    }
}

impl Memory {
    fn observe(
        &mut self,
        group: &GroupPosition,
        position: &PartitionPosition,
        reading: &Reading,
        window: Duration,
    ) -> Lag {
        let measured = &reading.measurement;
        let first_unread = committed(position).unwrap_or(-1).max(measured.start_offset);
        if measured.was_read {
            let (offset, timestamp) = (measured.record_offset, measured.timestamp);
            self.record = Some(Unread { from: first_unread, offset, timestamp });
        }
        let record = self.record.filter(|record| record.from == first_unread);
        let millis = |count: i64| u64::try_from(count).ok().map(Duration::from_millis);
        let since = |unix_ms: i64| millis(reading.unix_ms.saturating_sub(unix_ms));
        let commit = committed(position).zip(position.commit.as_ref()).map(|(offset, commit)| {
            // An application commits after its last record, and so stays before that one's marker.
            let offset = record.filter(|it| it.from == offset).map_or(offset, |it| it.offset);
            CommitSample { offset, age: since(commit.unix_ms).unwrap_or_default() }
        });
        let is_rebalancing = group.members > 0 && group.state != "Stable";
        let sample = Sample {
            at: reading.at,
            commit,
            group_has_members: group.members > 0,
            is_assigned: position.owner.is_some() || is_rebalancing,
            log: LogSample {
                start: measured.start_offset,
                end: measured.high_watermark,
                size_bytes: measured.size_bytes.try_into().unwrap_or(0),
                record_age: record
                    .filter(|it| it.timestamp >= 0)
                    .and_then(|it| since(it.timestamp)),
                expires_in: millis(measured.expires_in_ms),
                headroom_bytes: measured.headroom_bytes.try_into().ok(),
            },
        };
        if let Some(history) = &mut self.history {
            history.observe(sample);
        }
        self.history.get_or_insert_with(|| History::new(sample, window)).lag()
    }
}
