//! What a classic group's membership means for its offsets.

use std::collections::BTreeSet;

use bytes::{Buf, Bytes};
use klamm_wire::messages::consumer_protocol::{self, ConsumerProtocolSubscription};
use klamm_wire::{ErrorCode, Message};

use super::{ClassicGroup, Phase};
use crate::Context;
use crate::offsets::TopicsInUse;
use crate::shard::Shared;

impl ClassicGroup {
    /// Checks that the caller may commit, which also counts as its heartbeat.
    pub fn admit_commit(
        &self,
        member_id: &str,
        instance: Option<&str>,
        generation: i32,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<(), ErrorCode> {
        // Consumers that assign themselves, and tools that reset offsets, have no generation.
        if generation < 0 && self.is_empty() {
            return Ok(());
        }
        let id = self.identify_in_generation(member_id, instance, generation)?;
        if self.phase == Phase::Completing {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        self.renew_session(&id, shared, context);
        Ok(())
    }

    /// `None` if the members are not consumers, so that any offset may matter to them.
    pub fn topics_in_use(&self) -> Option<TopicsInUse> {
        if !self.is_empty() && self.protocol_type != consumer_protocol::PROTOCOL_TYPE {
            return None;
        }
        let mut topics = BTreeSet::new();
        for member in self.members.values() {
            match subscribed_topics(member.metadata(self.protocol.as_deref())) {
                Some(subscribed) => topics.extend(subscribed),
                None => return Some(TopicsInUse::Unknown),
            }
        }
        Some(TopicsInUse::Only(topics))
    }

    pub fn is_rebalancing(&self) -> bool {
        !matches!(self.phase, Phase::Empty | Phase::Stable)
    }
}

/// Read as version 0, which every later version only appends to.
fn subscribed_topics(mut subscription: Bytes) -> Option<Vec<String>> {
    subscription.try_get_i16().ok().filter(|version| *version >= 0)?;
    ConsumerProtocolSubscription::decode(&mut subscription, 0).ok().map(|decoded| decoded.topics)
}
