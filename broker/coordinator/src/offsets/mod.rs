//! Committed offsets, which every kind of group stores alike.

mod commit;
mod delete;
mod expiry;
mod fetch;
mod reset;
mod stage;

use std::collections::BTreeSet;

use klamm_wire::{ErrorCode, TopicId};

pub use self::fetch::{FetchOffsets, join_offset_fetch, split_offset_fetch};
use crate::record::{OffsetCommitValue, Record};
use crate::shard::Shared;
use crate::{GroupId, TopicInfo, Topics};

/// From this version on, `OffsetCommit` and `OffsetFetch` name topics by id.
const TOPIC_ID_VERSION: i16 = 10;

/// The topics that a group's members read, whose offsets must stay.
#[derive(Debug)]
pub(crate) enum TopicsInUse {
    Only(BTreeSet<String>),
    Unknown,
}

impl TopicsInUse {
    fn may_include(&self, topic: &str) -> bool {
        match self {
            Self::Only(topics) => topics.contains(topic),
            Self::Unknown => true,
        }
    }
}

fn resolve<'a>(
    topics: &'a dyn Topics,
    name: &str,
    id: TopicId,
    version: i16,
) -> Result<TopicInfo<'a>, ErrorCode> {
    if version >= TOPIC_ID_VERSION {
        topics.by_id(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
    } else {
        topics.by_name(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }
}

/// False for an offset in an earlier topic of the same name. Older records have no id to tell by.
pub(crate) fn belongs_to(offset: &OffsetCommitValue, topic: &TopicInfo) -> bool {
    offset.topic_id == topic.id || offset.topic_id == TopicId::ZERO
}

impl Shared {
    /// Writes a tombstone for each of the group's partitions whose every offset `is_obsolete`,
    /// given its topic and whether it is staged.
    pub fn drop_offsets(
        &mut self,
        group: &GroupId,
        is_obsolete: impl Fn(&str, &OffsetCommitValue, bool) -> bool,
    ) {
        let (stored, mut doomed) = (self.stored(), BTreeSet::new());
        for (topic, partitions) in stored.offsets().get(group).into_iter().flatten() {
            let obsolete =
                partitions.iter().filter(|(_, offset)| is_obsolete(topic, offset, false));
            doomed.extend(obsolete.map(|(partition, _)| (topic.clone(), *partition)));
        }
        for (place @ (topic, partition), offsets) in stored.staged().of(group) {
            if !offsets.iter().all(|(_, offset)| is_obsolete(topic, offset, true)) {
                doomed.remove(place);
            } else if stored.offset(group, topic, *partition).is_none() {
                doomed.insert(place.clone());
            }
        }
        for (topic, partition) in doomed {
            self.write(Record::Offset { group: group.clone(), topic, partition, value: None });
        }
    }
}
