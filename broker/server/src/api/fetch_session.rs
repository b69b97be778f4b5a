//! Fetch sessions (KIP-227): after one full fetch, both sides name only what has changed.
//!
//! A session belongs to its connection, and a connection has one. So no client can use or evict
//! another's, and one that opens a session for each poll holds a single slot.
//!
//! A partition with nothing to say sleeps until it changes or is named, so a fetch costs as much as
//! its busy partitions do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, PartitionData, ReplicaState,
};
use klamm_wire::{ErrorCode, NodeId, TopicId};
use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::broker::Broker;
use crate::replicas::{Fetcher, Partition, Sight, Watch, Watching};

/// Values of `session_epoch` that make a full fetch.
pub(crate) const OPENING_EPOCH: i32 = 0;
pub(crate) const CLOSING_EPOCH: i32 = -1;

const TOPIC_ID_VERSION: i16 = 13;

/// For the sessions of a broker's consumers together, and again for its followers'.
const MAX_BYTES: usize = 128 << 20;
/// So there is room for about 400,000 partitions.
const ENTRY_BYTES: usize = 320;
const FOLLOWER_SLOTS: usize = 4096;
/// Records that come at least this often are expected to go on coming.
const STEADY_GAP: Duration = Duration::from_millis(5);

/// What is left of a broker's room for sessions. Without room, fetches are full ones.
pub(crate) struct FetchSessionRoom {
    consumers: Room,
    /// Apart, so that consumers cannot slow replication down.
    followers: Room,
}

struct Room {
    slots: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

impl FetchSessionRoom {
    pub fn new(consumer_slots: usize) -> Self {
        let room = |slots: usize| Room {
            slots: Arc::new(Semaphore::new(slots.min(Semaphore::MAX_PERMITS))),
            bytes: Arc::new(Semaphore::new(MAX_BYTES)),
        };
        Self { consumers: room(consumer_slots), followers: room(FOLLOWER_SLOTS) }
    }
}

/// A connection's session, if it has one.
#[derive(Default)]
pub(crate) struct FetchSessionSlot(Mutex<Option<Box<Session>>>);

pub(super) struct Session {
    id: i32,
    next_epoch: i32,
    uses_topic_ids: bool,
    terms: Terms,
    /// By the tokens that `watch` knows them by.
    entries: Slab<Entry>,
    tokens: BTreeMap<Key, usize>,
    /// Those that the next fetch looks at.
    awake: BTreeSet<usize>,
    watch: Watch,
    next_turn: u64,
    /// Of the last two responses with records.
    records_at: [Option<Instant>; 2],
    /// The fetch under way answers for every partition that it looks at.
    tells_all: bool,
    _slot: OwnedSemaphorePermit,
    /// For the most that it has held, since its tables do not shrink.
    bytes: OwnedSemaphorePermit,
    spare_bytes: usize,
}

/// What every answer depends on, beside its partition. A change of these wakes them all.
#[derive(PartialEq)]
struct Terms {
    /// For the rights of a consumer. Whatever else the metadata changes, a replica tells.
    image_version: Option<u64>,
    replica: (NodeId, ReplicaState),
    isolation_level: i8,
    rack: String,
}

/// A topic's id or name, whichever the version has, and a partition.
type Key = (TopicId, String, i32);

struct Entry {
    topic: (TopicId, String),
    wanted: FetchPartition,
    /// Its place in the queue for a response's bytes.
    turn: u64,
    /// The high watermark, last stable offset and log start that the fetcher knows.
    reported: Option<[i64; 3]>,
    watching: Option<Watching>,
}

/// The epoch of the fetch after one in `epoch`.
pub(crate) fn next_epoch(epoch: i32) -> i32 {
    epoch.checked_add(1).unwrap_or(1)
}

impl FetchSessionSlot {
    /// The session that a request opens or goes on with. `topics` come as the request's, and are
    /// left as those to look at. An error ends the session.
    pub(super) fn take(
        &self,
        broker: &Broker,
        request: &FetchRequest,
        topics: &mut Vec<FetchTopic>,
        fetcher: Fetcher,
        version: i16,
    ) -> Result<Option<Box<Session>>, ErrorCode> {
        let (epoch, uses_topic_ids) = (request.session_epoch, version >= TOPIC_ID_VERSION);
        // Fetches on a connection take turns, so this one has the session to itself.
        let old = self.0.lock().take_if(|it| it.id == request.session_id || epoch == OPENING_EPOCH);
        match epoch {
            CLOSING_EPOCH => return Ok(None),
            OPENING_EPOCH => {
                drop(old);
                let mut new = Session::open(broker, request, fetcher, uses_topic_ids);
                return Ok(new.take_if(|session| session.update(topics, request)));
            }
            _ => {}
        }
        let mut session = old.ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
        if epoch != session.next_epoch {
            return Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH);
        }
        if uses_topic_ids != session.uses_topic_ids {
            return Err(ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR);
        }
        if !session.update(topics, request) {
            return Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
        }
        session.next_epoch = next_epoch(epoch);
        // A follower may drop an answer, so nothing is held back from it as known.
        session.tells_all = !fetcher.is_consumer();
        *topics = session.resume(Terms::of(broker, request, fetcher));
        Ok(Some(session))
    }

