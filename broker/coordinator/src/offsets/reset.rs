//! `ResetOffsets` and `DescribeResets`: a reset that runs once for each id.
//!
//! The new offsets and the record of the id are one batch, so a failover keeps both or neither.

use std::collections::BTreeMap;

use klamm_wire::ErrorCode;
use klamm_wire::messages::resets::{
    ChangedOffset, ChangedTopic, DescribeResetsRequest, DescribeResetsResponse, DescribedReset,
    MAX_RESET_ID_BYTES, ResetOffsetsRequest, ResetOffsetsResponse,
};

use super::belongs_to;
use crate::group::Refusal;
use crate::record::{
    OffsetCommitValue, Record, ResetPartition, ResetTopic, ResetValue, fit_in_one_batch,
};
use crate::shard::Shared;
use crate::{Context, GroupId, GroupRequest, Operation, Shard, Stored, TopicInfo};

/// So many of a group's resets keep their offsets. Older ones keep their id and time.
const RESETS_WITH_OFFSETS: usize = 4;

/// The new offsets, by topic name and partition.
type Wanted<'a> = BTreeMap<&'a str, (TopicInfo<'a>, BTreeMap<i32, i64>)>;

impl GroupRequest for ResetOffsetsRequest {
    type Reply = ResetOffsetsResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> ResetOffsetsResponse {
        ResetOffsetsResponse { error_code, ..Default::default() }
    }
}

impl Operation for ResetOffsetsRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        version: i16,
    ) -> Result<ResetOffsetsResponse, ErrorCode> {
        let used = shard.shared.stored().reset(&self.group_id, &self.reset_id).cloned();
        let is_repeat = used.is_some();
        Ok(match used.map_or_else(|| run(self, shard, context), Ok) {
            Ok(value) => {
                let reset = described(&self.reset_id, &value);
                ResetOffsetsResponse { is_repeat, reset, ..Default::default() }
            }
            Err(Refusal { code, message }) => {
                ResetOffsetsResponse { error_message: message, ..self.refusal(code, version) }
            }
        })
    }
}

impl GroupRequest for DescribeResetsRequest {
    type Reply = DescribeResetsResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> DescribeResetsResponse {
        DescribeResetsResponse { error_code, ..Default::default() }
    }
}

impl Operation for DescribeResetsRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        _context: &Context,
        version: i16,
    ) -> Result<DescribeResetsResponse, ErrorCode> {
        let wanted = self.reset_id.as_deref();
        if let Some(Err(Refusal { code, message })) = wanted.map(check_id) {
            return Ok(DescribeResetsResponse {
                error_message: message,
                ..self.refusal(code, version)
            });
        }
        let all = shard.shared.stored().resets_of(&self.group_id);
        let found = all.filter(|(id, it)| wanted.map_or(!it.topics.is_empty(), |one| one == *id));
        let resets = found.map(|(id, value)| described(id, value)).collect();
        Ok(DescribeResetsResponse { resets, ..Default::default() })
    }
}

/// Writes everything or nothing.
fn run(
    request: &ResetOffsetsRequest,
    shard: &mut Shard,
    context: &Context,
) -> Result<ResetValue, Refusal> {
    check_id(&request.reset_id)?;
    if request.group_id.is_empty() {
        return Err(Refusal::new(ErrorCode::INVALID_GROUP_ID, "The group id is empty."));
    }
    let wanted = check_offsets(request, context)?;
    if shard.groups.get(request.group_id()).is_some_and(|group| !group.is_empty()) {
        let message = "The group has members, whose next commits would undo a reset.";
        return Err(Refusal::new(ErrorCode::NON_EMPTY_GROUP, message));
    }
    let group = GroupId::from(request.group_id());
    let stored = shard.shared.stored();
    let value = record_of(&group, &wanted, stored, context);
    let displaced = displaced(&group, stored);
    let freed = displaced.iter().map(|(_, old)| old.offset_count()).sum();

    let mut records = commits(&group, &wanted, context);
    let reset = |id: &str, value| Record::Reset { group: group.clone(), id: id.into(), value };
    records.push(reset(&request.reset_id, Some(value.clone())));
    for (id, &ResetValue { serial, timestamp, .. }) in displaced {
        records.push(reset(id, Some(ResetValue { serial, timestamp, topics: Vec::new() })));
    }
    if !fit_in_one_batch(&records, context.max_batch_bytes) {
        let message = format!(
            "A reset of {} partitions exceeds max.message.bytes of __consumer_offsets. Reset fewer at a time.",
            value.offset_count()
        );
        return Err(Refusal::new(ErrorCode::INVALID_COMMIT_OFFSET_SIZE, message));
    }
    check_limits(&group, &value, freed, &mut shard.shared)?;
    shard.ensure_group(&group, context).map_err(|code| {
        Refusal::new(code, "The coordinator's partition has no room for another group.")
    })?;
    records.into_iter().for_each(|record| shard.shared.write(record));
    Ok(value)
}

