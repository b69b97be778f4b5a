//! When members came and were last heard. It is not stored: each coordinator knows what it saw.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::messages::describe_members::DescribedMember;

use crate::{GroupId, MemberId};

/// Has an entry for each member. It is apart from the groups, so that it outlasts a migration.
#[derive(Debug, Default)]
pub(crate) struct Attendance(BTreeMap<(GroupId, MemberId), Presence>);

#[derive(Clone, Copy, Debug, Default)]
struct Presence {
    /// Or when this coordinator began to listen, unless it `was_heard`.
    heard_at: Duration,
    was_heard: bool,
    joined_at: Option<Duration>,
    last_absence: Option<Duration>,
    blocks_successor: bool,
}

impl Attendance {
    /// Call before the `predecessor`, whose seat it takes, is forgotten.
    pub fn arrive(
        &mut self,
        group: &GroupId,
        member: &MemberId,
        predecessor: Option<&MemberId>,
        now: Duration,
    ) {
        let before = predecessor.and_then(|id| self.0.get(&key(group, id)));
        let presence = Presence {
            heard_at: now,
            was_heard: true,
            joined_at: Some(now),
            last_absence: before.map(|it| now.saturating_sub(it.heard_at)),
            blocks_successor: false,
        };
        self.0.insert(key(group, member), presence);
    }

    /// For a member that was loaded, and may be long dead.
    pub fn expect(&mut self, group: &GroupId, member: &MemberId, now: Duration) {
        self.0
            .entry(key(group, member))
            .or_insert(Presence { heard_at: now, ..Default::default() });
    }

    pub fn hear(&mut self, group: &GroupId, member: &MemberId, now: Duration) {
        let presence = self.0.entry(key(group, member)).or_default();
        (presence.heard_at, presence.was_heard, presence.blocks_successor) = (now, true, false);
    }

    pub fn refuse_successor_of(&mut self, group: &GroupId, member: &MemberId) {
        if let Some(presence) = self.0.get_mut(&key(group, member)) {
            presence.blocks_successor = true;
        }
    }

    pub fn forget(&mut self, group: &GroupId, member: &MemberId) {
        self.0.remove(&key(group, member));
    }

    /// Fills in the member's id and times, and leaves the rest to its group.
    pub fn described(&self, group: &GroupId, member: &MemberId, now: Duration) -> DescribedMember {
        let presence = self.0.get(&key(group, member)).copied().unwrap_or_default();
        let ago = |time| whole_millis(now.saturating_sub(time));
        DescribedMember {
            member_id: member.to_string(),
            silent_for_ms: ago(presence.heard_at),
            was_heard: presence.was_heard,
            joined_ago_ms: presence.joined_at.map_or(-1, ago),
            blocks_successor: presence.blocks_successor,
            last_absence_ms: presence.last_absence.map_or(-1, whole_millis),
            ..Default::default()
        }
    }

    #[cfg(test)]
    pub fn entries(&self) -> usize {
        self.0.len()
    }
}

fn key(group: &GroupId, member: &MemberId) -> (GroupId, MemberId) {
    (group.clone(), member.clone())
}

pub(crate) fn whole_millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}