    pub(super) fn put_back(&self, session: Option<Box<Session>>) {
        if let Some(session) = session.filter(|it| !it.is_empty()) {
            *self.0.lock() = Some(session);
        }
    }
}

impl Terms {
    fn of(broker: &Broker, request: &FetchRequest, fetcher: Fetcher) -> Self {
        Self {
            image_version: fetcher.is_consumer().then(|| broker.image().version()),
            replica: (request.replica_id, request.replica_state.clone()),
            isolation_level: request.isolation_level,
            rack: request.rack_id.clone(),
        }
    }
}

impl Session {
    fn open(
        broker: &Broker,
        request: &FetchRequest,
        fetcher: Fetcher,
        uses_topic_ids: bool,
    ) -> Option<Box<Self>> {
        let (rooms, [a, b, c, d, ..]) = (&broker.fetch_session_room, broker.env.random_uuid().0);
        let room = if fetcher.is_consumer() { &rooms.consumers } else { &rooms.followers };
        Some(Box::new(Self {
            id: (i32::from_be_bytes([a, b, c, d]) & i32::MAX).max(1),
            next_epoch: next_epoch(OPENING_EPOCH),
            uses_topic_ids,
            terms: Terms::of(broker, request, fetcher),
            entries: Slab::new(),
            tokens: BTreeMap::new(),
            awake: BTreeSet::new(),
            watch: Watch::default(),
            next_turn: 0,
            records_at: [None; 2],
            tells_all: true,
            _slot: room.slots.clone().try_acquire_owned().ok()?,
            bytes: room.bytes.clone().try_acquire_many_owned(0).ok()?,
            spare_bytes: 0,
        }))
    }

    /// False if there is no room for the result.
    fn update(&mut self, topics: &[FetchTopic], request: &FetchRequest) -> bool {
        let bytes_of = |name: &str| ENTRY_BYTES + 2 * name.len();
        for topic in topics {
            for wanted in &topic.partitions {
                let key = (topic.topic_id, topic.topic.clone(), wanted.partition);
                let token = match self.tokens.get(&key).copied() {
                    Some(token) => token,
                    None if self.take_room(bytes_of(&topic.topic)) => self.insert(key),
                    None => return false,
                };
                self.entries[token].wanted = wanted.clone();
                self.awake.insert(token);
            }
        }
        for topic in &request.forgotten_topics_data {
            let mut key = (topic.topic_id, topic.topic.clone(), 0);
            for &index in &topic.partitions {
                key.2 = index;
                let Some(token) = self.tokens.remove(&key) else { continue };
                self.entries.remove(token);
                self.awake.remove(&token);
                self.spare_bytes += bytes_of(&topic.topic);
            }
        }
        true
    }

    fn take_room(&mut self, bytes: usize) -> bool {
        let permits = u32::try_from(bytes.saturating_sub(self.spare_bytes)).unwrap_or(u32::MAX);
        self.spare_bytes = self.spare_bytes.saturating_sub(bytes);
        let more = self.bytes.semaphore().clone().try_acquire_many_owned(permits);
        more.map(|more| self.bytes.merge(more)).is_ok()
    }

