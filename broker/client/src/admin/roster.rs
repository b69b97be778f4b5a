//! A group's members as its coordinator sees them. Only Klamm serves this.

use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_members::{DescribeMembersRequest, DescribedMember};

use crate::{Admin, GroupState, GroupType, Result, TopicPartition};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupRoster {
    pub group_type: GroupType,
    pub state: GroupState,
    /// A classic group's generation, or a consumer group's epoch.
    pub generation: i32,
    /// In the order of their member ids.
    pub members: Vec<RosterMember>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RosterMember {
    /// A static member gets a new one at each restart.
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub rack: Option<String>,
    /// Sorted. It may be empty during a classic rebalance.
    pub assignment: Vec<TopicPartition>,
    pub session_timeout: Duration,
    /// Whatever the group's type: one that migrates has members of both protocols.
    pub is_classic: bool,
    /// A static member that has closed and keeps its seat. A classic one closes without a word.
    pub is_away: bool,
    /// At most as long as this coordinator has served.
    pub silent_for: Duration,
    /// By this coordinator. If not, it may have been silent for longer.
    pub was_heard: bool,
    /// `None` if it joined under an earlier coordinator.
    pub joined_ago: Option<Duration>,
    /// A join with its instance id got `UNRELEASED_INSTANCE_ID` since it was last heard.
    pub blocks_successor: bool,
    /// How long the member whose seat it took had been silent by then. `None` if it took none
    /// under this coordinator.
    pub last_absence: Option<Duration>,
}

impl Admin {
    /// `None` if there is no such group.
    pub async fn group_roster(&self, group: &str) -> Result<Option<GroupRoster>> {
        let request = &DescribeMembersRequest { group_id: group.to_owned() };
        let attempt = |deadline| async move {
            let answer = self.call_coordinator(group, request, deadline).await?;
            if answer.body.error_code == ErrorCode::GROUP_ID_NOT_FOUND {
                return Ok(None);
            }
            answer.check(format!("group {group}"), answer.body.error_code, None)?;
            Ok(Some(GroupRoster {
                group_type: GroupType::named(&answer.body.group_type),
                state: GroupState::named(&answer.body.group_state),
                generation: answer.body.generation,
                members: answer.body.members.into_iter().map(RosterMember::from_wire).collect(),
            }))
        };
        self.cluster.retry(attempt).await
    }
}

impl RosterMember {
    fn from_wire(member: DescribedMember) -> Self {
        let known = |millis: i64| u64::try_from(millis).ok().map(Duration::from_millis);
        let assigned = member.assignment.iter().flat_map(|it| {
            it.partitions.iter().map(|index| TopicPartition::new(&it.topic, *index))
        });
        let mut assignment: Vec<_> = assigned.collect();
        assignment.sort();
        Self {
            member_id: member.member_id,
            instance_id: member.instance_id,
            client_id: member.client_id,
            client_host: member.client_host,
            rack: member.rack,
            assignment,
            session_timeout: known(member.session_timeout_ms).unwrap_or_default(),
            is_classic: member.is_classic,
            is_away: member.is_away,
            silent_for: known(member.silent_for_ms).unwrap_or_default(),
            was_heard: member.was_heard,
            joined_ago: known(member.joined_ago_ms),
            blocks_successor: member.blocks_successor,
            last_absence: known(member.last_absence_ms),
        }
    }
}