fn check_id(id: &str) -> Result<(), Refusal> {
    if (1..=MAX_RESET_ID_BYTES).contains(&id.len()) {
        return Ok(());
    }
    let message = format!("A reset's id has 1 to {MAX_RESET_ID_BYTES} bytes, not {}.", id.len());
    Err(Refusal::new(ErrorCode::INVALID_REQUEST, message))
}

fn check_offsets<'a>(
    request: &ResetOffsetsRequest,
    context: &Context<'a>,
) -> Result<Wanted<'a>, Refusal> {
    let mut wanted = Wanted::new();
    for named in &request.topics {
        for partition in &named.partitions {
            let refuse = |code, fault: &str| {
                // The name is the client's, and a message must fit in a string.
                let (name, index) = (&named.name, partition.index);
                Refusal::new(code, format!("Partition {index} of topic {name:.255} {fault}."))
            };
            let topic = context.topics.by_name(&named.name);
            let topic = (topic.filter(|topic| topic.has_partition(partition.index)))
                .ok_or_else(|| refuse(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "does not exist"))?;
            if partition.offset < 0 {
                return Err(refuse(ErrorCode::INVALID_REQUEST, "is given a negative offset"));
            }
            let (_, offsets) = wanted.entry(topic.name).or_insert((topic, BTreeMap::new()));
            if offsets.insert(partition.index, partition.offset).is_some() {
                return Err(refuse(ErrorCode::INVALID_REQUEST, "is named twice"));
            }
        }
    }
    if wanted.is_empty() {
        return Err(Refusal::new(ErrorCode::INVALID_REQUEST, "The reset names no partition."));
    }
    Ok(wanted)
}

/// `freed` is how many offsets older resets give up for this one.
fn check_limits(
    group: &str,
    value: &ResetValue,
    freed: usize,
    shared: &mut Shared,
) -> Result<(), Refusal> {
    let (stored, limits) = (shared.stored(), &shared.settings.limits);
    let uncommitted = value.topics.iter().flat_map(|topic| {
        topic.partitions.iter().filter(|it| stored.offset(group, &topic.name, it.index).is_none())
    });
    let bounds = [
        ("reset ids per group", stored.resets_of(group).count(), 1, limits.resets_per_group),
        ("reset ids per coordinator partition", stored.reset_count(), 1, limits.resets),
        (
            "offsets in resets per coordinator partition",
            stored.reset_offset_count(),
            value.offset_count().saturating_sub(freed),
            limits.reset_offsets,
        ),
        (
            "offsets per coordinator partition",
            stored.offset_count(),
            uncommitted.count(),
            limits.offsets,
        ),
    ];
    let exceeded =
        bounds.into_iter().find(|&(_, held, added, most)| added > 0 && held + added > most);
    let Some((limit, .., most)) = exceeded else { return Ok(()) };
    shared.report_limit(group, limit);
    let message = format!("The reset would exceed the limit of {most} {limit}.");
    Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message))
}

fn record_of(group: &str, wanted: &Wanted, stored: &Stored, context: &Context) -> ResetValue {
    let topics = wanted.values().map(|(topic, offsets)| {
        let partitions = offsets.iter().map(|(&index, &new_offset)| {
            let old = stored.offset(group, topic.name, index).filter(|it| belongs_to(it, topic));
            let previous_offset = old.map_or(-1, |it| it.offset.max(-1));
            ResetPartition { index, previous_offset, new_offset }
        });
        ResetTopic { name: topic.name.to_owned(), partitions: partitions.collect() }
    });
    let newest = stored.resets_of(group).map(|(_, it)| it.serial).max();
    let serial = newest.map_or(0, |serial| serial.saturating_add(1));
    ResetValue { serial, timestamp: context.unix_ms, topics: topics.collect() }
}

/// The resets that lose their offsets when one more comes.
fn displaced<'a>(group: &'a str, stored: &'a Stored) -> Vec<(&'a String, &'a ResetValue)> {
    let mut whole: Vec<_> =
        stored.resets_of(group).filter(|(_, it)| !it.topics.is_empty()).collect();
    whole.sort_by_key(|(_, it)| it.serial);
    whole.truncate(whole.len().saturating_sub(RESETS_WITH_OFFSETS - 1));
    whole
}

fn commits(group: &GroupId, wanted: &Wanted, context: &Context) -> Vec<Record> {
    let records = wanted.values().flat_map(|(topic, offsets)| {
        offsets.iter().map(move |(&partition, &offset)| Record::Offset {
            group: group.clone(),
            topic: topic.name.to_owned(),
            partition,
            value: Some(OffsetCommitValue {
                offset,
                commit_timestamp: context.unix_ms,
                topic_id: topic.id,
                ..Default::default()
            }),
        })
    });
    records.collect()
}

fn described(id: &str, value: &ResetValue) -> DescribedReset {
    let changed = |&ResetPartition { index, previous_offset, new_offset }: &ResetPartition| {
        ChangedOffset { index, previous_offset, new_offset }
    };
    let topics = value.topics.iter().map(|topic| ChangedTopic {
        name: topic.name.clone(),
        partitions: topic.partitions.iter().map(changed).collect(),
    });
    DescribedReset { reset_id: id.to_owned(), timestamp: value.timestamp, topics: topics.collect() }
}
