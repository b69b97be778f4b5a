//! When a group needs a new target assignment, and the making of it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crc_fast::{CrcAlgorithm, Digest};
use klamm_wire::TopicId;

use super::ConsumerGroup;
use super::member::Member;
use crate::assignors::{Layout, Subscriber};
use crate::pattern::matching;
use crate::record::MemberProfile;
use crate::shard::Shared;
use crate::{Assignor, Cause, Context, Event, MemberId, Settings, TopicInfo};

impl ConsumerGroup {
    /// Begins a new epoch. It is stored before whatever else has changed, so that a log which is
    /// cut short never shows a change without it.
    pub(super) fn advance(&mut self, cause: Cause, shared: &mut Shared, context: &Context) {
        if self.epoch == self.target_epoch {
            shared.output.events.push(Event::Rebalancing { group: self.id.clone(), cause });
        }
        self.epoch = self.epoch.checked_add(1).unwrap_or(1);
        self.match_new_patterns(context);
        self.topics_hash = self.hash_topics(self.racks_matter(), context);
        self.empty_since = if self.is_empty() { context.unix_ms } else { -1 };
        self.save_header(shared);
        if self.is_empty() {
            self.retarget(shared, context);
            self.report_if_settled(shared);
        }
    }

    pub fn topics_changed(&mut self, created: &[TopicId], shared: &mut Shared, context: &Context) {
        for (pattern, profile) in subscribers_by_pattern(&self.members) {
            let Some(names) = self.matches.get_mut(pattern) else { continue };
            names.retain(|name| context.topics.by_name(name).is_some());
            let created = created.iter().filter_map(|&id| context.topics.by_id(id));
            names.extend(visible_matches(
                pattern,
                profile,
                created.map(|it| it.name).collect(),
                context,
            ));
        }
        self.match_new_patterns(context);
        // Since the epoch began, the first member may have got a rack, or the last lost its own.
        let is_as_it_was = |with_racks| self.hash_topics(with_racks, context) == self.topics_hash;
        let with_racks = self.racks_matter();
        if !(self.is_empty() || is_as_it_was(with_racks) || is_as_it_was(!with_racks)) {
            self.advance(Cause::TopicsChanged, shared, context);
        }
    }

    /// Also forgets the patterns that no member has any more.
    fn match_new_patterns(&mut self, context: &Context) {
        let patterns = subscribers_by_pattern(&self.members);
        self.matches.retain(|pattern, _| patterns.contains_key(pattern));
        for (pattern, profile) in patterns {
            if !self.matches.contains_key(pattern) {
                let names = visible_matches(pattern, profile, context.topics.names(), context);
                self.matches.insert(pattern.clone(), names);
            }
        }
    }

    pub fn rights_changed(&mut self, shared: &mut Shared, context: &Context) {
        if !self.matches.is_empty() {
            self.matches.clear();
            self.topics_changed(&[], shared, context);
        }
    }

    fn names_of<'a>(&'a self, profile: &'a MemberProfile) -> impl Iterator<Item = &'a String> {
        let matched = profile.subscribed_topic_regex.as_ref().and_then(|it| self.matches.get(it));
        profile.subscribed_topic_names.iter().chain(matched.into_iter().flatten())
    }

    /// Whether they exist or not.
    pub(super) fn subscribed_names(&self) -> BTreeSet<&String> {
        let named = self.members.values().flat_map(|it| &it.profile.subscribed_topic_names);
        named.chain(self.matches.values().flatten()).collect()
    }