    fn insert(&mut self, key: Key) -> usize {
        self.next_turn += 1;
        let token = self.entries.insert(Entry {
            topic: (key.0, key.1.clone()),
            wanted: FetchPartition::default(),
            turn: self.next_turn,
            reported: None,
            watching: None,
        });
        self.tokens.insert(key, token);
        token
    }

    /// All the partitions that are awake.
    fn resume(&mut self, terms: Terms) -> Vec<FetchTopic> {
        if self.terms != terms {
            self.terms = terms;
            self.awake.extend(self.tokens.values());
        }
        self.awake.extend(self.watch.take().into_iter().filter(|&it| self.entries.contains(it)));
        self.in_turn(self.awake.iter().copied())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A high watermark that waits for these saves a round trip. It waits on no quiet session.
    pub fn expects_records_by(&self) -> Option<Instant> {
        let [before, last] = self.records_at;
        (last? - before? < STEADY_GAP).then_some(last? + STEADY_GAP)
    }

    pub fn watch(&self) -> &Watch {
        &self.watch
    }

    /// Those of the `changed` partitions that were asleep.
    pub fn wake(&mut self, mut changed: BTreeSet<usize>) -> Vec<FetchTopic> {
        changed.retain(|&token| self.entries.contains(token) && self.awake.insert(token));
        self.in_turn(changed.into_iter())
    }

    fn in_turn(&self, tokens: impl Iterator<Item = usize>) -> Vec<FetchTopic> {
        let mut queue: Vec<_> = tokens.map(|token| &self.entries[token]).collect();
        queue.sort_unstable_by_key(|entry| entry.turn);
        let topics = queue.chunk_by(|a, b| a.topic == b.topic).map(|run| FetchTopic {
            topic_id: run[0].topic.0,
            topic: run[0].topic.1.clone(),
            partitions: run.iter().map(|entry| entry.wanted.clone()).collect(),
        });
        topics.collect()
    }

    /// Lets a change of `replica` wake its entry.
    pub fn follow(&mut self, topic: &FetchTopic, replica: &Partition, sight: Sight) {
        let key = (topic.topic_id, topic.topic.clone(), replica.id.index);
        let Some(&token) = self.tokens.get(&key) else { return };
        let watching = &mut self.entries[token].watching;
        if !watching.as_ref().is_some_and(|it| it.is_on(replica, sight)) {
            *watching = Some(self.watch.add(replica, token, sight));
        }
    }

    /// Remembers what the response says, and takes out what the fetcher knows. `settled` has a
    /// flag for each of its partitions.
    pub fn note(&mut self, response: &mut FetchResponse, settled: Vec<bool>, record_bytes: usize) {
        if record_bytes > 0 {
            self.records_at = [self.records_at[1], Some(Instant::now())];
        }
        response.session_id = if self.is_empty() { 0 } else { self.id };
        let (mut settled, mut restless) = (settled.into_iter(), Vec::new());
        for topic in &mut response.responses {
            let mut key = (topic.topic_id, topic.topic.clone(), 0);
            topic.partitions.retain(|data| {
                let is_settled = settled.next().unwrap_or(false);
                key.2 = data.partition_index;
                let Some(&token) = self.tokens.get(&key) else { return true };
                restless.extend((!is_settled).then_some(token));
                self.entries[token].note(data, &mut self.next_turn) || self.tells_all
            });
        }
        self.awake = restless.into_iter().collect();
        response.responses.retain(|topic| self.tells_all || !topic.partitions.is_empty());
    }
}

impl Entry {
    /// Returns whether `data` is news.
    fn note(&mut self, data: &PartitionData, next_turn: &mut u64) -> bool {
        let has_records = data.records.as_ref().is_some_and(|records| !records.is_empty());
        if has_records {
            // To the back, or a busy partition would starve those behind it.
            *next_turn += 1;
            self.turn = *next_turn;
        }
        let offsets = [data.high_watermark, data.last_stable_offset, data.log_start_offset];
        let reported = data.error_code.is_ok().then_some(offsets);
        std::mem::replace(&mut self.reported, reported) != Some(offsets)
            || has_records
            || !data.error_code.is_ok()
            || data.preferred_read_replica != NodeId::NONE
            || data.diverging_epoch != Default::default()
    }
}
