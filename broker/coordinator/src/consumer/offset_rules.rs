//! What a consumer group's membership means for its offsets.

use klamm_wire::{ErrorCode, PartitionId};

use super::ConsumerGroup;
use super::member::Member;
use crate::offsets::TopicsInUse;

/// From this version on, `OffsetCommit` can say `STALE_MEMBER_EPOCH`.
const MEMBER_EPOCH_VERSION: i16 = 9;

impl ConsumerGroup {
    /// A commit may overtake the heartbeat that brings a new epoch. An older epoch therefore passes
    /// for partitions that the member has held ever since (KIP-1251).
    pub fn admit_commit(
        &self,
        member_id: &str,
        epoch: i32,
        mut partitions: impl Iterator<Item = PartitionId>,
        version: i16,
    ) -> Result<(), ErrorCode> {
        // Consumers that assign themselves, and tools that reset offsets, have no epoch.
        if epoch < 0 && self.is_empty() {
            return Ok(());
        }
        let member = self.members.get(member_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if !member.is_classic() && version < MEMBER_EPOCH_VERSION {
            return Err(ErrorCode::UNSUPPORTED_VERSION);
        }
        let has_held_since = |it| member.granted_in(it).is_some_and(|granted| granted <= epoch);
        let passes =
            epoch == member.epoch || epoch < member.epoch && partitions.all(has_held_since);
        if passes && !member.is_away() { Ok(()) } else { Err(wrong_epoch(member)) }
    }

    /// Tools and consumers that assign themselves name no epoch, and may always read.
    pub fn admit_fetch(&self, member_id: Option<&str>, epoch: i32) -> Result<(), ErrorCode> {
        if epoch < 0 {
            return Ok(());
        }
        match member_id.and_then(|id| self.members.get(id)) {
            Some(member) if member.epoch == epoch => Ok(()),
            Some(member) => Err(wrong_epoch(member)),
            None => Err(ErrorCode::UNKNOWN_MEMBER_ID),
        }
    }

    pub fn topics_in_use(&self) -> TopicsInUse {
        TopicsInUse::Only(self.subscribed_names().into_iter().cloned().collect())
    }

    pub fn empty_since(&self) -> Option<i64> {
        self.is_empty().then_some(self.empty_since)
    }
}

fn wrong_epoch(member: &Member) -> ErrorCode {
    if member.is_classic() { ErrorCode::ILLEGAL_GENERATION } else { ErrorCode::STALE_MEMBER_EPOCH }
}