    fn subscribed_topics<'a>(&self, context: &Context<'a>) -> Vec<TopicInfo<'a>> {
        let names = self.subscribed_names().into_iter();
        names.filter_map(|name| context.topics.by_name(name)).collect()
    }

    /// Replicas may move all they like while no member has a rack.
    fn racks_matter(&self) -> bool {
        self.members.values().any(|member| member.profile.rack_id.is_some())
    }

    fn layout<'a>(&self, with_racks: bool, context: &Context<'a>) -> Layout<'a> {
        let racks = |partition| match with_racks {
            true => context.topics.racks(partition).into_iter().collect(),
            false => BTreeSet::new(),
        };
        let topics = self.subscribed_topics(context).into_iter();
        topics.map(|topic| (topic.id, topic.partition_ids().map(racks).collect())).collect()
    }

    fn hash_topics(&self, with_racks: bool, context: &Context) -> i64 {
        let mut digest = Digest::new(CrcAlgorithm::Crc64Nvme);
        // The two digests must differ even while no broker has a rack.
        digest.update(&[u8::from(with_racks)]);
        for (topic, partitions) in self.layout(with_racks, context) {
            let mut bytes = topic.0.0.to_vec();
            for racks in partitions {
                // Neither separator occurs in UTF-8.
                bytes.extend(racks.iter().flat_map(|rack| rack.bytes().chain([0xfe])));
                bytes.push(0xff);
            }
            digest.update(&bytes);
        }
        digest.finalize().cast_signed()
    }

    pub(super) fn targets_cover_the_topics(&self, context: &Context) -> bool {
        let wanted: usize = self.subscribed_topics(context).iter().map(|it| it.partitions).sum();
        wanted == self.members.values().map(|member| member.target.len()).sum()
    }

    /// A member loses a topic as soon as it unsubscribes, without waiting for the assignor.
    pub(super) fn trim_target(&mut self, id: &MemberId, context: &Context) {
        let Some(member) = self.members.get(id) else { return };
        let topics = self.names_of(&member.profile).filter_map(|it| context.topics.by_name(it));
        let subscribed: BTreeSet<_> = topics.map(|topic| topic.id).collect();
        if let Some(member) = self.members.get_mut(id) {
            member.target.retain(|partition| subscribed.contains(&partition.topic));
        }
    }

    /// The one that most members ask for, and otherwise the broker's first.
    pub(super) fn assignor(&self, settings: &Settings) -> Assignor {
        let votes = |assignor: &Assignor| {
            let wishes = self.members.values().map(|it| it.profile.server_assignor.as_deref());
            Reverse(wishes.filter(|wish| *wish == Some(assignor.name())).count())
        };
        settings.consumer.assignors.iter().copied().min_by_key(votes).unwrap_or(Assignor::Uniform)
    }

    /// The interval makes one run of the assignor serve a whole burst of joins.
    pub(super) fn retarget_if_due(&mut self, shared: &mut Shared, context: &Context) {
        if self.target_epoch == self.epoch {
            return;
        }
        let interval = context.configs.timing(&self.id).assignment_interval;
        let age = u128::from(context.unix_ms.abs_diff(self.target_made_at));
        if age >= interval.as_millis() || self.members.len() == 1 {
            self.retarget(shared, context);
        }
    }

    fn retarget(&mut self, shared: &mut Shared, context: &Context) {
        let subscribers = self.members.values().map(|member| {
            let topics = self.names_of(&member.profile).filter_map(|it| context.topics.by_name(it));
            Subscriber {
                instance: member.profile.instance_id.as_deref(),
                rack: member.profile.rack_id.as_deref(),
                topics: topics.map(|topic| topic.id).collect(),
                current: &member.target,
            }
        });
        let subscribers: Vec<_> = subscribers.collect();
        let layout = self.layout(self.racks_matter(), context);
        let targets = self.assignor(&shared.settings).assign(&subscribers, &layout);

        let mut changed = Vec::new();
        for ((id, member), mut target) in self.members.iter_mut().zip(targets) {
            if let Some(excess) = super::persist::first_unstorable(&self.id, &target, context) {
                shared.report_limit(&self.id, "partitions per member that one record can hold");
                target.retain(|partition| *partition < excess);
            }
            if member.target == target {
                continue;
            }
            member.target = target;
            if member.is_away() {
                // It reads nothing, so nobody need wait for its return.
                member.revoke_what_it_loses();
                member.release(&mut self.held);
            }
            changed.push(id.clone());
        }
        for id in &changed {
            self.save_member(id, shared);
        }
        (self.target_epoch, self.target_made_at) = (self.epoch, context.unix_ms);
        self.save_header(shared);
    }
}

/// As in Kafka, the rights of one member stand for all that share its pattern.
fn subscribers_by_pattern(
    members: &BTreeMap<MemberId, Member>,
) -> BTreeMap<&String, &MemberProfile> {
    let profiles = members.values().map(|member| &member.profile);
    profiles.filter_map(|it| Some((it.subscribed_topic_regex.as_ref()?, it))).collect()
}

fn visible_matches(
    pattern: &str,
    subscriber: &MemberProfile,
    names: Vec<&str>,
    context: &Context,
) -> BTreeSet<String> {
    let (mut found, MemberProfile { principal, client_host, .. }) =
        (matching(pattern, names), subscriber);
    found.retain(|name| context.topics.is_visible(name, principal, client_host));
    found
}
