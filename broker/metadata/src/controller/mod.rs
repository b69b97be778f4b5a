//! The active controller's decisions.
//!
//! The shell commits one decision at a time as one batch, on exactly the image that it was made
//! from, and only then replies. It may throw a decision away and ask again, so deciding changes the
//! controller only in ways that can be repeated.

mod agenda;
mod alter_acls;
mod alter_isr;
mod alter_passwords;
mod alter_quotas;
mod alter_rebalance;
mod alter_settings;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod draft;
mod elect_leaders;
mod heartbeat;
pub mod limits;
mod log_ends;
mod new_partitions;
mod partition_change;
mod permits;
mod policy;
mod producer_ids;
mod progress;
mod reassign;
mod refill;
mod refusal;
mod registration;
mod room;
mod sessions;
mod standing;
mod survey;
mod tick;
mod unregister;
mod update_features;

use std::time::Duration;

use klamm_wire::{BrokerEpoch, NodeId, Request};

use self::agenda::Agenda;
pub use self::alter_rebalance::Preview;
use self::log_ends::LogEnds;
use self::policy::Policy;
use self::progress::Meter;
use self::sessions::Sessions;
pub use self::standing::Census;
pub use self::survey::{Plan, Sizes, Survey};
use self::tick::LeaderCheck;
use crate::gate::Gate;
use crate::quorum::Seats;
use crate::{Broker, Image, Overrides, Record};

#[derive(Debug, Clone)]
pub struct ControllerSettings {
    /// The silence after which a broker is fenced.
    pub session_timeout: Duration,
    /// What this broker was started with.
    pub file: Overrides,
}

/// What the active controller knows beyond the image. None of it has to survive a failover.
///
/// Every `now` is a reading of one monotonic clock.
#[derive(Debug)]
pub struct Controller {
    policy: Policy,
    sessions: Sessions,
    log_ends: LogEnds,
    leader_check: LeaderCheck,
    /// `None` until the rebalance that runs has been planned.
    agenda: Option<Agenda>,
    meter: Meter,
    /// The last image in which no refill had ended.
    refills_idle_at: Option<u64>,
}

impl Controller {
    /// Takes over at `image`. Every unfenced broker gets a whole session in which to find it.
    pub fn new(settings: ControllerSettings, image: &Image, now: Duration) -> Self {
        let mut sessions = Sessions::new(settings.session_timeout, now);
        for broker in image.brokers() {
            sessions.adopt(broker, now);
        }
        Self {
            policy: Policy::new(settings.file),
            sessions,
            log_ends: LogEnds::default(),
            leader_check: LeaderCheck::new(now),
            agenda: None,
            meter: Meter::default(),
            refills_idle_at: None,
        }
    }

    /// Counts a silence from before this controller took over, such as the one that deposed its
    /// predecessor. The broker keeps at least half a session in which to make itself heard.
    pub fn count_silence(&mut self, node: NodeId, silence: Duration) {
        self.sessions.shorten(node, silence);
    }

    /// Ends the session of a broker whose process was proved gone at `now`, so that the next tick
    /// fences it. A broker that has been heard from since then is left alone.
    pub fn suspect(&mut self, node: NodeId, now: Duration) {
        self.sessions.end(node, now);
    }

    fn gate(&self, image: &Image, seats: Seats, now: Duration) -> Gate {
        let heard = image.brokers().filter(|broker| self.sessions.is_heard(broker, now));
        Gate { image: image.clone(), seats, heard: heard.map(|broker| broker.id).collect() }
    }
}

/// A request that the active controller answers.
pub trait ControllerRequest: Request {
    fn decide(
        &self,
        controller: &mut Controller,
        image: &Image,
        context: &mut Context,
    ) -> Decision<Self::Response>;
}

pub struct Context<'a> {
    pub now: Duration,
    /// The version of the request.
    pub version: i16,
    pub random: &'a mut dyn rand::Rng,
}

/// Records to commit as one batch, and the reply to send once they are. With no records there is
/// nothing to commit.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Decision<R> {
    pub records: Vec<Record>,
    pub reply: R,
}

impl<R> Decision<R> {
    fn reply_only(reply: R) -> Self {
        Self { records: Vec::new(), reply }
    }
}

/// The sender of a request, if `epoch` is that of its latest registration.
fn registered(image: &Image, node: NodeId, epoch: BrokerEpoch) -> Option<&Broker> {
    image.broker(node).filter(|broker| broker.epoch == epoch)
}
