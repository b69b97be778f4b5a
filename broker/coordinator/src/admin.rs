//! Listing, describing and deleting groups.

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_describe;
use klamm_wire::messages::delete_groups::DeletableGroupResult;
use klamm_wire::messages::describe_groups::DescribedGroup;
use klamm_wire::messages::describe_members::{DescribeMembersRequest, DescribeMembersResponse};
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};

use crate::group::Group;
use crate::{Context, GroupRequest, Operation, Shard};

/// From this version on, describing a missing group is an error (KIP-1043).
const DESCRIBE_NOT_FOUND_VERSION: i16 = 6;

pub(crate) const NO_SUCH_GROUP: &str = "No group has this id.";

impl Shard {
    pub fn list_groups(&self, request: &ListGroupsRequest) -> Vec<ListedGroup> {
        let passes = |filter: &[String], name: &str| {
            filter.is_empty() || filter.iter().any(|want| want.trim().eq_ignore_ascii_case(name))
        };
        // Each is looked up once, since a filter may be as long as the frame allows.
        let mut verdicts = std::collections::BTreeMap::new();
        let listed = self.groups.iter().filter_map(|(id, group)| {
            let (kind, state) = (group.type_name(), group.state_name());
            let is_wanted = *verdicts.entry((kind, state)).or_insert_with(|| {
                passes(&request.types_filter, kind) && passes(&request.states_filter, state)
            });
            is_wanted.then(|| ListedGroup {
                group_id: id.to_string(),
                protocol_type: group.protocol_type().to_owned(),
                group_state: state.to_owned(),
                group_type: kind.to_owned(),
            })
        });
        listed.collect()
    }
}

/// One group of a `DescribeGroups` request.
#[derive(Clone, Debug)]
pub struct DescribeGroup(pub String);

impl GroupRequest for DescribeGroup {
    type Reply = DescribedGroup;

    fn group_id(&self) -> &str {
        &self.0
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> DescribedGroup {
        DescribedGroup { group_id: self.0.clone(), error_code, ..Default::default() }
    }
}

impl Operation for DescribeGroup {
    fn apply(
        &self,
        shard: &mut Shard,
        _context: &Context,
        version: i16,
    ) -> Result<DescribedGroup, ErrorCode> {
        let why_not = match shard.groups.get(self.group_id()) {
            Some(Group::Classic(group)) => return Ok(group.described()),
            Some(Group::Consumer(_)) => "This is not a classic group.",
            None => NO_SUCH_GROUP,
        };
        let mut dead = self.refusal(ErrorCode::NONE, version);
        dead.group_state = "Dead".to_owned();
        if version >= DESCRIBE_NOT_FOUND_VERSION {
            dead.error_code = ErrorCode::GROUP_ID_NOT_FOUND;
            dead.error_message = Some(why_not.to_owned());
        }
        Ok(dead)
    }
}

/// One group of a `ConsumerGroupDescribe` request.
#[derive(Clone, Debug)]
pub struct DescribeConsumerGroup(pub String);

impl GroupRequest for DescribeConsumerGroup {
    type Reply = consumer_group_describe::DescribedGroup;

    fn group_id(&self) -> &str {
        &self.0
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> Self::Reply {
        Self::Reply { group_id: self.0.clone(), error_code, ..Default::default() }
    }
}

impl Operation for DescribeConsumerGroup {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        version: i16,
    ) -> Result<Self::Reply, ErrorCode> {
        let why_not = match shard.groups.get(self.group_id()) {
            Some(Group::Consumer(group)) => {
                return Ok(group.described(&shard.shared.settings, context.topics));
            }
            Some(Group::Classic(_)) => "This is not a consumer group.",
            None => NO_SUCH_GROUP,
        };
        let refusal = self.refusal(ErrorCode::GROUP_ID_NOT_FOUND, version);
        Ok(Self::Reply { error_message: Some(why_not.to_owned()), ..refusal })
    }
}

impl GroupRequest for DescribeMembersRequest {
    type Reply = DescribeMembersResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> DescribeMembersResponse {
        DescribeMembersResponse { error_code, ..Default::default() }
    }
}

impl Operation for DescribeMembersRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        _version: i16,
    ) -> Result<DescribeMembersResponse, ErrorCode> {
        let group = shard.groups.get(self.group_id()).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        Ok(DescribeMembersResponse {
            error_code: ErrorCode::NONE,
            group_type: group.type_name().to_owned(),
            group_state: group.state_name().to_owned(),
            generation: group.generation(),
            members: group.described_members(&shard.shared.attendance, context),
        })
    }
}

/// One group of a `DeleteGroups` request.
#[derive(Clone, Debug)]
pub struct DeleteGroup(pub String);

impl GroupRequest for DeleteGroup {
    type Reply = DeletableGroupResult;

    fn group_id(&self) -> &str {
        &self.0
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> DeletableGroupResult {
        DeletableGroupResult { group_id: self.0.clone(), error_code }
    }
}

impl Operation for DeleteGroup {
    fn apply(
        &self,
        shard: &mut Shard,
        _context: &Context,
        _version: i16,
    ) -> Result<DeletableGroupResult, ErrorCode> {
        let group = shard.groups.get(self.group_id()).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        if !group.is_empty() {
            return Err(ErrorCode::NON_EMPTY_GROUP);
        }
        shard.delete_group(self.group_id());
        Ok(DeletableGroupResult { group_id: self.0.clone(), error_code: ErrorCode::NONE })
    }
}
