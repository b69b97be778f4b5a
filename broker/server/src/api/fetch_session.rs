//! Fetch sessions (KIP-227): after one full fetch, both sides name only what has changed.
//!
//! A session belongs to its connection, and a connection has one. So no client can use or evict
//! another's, and one that opens a session for each poll holds a single slot.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, PartitionData,
};
use klamm_wire::{ErrorCode, NodeId, TopicId};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{RequestContext, fetch};
use crate::broker::Broker;

/// Values of `session_epoch` that make a full fetch.
const OPENING_EPOCH: i32 = 0;
const CLOSING_EPOCH: i32 = -1;

const TOPIC_ID_VERSION: i16 = 13;

/// For all sessions of a broker together: about 700,000 partitions.
const MAX_BYTES: usize = 128 << 20;
const ENTRY_BYTES: usize = 160;

/// What is left of a broker's room for sessions. Without room, fetches are full ones.
pub(crate) struct FetchSessionRoom {
    slots: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

impl FetchSessionRoom {
    pub fn new(slots: usize) -> Self {
        let slots = Arc::new(Semaphore::new(slots.min(Semaphore::MAX_PERMITS)));
        Self { slots, bytes: Arc::new(Semaphore::new(MAX_BYTES)) }
    }
}

/// A connection's session, if it has one.
#[derive(Default)]
pub(crate) struct FetchSessionSlot(Mutex<Option<Box<Session>>>);

struct Session {
    id: i32,
    next_epoch: i32,
    uses_topic_ids: bool,
    entries: BTreeMap<Key, Entry>,
    next_turn: u64,
    _slot: OwnedSemaphorePermit,
    bytes: Option<OwnedSemaphorePermit>,
}

/// A topic's id or name, whichever the version has, and a partition.
type Key = (TopicId, String, i32);

struct Entry {
    wanted: FetchPartition,
    /// Its place in the queue for a response's bytes.
    turn: u64,
    /// The high watermark, last stable offset and log start that the fetcher knows.
    reported: Option<[i64; 3]>,
}

pub(super) async fn handle(
    broker: &Arc<Broker>,
    context: &RequestContext,
    mut request: FetchRequest,
) -> FetchResponse {
    let slot = &context.connection.fetch_session.0;
    let (room, uses_topic_ids) = (&broker.fetch_session_room, context.version >= TOPIC_ID_VERSION);
    let is_full = matches!(request.session_epoch, OPENING_EPOCH | CLOSING_EPOCH);
    // Fetches on a connection take turns, so this one has the session to itself.
    let old = slot
        .lock()
        .take_if(|it| it.id == request.session_id || request.session_epoch == OPENING_EPOCH);
    let session = if is_full {
        drop(old);
        Session::open(broker, &request, uses_topic_ids)
    } else {
        let session = old.ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
        match session.and_then(|it| it.resume(&mut request, uses_topic_ids, room)) {
            Ok(session) => Some(session),
            Err(error_code) => return FetchResponse { error_code, ..FetchResponse::default() },
        }
    };
    let mut response = fetch::serve(broker, context, request).await;
    if let Some(mut session) =
        session.filter(|it| response.error_code.is_ok() && !it.entries.is_empty())
    {
        session.note(&mut response, is_full);
        *slot.lock() = Some(session);
    }
    response
}

impl Session {
    fn open(broker: &Broker, request: &FetchRequest, uses_topic_ids: bool) -> Option<Box<Self>> {
        if request.session_epoch != OPENING_EPOCH {
            return None;
        }
        let (room, [a, b, c, d, ..]) = (&broker.fetch_session_room, broker.env.random_uuid().0);
        let mut session = Box::new(Self {
            id: (i32::from_be_bytes([a, b, c, d]) & i32::MAX).max(1),
            next_epoch: 1,
            uses_topic_ids,
            entries: BTreeMap::new(),
            next_turn: 0,
            _slot: room.slots.clone().try_acquire_owned().ok()?,
            bytes: None,
        });
        session.update(request, room).then_some(session)
    }

    /// Turns an incremental request into the full one that it stands for. An error ends the session.
    fn resume(
        mut self: Box<Self>,
        request: &mut FetchRequest,
        uses_topic_ids: bool,
        room: &FetchSessionRoom,
    ) -> Result<Box<Self>, ErrorCode> {
        if request.session_epoch != self.next_epoch {
            return Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH);
        }
        if uses_topic_ids != self.uses_topic_ids {
            return Err(ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR);
        }
        if !self.update(request, room) {
            return Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
        }
        self.next_epoch = self.next_epoch.checked_add(1).unwrap_or(1);
        let mut queue: Vec<_> = self.entries.iter().collect();
        queue.sort_unstable_by_key(|(_, entry)| entry.turn);
        let runs = queue.chunk_by(|(a, _), (b, _)| (a.0, &a.1) == (b.0, &b.1));
        let topics = runs.map(|run| FetchTopic {
            topic_id: run[0].0.0,
            topic: run[0].0.1.clone(),
            partitions: run.iter().map(|(_, entry)| entry.wanted.clone()).collect(),
        });
        request.topics = topics.collect();
        Ok(self)
    }

    /// False if there is no room for the result.
    fn update(&mut self, request: &FetchRequest, room: &FetchSessionRoom) -> bool {
        let bytes_of = |name: &str| ENTRY_BYTES + name.len();
        let named = request.topics.iter().map(|it| it.partitions.len() * bytes_of(&it.topic));
        if named.sum::<usize>() > MAX_BYTES {
            return false;
        }
        for topic in &request.topics {
            for wanted in &topic.partitions {
                self.next_turn += 1;
                let new = Entry { wanted: wanted.clone(), turn: self.next_turn, reported: None };
                let key = (topic.topic_id, topic.topic.clone(), wanted.partition);
                self.entries.entry(key).and_modify(|it| it.wanted = wanted.clone()).or_insert(new);
            }
        }
        for topic in &request.forgotten_topics_data {
            let mut key = (topic.topic_id, topic.topic.clone(), 0);
            for &index in &topic.partitions {
                key.2 = index;
                self.entries.remove(&key);
            }
        }
        let bytes: usize = self.entries.keys().map(|(_, name, _)| bytes_of(name)).sum();
        if self.bytes.as_ref().is_none_or(|held| held.num_permits() != bytes) {
            self.bytes = None;
            let permits = u32::try_from(bytes).unwrap_or(u32::MAX);
            self.bytes = room.bytes.clone().try_acquire_many_owned(permits).ok();
        }
        self.bytes.is_some()
    }

    /// Remembers what the response says. Unless it `is_full`, takes out what the fetcher knows.
    fn note(&mut self, response: &mut FetchResponse, is_full: bool) {
        response.session_id = self.id;
        for topic in &mut response.responses {
            let mut key = (topic.topic_id, topic.topic.clone(), 0);
            topic.partitions.retain(|data| {
                key.2 = data.partition_index;
                let entry = self.entries.get_mut(&key);
                entry.is_none_or(|entry| entry.note(data, &mut self.next_turn)) || is_full
            });
        }
        response.responses.retain(|topic| is_full || !topic.partitions.is_empty());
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
