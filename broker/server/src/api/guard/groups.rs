//! Requests about groups and their offsets.

use std::collections::BTreeSet;

use klamm_coordinator::{GroupRequest, join_offset_fetch, split_offset_fetch};
use klamm_wire::acl::Operation::Describe;
use klamm_wire::acl::ResourceType::{Group, Topic, TransactionalId};
use klamm_wire::messages::{
    consumer_group_describe, consumer_group_heartbeat, delete_groups, describe_groups,
    describe_lag, describe_members, find_coordinator, heartbeat, join_group, leave_group,
    list_groups, offset_commit, offset_delete, offset_fetch, resets, sync_group,
};
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId};

use super::{Guarded, Verdict, withhold};
use crate::api::find_coordinator::{BATCHED_VERSION, GROUP_KEY, TRANSACTION_KEY};
use crate::security::Access;

/// In `OffsetCommit` and `OffsetFetch`.
const TOPIC_ID_VERSION: i16 = 10;
const MANY_GROUPS_VERSION: i16 = 8;

fn on_its_group<'a, R: GroupRequest<Reply: 'a>>(
    request: &R,
    access: &Access,
    version: i16,
) -> Verdict<'a, R::Reply> {
    Verdict::unless(access.check(Group, request.group_id()), |error| {
        request.refusal(error, version)
    })
}

macro_rules! on_the_group {
    ($($request:ty),*) => {$(
        impl Guarded for $request {
            fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
                on_its_group(self, access, version)
            }
        }
    )*};
}

on_the_group!(
    join_group::JoinGroupRequest,
    sync_group::SyncGroupRequest,
    heartbeat::HeartbeatRequest,
    leave_group::LeaveGroupRequest
);

impl Guarded for find_coordinator::FindCoordinatorRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        let check = |key: &String| match self.key_type {
            GROUP_KEY => access.check(Group, key),
            TRANSACTION_KEY => access.check(TransactionalId, key),
            // The handler refuses any other type.
            _ => Ok(()),
        };
        let (node_id, port) = (NodeId::NONE, -1);
        if version < BATCHED_VERSION {
            return Verdict::unless(check(&self.key), |error_code| Self::Response {
                error_code,
                node_id,
                port,
                error_message: None,
                ..Default::default()
            });
        }
        withhold(
            &mut self.coordinator_keys,
            check,
            |key, error_code| find_coordinator::Coordinator {
                key: key.clone(),
                error_code,
                node_id,
                port,
                host: String::new(),
                error_message: None,
            },
            |response| &mut response.coordinators,
        )
    }
}

impl Guarded for consumer_group_heartbeat::ConsumerGroupHeartbeatRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        let mut topics = self.subscribed_topic_names.iter().flatten();
        let outcome = access
            .check(Group, &self.group_id)
            .and_then(|()| topics.try_for_each(|it| access.check(Topic, it)));
        Verdict::unless(outcome, |error_code| Self::Response { error_code, ..Default::default() })
    }
}

impl Guarded for offset_commit::OffsetCommitRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        if let Err(error) = access.check(Group, &self.group_id) {
            return Verdict::Refuse(self.refusal(error, version));
        }
        withhold(
            &mut self.topics,
            |topic| match version {
                TOPIC_ID_VERSION.. => access.check_topic_id(topic.topic_id),
                _ => access.check(Topic, &topic.name),
            },
            |topic, error_code| {
                let partitions = topic.partitions.iter().map(|it| {
                    offset_commit::OffsetCommitResponsePartition {
                        partition_index: it.partition_index,
                        error_code,
                    }
                });
                offset_commit::OffsetCommitResponseTopic {
                    name: topic.name.clone(),
                    topic_id: topic.topic_id,
                    partitions: partitions.collect(),
                }
            },
            |response| &mut response.topics,
        )
    }
}

impl Guarded for offset_delete::OffsetDeleteRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        if let Err(error) = access.check(Group, &self.group_id) {
            return Verdict::Refuse(self.refusal(error, version));
        }
        withhold(
            &mut self.topics,
            |topic| access.check(Topic, &topic.name),
            |topic, error_code| {
                let partitions = topic.partitions.iter().map(|it| {
                    offset_delete::OffsetDeleteResponsePartition {
                        partition_index: it.partition_index,
                        error_code,
                    }
                });
                offset_delete::OffsetDeleteResponseTopic {
                    name: topic.name.clone(),
                    partitions: partitions.collect(),
                }
            },
            |response| &mut response.topics,
        )
    }
}

/// Leaves a topic out of a listing, and refuses its partitions where it was asked for.
macro_rules! censor_offsets {
    ($access:expr, $topics:expr, $is_listing:expr) => {
        $topics.retain_mut(|topic| {
            if $is_listing {
                return $access.allows(Topic, &topic.name);
            }
            // One with no name was asked for by an id that no topic has.
            if let Some(Err(error_code)) =
                (!topic.name.is_empty()).then(|| $access.check(Topic, &topic.name))
            {
                for it in &mut topic.partitions {
                    (it.error_code, it.metadata) = (error_code, Some(String::new()));
                    (it.committed_offset, it.committed_leader_epoch) = (-1, LeaderEpoch::NONE);
                }
            }
            true
        })
    };
}

