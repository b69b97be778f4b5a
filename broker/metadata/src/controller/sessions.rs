//! Which brokers the controller has heard from lately.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::{NodeId, Uuid};

use crate::Broker;

/// The most that one gap between ticks counts against a session. Beyond it the controller was
/// paused or starved, and heartbeats may be waiting unread.
const LONGEST_COUNTED_GAP: Duration = Duration::from_millis(200);

/// Opening thousands of logs takes a while, so this is far longer than a session.
const STUCK_AFTER_SESSIONS: u32 = 10;

#[derive(Debug)]
pub(super) struct Sessions {
    timeout: Duration,
    last_tick: Duration,
    /// The time that the controller had been awake at `last_tick`. Sessions run on this clock.
    awake: Duration,
    by_node: BTreeMap<NodeId, Session>,
    /// The image version at which a broker is behind, and since when on the `awake` clock.
    behind: BTreeMap<NodeId, (u64, Duration)>,
}

#[derive(Debug)]
struct Session {
    incarnation: Uuid,
    heard_at: Duration,
    ends_when_awake: Duration,
    /// The broker has said nothing to this controller, and is only taken to be up.
    is_assumed: bool,
}

impl Sessions {
    pub fn new(timeout: Duration, now: Duration) -> Self {
        Self {
            timeout,
            last_tick: now,
            awake: Duration::ZERO,
            by_node: BTreeMap::new(),
            behind: BTreeMap::new(),
        }
    }

    pub fn tick(&mut self, now: Duration) {
        self.awake = self.awake_at(now);
        self.last_tick = self.last_tick.max(now);
    }

    pub fn renew(&mut self, node: NodeId, incarnation: Uuid, now: Duration) {
        self.by_node.insert(node, self.session(incarnation, now));
    }

    /// Gives an unfenced broker that this controller has not met the benefit of the doubt.
    pub fn adopt(&mut self, broker: &Broker, now: Duration) {
        if !broker.fenced && !self.by_node.contains_key(&broker.id) {
            let session = Session { is_assumed: true, ..self.session(broker.incarnation, now) };
            self.by_node.insert(broker.id, session);
        }
    }

    /// Whether the broker itself has spoken within half a session. The controller's own pauses
    /// count here, since it knows nothing of that time.
    pub fn is_heard(&self, broker: &Broker, now: Duration) -> bool {
        let is_fresh =
            |it: &Session| !it.is_assumed && now.saturating_sub(it.heard_at) < self.timeout / 2;
        self.by_node.get(&broker.id).is_some_and(is_fresh) && !self.is_over(broker, now)
    }

    pub fn shorten(&mut self, node: NodeId, by: Duration) {
        if let Some(session) = self.by_node.get_mut(&node) {
            let by = by.min(self.timeout / 2);
            session.ends_when_awake = session.ends_when_awake.saturating_sub(by);
        }
    }

    /// Ends the session, unless the node has been heard from since `seen_dead_at`.
    pub fn end(&mut self, node: NodeId, seen_dead_at: Duration) {
        if let Some(session) = self.by_node.get_mut(&node)
            && session.heard_at <= seen_dead_at
        {
            session.ends_when_awake = Duration::ZERO;
        }
    }

    pub fn is_over(&self, broker: &Broker, now: Duration) -> bool {
        self.by_node.get(&broker.id).map_or(broker.fenced, |session| {
            session.incarnation != broker.incarnation
                || session.ends_when_awake <= self.awake_at(now)
        })
    }

    /// Whether a broker has long made no progress through the metadata that it lacks. Heartbeats
    /// alone would keep it the leader of partitions that it does not know.
    pub fn is_stuck(&mut self, node: NodeId, acted_on: u64, newest: u64, now: Duration) -> bool {
        if acted_on >= newest {
            self.behind.remove(&node);
            return false;
        }
        let awake = self.awake_at(now);
        let behind = self.behind.entry(node).or_insert((acted_on, awake));
        if behind.0 != acted_on {
            *behind = (acted_on, awake);
        }
        awake.saturating_sub(behind.1) >= self.timeout.saturating_mul(STUCK_AFTER_SESSIONS)
    }

    fn session(&self, incarnation: Uuid, now: Duration) -> Session {
        let ends_when_awake = self.awake_at(now).saturating_add(self.timeout);
        Session { incarnation, heard_at: now, ends_when_awake, is_assumed: false }
    }

    fn awake_at(&self, now: Duration) -> Duration {
        let longest = LONGEST_COUNTED_GAP.min(self.timeout / 4);
        self.awake + now.saturating_sub(self.last_tick).min(longest)
    }
}
