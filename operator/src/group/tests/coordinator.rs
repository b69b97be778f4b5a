//! A model of the brokers, as far as one group goes. Times are in seconds.

use std::{collections::BTreeMap, time::Duration};

use klamm_client::{
    ConfigChange, GroupRoster, GroupState, GroupType, OffsetChange, ResetRecord, RosterMember,
    StaticMember, TopicPartition,
};

use crate::overrides::Overrides;

pub const SESSION: i64 = 60;
pub const PARTITIONS: usize = 6;
const REBALANCE_TAKES: i64 = 2;

/// What a consumer says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Client {
    /// Unique to the process and the thread.
    pub id: String,
    pub instance: Option<String>,
    pub host: String,
    pub is_classic: bool,
}

pub struct Member {
    pub client: Client,
    heard: i64,
    joined: i64,
    is_away: bool,
    blocks_successor: bool,
    last_absence: Option<i64>,
}

#[derive(Default)]
pub struct Coordinator {
    pub members: Vec<Member>,
    pub generation: i32,
    stable_from: i64,
    pub settings: Overrides,
    pub committed: i64,
    pub resets: BTreeMap<String, ResetRecord>,
}

impl Coordinator {
    /// A heartbeat, or else a join.
    pub fn hear(&mut self, client: &Client, now: i64) {
        if let Some(member) = self.members.iter_mut().find(|it| it.client == *client) {
            (member.heard, member.blocks_successor) = (now, false);
            return;
        }
        let newcomer = |last_absence| Member {
            client: client.clone(),
            heard: now,
            joined: now,
            is_away: false,
            blocks_successor: false,
            last_absence,
        };
        let is_seat =
            |it: &&mut Member| client.instance.is_some() && it.client.instance == client.instance;
        match self.members.iter_mut().find(is_seat) {
            Some(old) if old.client.is_classic || old.is_away => {
                *old = newcomer(Some(now - old.heard));
            }
            Some(old) => old.blocks_successor = true,
            None => {
                self.members.push(newcomer(None));
                self.rebalance(now);
            }
        }
    }

    pub fn close(&mut self, client: &Client, now: i64) {
        if client.instance.is_none() {
            return self.evict(now, |it| it.client == *client);
        }
        for member in self.members.iter_mut().filter(|it| it.client == *client) {
            member.is_away = !client.is_classic;
        }
    }

    pub fn expire(&mut self, now: i64) {
        self.evict(now, |it| now - it.heard > SESSION);
    }

    pub fn remove(&mut self, members: &[StaticMember], now: i64) {
        self.evict(now, |it| members.iter().any(|named| named.member_id == it.client.id));
    }

    pub fn configure(&mut self, changes: &[ConfigChange]) {
        for change in changes {
            match change {
                ConfigChange::Set { name, value } => {
                    self.settings.insert(name.into(), value.into())
                }
                ConfigChange::Delete { name } => self.settings.remove(name),
                other => panic!("{other:?}"),
            };
        }
    }

    pub fn reset(&mut self, id: &str, offsets: &BTreeMap<TopicPartition, i64>, now: i64) {
        assert!(self.members.is_empty(), "a reset of a group with members");
        assert!(!self.resets.contains_key(id), "a second reset {id}");
        let change = |(partition, new): (&TopicPartition, &i64)| {
            let previous = Some(std::mem::replace(&mut self.committed, *new));
            (partition.clone(), OffsetChange { previous, new: *new })
        };
        let offsets = Some(offsets.iter().map(change).collect());
        self.resets.insert(id.into(), ResetRecord { id: id.into(), time_ms: now * 1000, offsets });
    }

    pub fn roster(&self, now: i64) -> Option<GroupRoster> {
        let seconds = |count: i64| Duration::from_secs(count.unsigned_abs());
        let describe = |(index, it): (usize, &Member)| RosterMember {
            member_id: it.client.id.clone(),
            instance_id: it.client.instance.clone(),
            client_host: format!("/{}", it.client.host),
            assignment: (index..PARTITIONS)
                .step_by(self.members.len())
                .map(|index| TopicPartition::new("payments", index.try_into().unwrap()))
                .collect(),
            session_timeout: seconds(SESSION),
            is_classic: it.client.is_classic,
            is_away: it.is_away,
            silent_for: seconds(now - it.heard),
            was_heard: true,
            joined_ago: Some(seconds(now - it.joined)),
            blocks_successor: it.blocks_successor,
            last_absence: it.last_absence.map(seconds),
            ..RosterMember::default()
        };
        let is_classic = self.members.iter().all(|it| it.client.is_classic);
        (self.generation > 0).then(|| GroupRoster {
            group_type: if is_classic { GroupType::Classic } else { GroupType::Consumer },
            state: match now >= self.stable_from {
                _ if self.members.is_empty() => GroupState::Empty,
                true => GroupState::Stable,
                false => GroupState::PreparingRebalance,
            },
            generation: self.generation,
            members: self.members.iter().enumerate().map(describe).collect(),
        })
    }

    fn evict(&mut self, now: i64, goes: impl Fn(&Member) -> bool) {
        if self.members.extract_if(.., |member| goes(member)).count() > 0 {
            self.rebalance(now);
        }
    }

    fn rebalance(&mut self, now: i64) {
        (self.generation, self.stable_from) = (self.generation + 1, now + REBALANCE_TAKES);
    }
}