impl Guarded for offset_fetch::OffsetFetchRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        if version < MANY_GROUPS_VERSION {
            let verdict = Verdict::unless(access.check(Group, &self.group_id), |error| {
                let groups = split_offset_fetch(self.clone(), version);
                join_offset_fetch(
                    groups.iter().map(|it| it.refusal(error, version)).collect(),
                    version,
                )
            });
            let is_listing = self.topics.is_none();
            return verdict
                .censoring(access, move |it| censor_offsets!(access, it.topics, is_listing));
        }
        let listing = self.groups.iter().filter(|it| it.topics.is_none() && access.is_restricted());
        let listing: BTreeSet<_> = listing.map(|it| it.group_id.clone()).collect();
        let verdict = withhold(
            &mut self.groups,
            |group| access.check(Group, &group.group_id),
            |group, error_code| offset_fetch::OffsetFetchResponseGroup {
                group_id: group.group_id.clone(),
                topics: Vec::new(),
                error_code,
            },
            |response: &mut Self::Response| &mut response.groups,
        );
        verdict.censoring(access, move |response| {
            for group in &mut response.groups {
                censor_offsets!(access, group.topics, listing.contains(&group.group_id));
            }
        })
    }
}

impl Guarded for describe_groups::DescribeGroupsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        let verdict = withhold(
            &mut self.groups,
            |id| access.check(Group, id),
            |id, error_code| describe_groups::DescribedGroup {
                group_id: id.clone(),
                error_code,
                ..Default::default()
            },
            |response: &mut Self::Response| &mut response.groups,
        );
        verdict.censoring(access, |response| {
            for group in &mut response.groups {
                access.narrow(&mut group.authorized_operations, Group, &group.group_id);
            }
        })
    }
}

impl Guarded for consumer_group_describe::ConsumerGroupDescribeRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        let refusal = |id: &String, error_code| consumer_group_describe::DescribedGroup {
            group_id: id.clone(),
            error_code,
            ..Default::default()
        };
        let verdict = withhold(
            &mut self.group_ids,
            |id| access.check(Group, id),
            refusal,
            |response: &mut Self::Response| &mut response.groups,
        );
        verdict.censoring(access, move |response| {
            for group in &mut response.groups {
                let assignments =
                    group.members.iter().flat_map(|it| [&it.assignment, &it.target_assignment]);
                let topics =
                    assignments.flat_map(|it| &it.topic_partitions).map(|it| &it.topic_name);
                let topics: BTreeSet<_> = topics.collect();
                let outcome = topics.into_iter().try_for_each(|name| access.check(Topic, name));
                match outcome {
                    Ok(()) => {
                        access.narrow(&mut group.authorized_operations, Group, &group.group_id)
                    }
                    Err(error) => *group = refusal(&group.group_id, error),
                }
            }
        })
    }
}

impl Guarded for delete_groups::DeleteGroupsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        withhold(
            &mut self.groups_names,
            |id| access.check(Group, id),
            |id, error_code| delete_groups::DeletableGroupResult {
                group_id: id.clone(),
                error_code,
            },
            |response| &mut response.results,
        )
    }
}

impl Guarded for list_groups::ListGroupsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        if access.has_on_cluster(Describe) {
            return Verdict::Serve;
        }
        Verdict::Serve.censoring(access, |response: &mut Self::Response| {
            response.groups.retain(|it| access.allows(Group, &it.group_id))
        })
    }
}

impl Guarded for describe_lag::DescribeLagRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        let outcome = self.group_id.as_ref().map_or(Ok(()), |id| access.check(Group, id));
        let outcome = outcome
            .and_then(|()| self.also_topics.iter().try_for_each(|it| access.check(Topic, it)));
        let verdict = Verdict::unless(outcome, |error_code: ErrorCode| Self::Response {
            error_code,
            ..Default::default()
        });
        verdict.censoring(access, |response| {
            response.groups.retain(|group| access.allows(Group, &group.group_id));
            for group in &mut response.groups {
                group.topics.retain(|topic| access.allows(Topic, &topic.name));
            }
        })
    }
}

impl Guarded for describe_members::DescribeMembersRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        on_its_group(self, access, version).censoring(access, |response| {
            for member in &mut response.members {
                member.assignment.retain(|it| access.allows(Topic, &it.topic));
            }
        })
    }
}

impl Guarded for resets::ResetOffsetsRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        let outcome = access.check(Group, &self.group_id);
        let outcome = outcome
            .and_then(|()| self.topics.iter().try_for_each(|it| access.check(Topic, &it.name)));
        // A repeat is answered with the first one, which may have been of other topics.
        Verdict::unless(outcome, |error| self.refusal(error, version)).censoring(
            access,
            |response| {
                response.reset.topics.retain(|topic| access.has((Describe, Topic), &topic.name));
            },
        )
    }
}

impl Guarded for resets::DescribeResetsRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        on_its_group(self, access, version).censoring(access, |response| {
            for reset in &mut response.resets {
                reset.topics.retain(|topic| access.allows(Topic, &topic.name));
            }
        })
    }
}
