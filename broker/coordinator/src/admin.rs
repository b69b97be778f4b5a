//! Listing, describing and deleting groups.

use klamm_wire::ErrorCode;
use klamm_wire::messages::delete_groups::DeletableGroupResult;
use klamm_wire::messages::describe_groups::DescribedGroup;
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};

use crate::classic::GROUP_TYPE;
use crate::{Context, GroupRequest, Operation, Shard};

/// From this version on, describing a missing group is an error (KIP-1043).
const DESCRIBE_NOT_FOUND_VERSION: i16 = 6;

impl Shard {
    pub fn list_groups(&self, request: &ListGroupsRequest) -> Vec<ListedGroup> {
        let passes = |filter: &[String], name: &str| {
            filter.is_empty() || filter.iter().any(|want| want.trim().eq_ignore_ascii_case(name))
        };
        if !passes(&request.types_filter, GROUP_TYPE) {
            return Vec::new();
        }
        // Each state is looked up once, since the filter may be as long as the frame allows.
        let mut verdicts = std::collections::BTreeMap::new();
        self.groups
            .values()
            .filter(|group| {
                let state = group.state_name();
                *verdicts.entry(state).or_insert_with(|| passes(&request.states_filter, state))
            })
            .map(|group| group.listed())
            .collect()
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
        if let Some(group) = shard.groups.get(self.group_id()) {
            return Ok(group.described());
        }
        let mut dead = self.refusal(ErrorCode::NONE, version);
        dead.group_state = "Dead".to_owned();
        if version >= DESCRIBE_NOT_FOUND_VERSION {
            dead.error_code = ErrorCode::GROUP_ID_NOT_FOUND;
            dead.error_message = Some("No group has this id.".to_owned());
        }
        Ok(dead)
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
