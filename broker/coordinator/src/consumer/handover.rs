//! A consumer group's side of a [migration](crate::migration).

use std::cmp::Reverse;

use klamm_wire::messages::join_group::JoinGroupRequestProtocol;

use super::ConsumerGroup;
use super::embedded::{assignment_in, resolve, subscription_in};
use super::member::Member;
use super::persist::{can_store, first_unstorable};
use crate::migration::{ClassicMember, Roster};
use crate::shard::Shared;
use crate::{Cause, Context, GroupId, Partitions};

impl ConsumerGroup {
    /// Changes nothing. The error says why the classic group cannot be taken over.
    pub fn from_roster(
        id: GroupId,
        roster: &Roster,
        context: &Context,
    ) -> Result<Self, &'static str> {
        let mut group =
            Self { pending: roster.pending.clone(), ..Self::new(id, roster.generation) };
        let epoch = roster.generation;
        for (id, classic) in &roster.members {
            let profile = classic.profile().ok_or("a member's subscription is malformed")?;
            let assignment =
                assignment_in(&classic.assignment).ok_or("a member's assignment is malformed")?;
            if !roster.has_stock_assignor()
                && assignment.user_data.is_some_and(|data| !data.is_empty())
            {
                return Err("its assignor hands out data of its own, which would be lost");
            }
            let mut target = resolve(&assignment.assigned_partitions, context.topics);
            target.retain(|partition| !group.held.contains(partition));
            let assigned = target.iter().map(|&partition| (partition, epoch)).collect();
            let member = Member {
                profile,
                epoch,
                previous_epoch: epoch,
                target,
                assigned,
                ..Default::default()
            };
            group.insert_member(id.clone(), member);
        }
        group.honour_claims(roster, context);
        let is_storable = group.members.iter().all(|(id, member)| {
            let holdings: Partitions = member.holdings().collect();
            can_store(&group.id, id, &member.profile, context)
                && first_unstorable(&group.id, &holdings, context).is_none()
        });
        is_storable
            .then_some(group)
            .ok_or("a member exceeds max.message.bytes of the offsets topic")
    }

    /// In a cooperative rebalance a member goes on reading partitions that are in no assignment:
    /// all of its own until the leader has assigned, and then those that it is to give up.
    fn honour_claims(&mut self, roster: &Roster, context: &Context) {
        let mut newest_first: Vec<_> = roster.members.iter().collect();
        newest_first.sort_by_cached_key(|(_, classic)| {
            let subscription =
                classic.protocols.first().and_then(|it| subscription_in(&it.metadata));
            Reverse(subscription.map(|it| it.generation_id))
        });
        for (id, classic) in newest_first {
            let Some(member) = self.members.get_mut(id) else { continue };
            for partition in member.claims(context.topics) {
                if !self.held.insert(partition) {
                    continue;
                }
                if classic.assignment.is_empty() {
                    member.target.insert(partition);
                    member.assigned.insert(partition, member.epoch);
                } else {
                    member.revoking.insert(partition, member.epoch);
                }
            }
        }
    }

    /// Stores a group that [`Self::from_roster`] made. Its header comes last and makes it count.
    pub fn take_over(&mut self, shared: &mut Shared, context: &Context) {
        for id in self.members.keys() {
            self.save_member(id, shared);
            self.start_session(id, shared, context);
        }
        if self.is_empty() {
            self.empty_since = context.unix_ms;
            self.save_header(shared);
        } else {
            self.advance(Cause::Migrated, shared, context);
        }
    }

    /// `None` unless all members are classic and at rest in one epoch. As that epoch becomes the
    /// generation, none of them is fenced, and each can commit before it rejoins.
    pub fn roster(&self, shared: &Shared, context: &Context) -> Option<Roster> {
        let is_at_rest = self.members.iter().all(|(id, member)| {
            member.is_classic()
                && member.is_settled(self.target_epoch)
                && !shared.timers.is_set(&self.overdue_timer(id))
        });
        if !is_at_rest {
            return None;
        }
        let members = self.members.iter().map(|(id, member)| {
            let protocols = member.protocols().iter().map(|protocol| JoinGroupRequestProtocol {
                name: protocol.name.clone(),
                metadata: protocol.metadata.clone(),
            });
            let profile = &member.profile;
            let classic = ClassicMember {
                instance: profile.instance_id.clone(),
                client_id: profile.client_id.clone(),
                client_host: profile.client_host.clone(),
                session_timeout_ms: profile.classic.as_ref().map_or(0, |it| it.session_timeout_ms),
                rebalance_timeout_ms: profile.rebalance_timeout_ms,
                protocols: protocols.collect(),
                assignment: member.classic_assignment(context.topics),
            };
            (id.clone(), classic)
        });
        let (generation, pending) = (self.target_epoch, self.pending.clone());
        Some(Roster { generation, protocol: None, members: members.collect(), pending })
    }
}
