//! The Raft log and vote: whole in memory, where snapshots bound them, and journaled to disk.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::Arc;

use klamm_log::disk::Disk;
use klamm_wire::Message;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogState, RaftLogReader};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::format::{self, JournalFrame, LogChange};
use super::journal::Journal;
use super::types::{Entry, LogId, Types, Vote};
use crate::env::{Env, Lane};
use crate::error::StorageError;

const FILE: &str = "raft.log";
const QUEUED_WRITES: usize = 256;
/// Keeps one replication request well under the listeners' frame limits.
const MAX_READ_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub vote: Option<Vote>,
    pub purged: Option<LogId>,
    pub entries: BTreeMap<u64, Entry>,
}

#[derive(Clone, Debug)]
enum Change {
    Vote(Vote),
    Append(Entry),
    TruncateFrom(u64),
    Purge(LogId),
}

impl Contents {
    fn apply(&mut self, change: Change) {
        match change {
            Change::Vote(vote) => self.vote = Some(vote),
            Change::Append(entry) => drop(self.entries.insert(entry.log_id.index, entry)),
            Change::TruncateFrom(index) => drop(self.entries.split_off(&index)),
            Change::Purge(through) => {
                self.entries.retain(|&index, _| index > through.index);
                self.purged = Some(through);
            }
        }
    }

    /// The shortest list of changes that rebuilds this.
    fn changes(&self) -> Vec<Change> {
        let (vote, purged) = (self.vote.map(Change::Vote), self.purged.map(Change::Purge));
        let entries = self.entries.values().cloned().map(Change::Append);
        vote.into_iter().chain(purged).chain(entries).collect()
    }
}

impl From<&Change> for LogChange {
    fn from(change: &Change) -> Self {
        let none = Self::default();
        match change {
            Change::Vote(vote) => Self { vote: Some(vote.into()), ..none },
            Change::Append(entry) => Self { append: Some(entry.into()), ..none },
            Change::TruncateFrom(index) => {
                Self { truncate_from: Some(format::Index { index: *index }), ..none }
            }
            Change::Purge(through) => Self { purge: Some(through.into()), ..none },
        }
    }
}

impl TryFrom<LogChange> for Change {
    type Error = io::Error;

    fn try_from(change: LogChange) -> io::Result<Self> {
        Ok(match change {
            LogChange { vote: Some(vote), .. } => Self::Vote(vote.into()),
            LogChange { append: Some(entry), .. } => Self::Append(entry.try_into()?),
            LogChange { truncate_from: Some(from), .. } => Self::TruncateFrom(from.index),
            LogChange { purge: Some(through), .. } => Self::Purge(through.into()),
            _ => return Err(io::Error::other("it holds a change of no known kind")),
        })
    }
}

struct Write {
    changes: Vec<Change>,
    /// The changes are all that the journal need hold.
    replaces_all: bool,
    done: Box<dyn FnOnce(io::Result<()>) + Send>,
}

#[derive(Clone)]
pub(super) struct LogStore {
    contents: Arc<Mutex<Contents>>,
    writes: mpsc::Sender<Write>,
}

impl LogStore {
    pub fn create(disk: &Arc<dyn Disk>, dir: &Path) -> Result<(), StorageError> {
        Self::create_with(disk, dir, &[])
    }

    /// Writes the log that follows a snapshot which ends at `last`.
    pub fn create_after(disk: &Arc<dyn Disk>, dir: &Path, last: LogId) -> Result<(), StorageError> {
        let vote = Vote { leader_id: last.leader_id, committed: false };
        Self::create_with(disk, dir, &[Change::Vote(vote), Change::Purge(last)])
    }

    fn create_with(
        disk: &Arc<dyn Disk>,
        dir: &Path,
        changes: &[Change],
    ) -> Result<(), StorageError> {
        let path = dir.join(FILE);
        let created = encode(changes).and_then(|it| Journal::create(disk.clone(), &path, &it));
        created.map(drop).map_err(|error| StorageError::io(&path, error))
    }

    pub async fn open(env: &Env, dir: &Path) -> Result<Self, StorageError> {
        let (disk, path) = (env.disk().clone(), dir.join(FILE));
        let (journal, contents) = env.blocking(move || replay(disk, &path)).await?;
        let (writes, queue) = mpsc::channel(QUEUED_WRITES);
        env.spawn_on(Lane::Control, write_behind(env.clone(), journal, queue));
        Ok(Self { contents: Arc::new(Mutex::new(contents)), writes })
    }

    pub fn last_id(&self) -> Option<LogId> {
        let contents = self.contents.lock();
        contents.entries.values().next_back().map(|entry| entry.log_id).or(contents.purged)
    }

    fn remember(&self, changes: &[Change]) {
        let mut contents = self.contents.lock();
        changes.iter().cloned().for_each(|change| contents.apply(change));
    }

    async fn submit(&self, write: Write) -> io::Result<()> {
        self.writes.send(write).await.map_err(|_| writer_gone())
    }

    async fn write(&self, change: Change) -> io::Result<()> {
        let replaces_all = matches!(change, Change::Purge(_));
        let mut changes = vec![change];
        self.remember(&changes);
        if replaces_all {
            changes = self.contents.lock().changes();
        }
        let (done, result) = oneshot::channel();
        let done = Box::new(move |outcome| drop(done.send(outcome)));
        self.submit(Write { changes, replaces_all, done }).await?;
        result.await.map_err(|_| writer_gone())?
    }
}

fn writer_gone() -> io::Error {
    io::Error::other("the metadata log takes no more writes")
}

fn encode(changes: &[Change]) -> io::Result<bytes::Bytes> {
    let frame = JournalFrame { changes: changes.iter().map(Into::into).collect() };
    frame.to_bytes(0).map_err(io::Error::other)
}

fn replay(disk: Arc<dyn Disk>, path: &Path) -> Result<(Journal, Contents), StorageError> {
    let (journal, frames) = Journal::open(disk, path)?;
    Ok((journal, parse(path, frames)?))
}

/// Reads a log without opening it for writes.
pub(super) fn read(disk: &dyn Disk, dir: &Path) -> Result<Contents, StorageError> {
    let path = dir.join(FILE);
    parse(&path, Journal::read(disk, &path)?.0)
}

fn parse(path: &Path, frames: Vec<bytes::Bytes>) -> Result<Contents, StorageError> {
    let mut contents = Contents::default();
    for mut frame in frames {
        let frame = JournalFrame::decode(&mut frame, 0);
        for change in frame.map_err(|cause| StorageError::unreadable(path, cause))?.changes {
            contents.apply(change.try_into().map_err(|e| StorageError::unreadable(path, e))?);
        }
    }
    Ok(contents)
}

/// Writes in order, one sync for all that has queued up, so that a slow disk does not stop Raft's
/// heartbeats. It ends at the first failure: a sync that failed once cannot be trusted again.
async fn write_behind(env: Env, mut journal: Journal, mut queue: mpsc::Receiver<Write>) {
    let mut writes = Vec::new();
    while queue.recv_many(&mut writes, QUEUED_WRITES).await > 0 {
        let replace_from = writes.iter().rposition(|write| write.replaces_all);
        let wanted = writes.iter_mut().skip(replace_from.unwrap_or(0));
        let changes: Vec<Change> = wanted.flat_map(|write| write.changes.drain(..)).collect();
        let write = move || {
            let result = encode(&changes).and_then(|frame| match replace_from {
                Some(_) => journal.replace(&frame),
                None => journal.append(&frame),
            });
            (journal, result)
        };
        let result;
        (journal, result) = env.blocking(write).await;
        for write in writes.drain(..) {
            let outcome = result.as_ref().map_err(|e| io::Error::new(e.kind(), e.to_string()));
            (write.done)(outcome.copied());
        }
        if result.is_err() {
            return;
        }
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        Ok(self.contents.lock().entries.range(range).map(|(_, entry)| entry.clone()).collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for (_, entry) in self.contents.lock().entries.range(start..end.max(start)) {
            entries.push(entry.clone());
            if let EntryPayload::Normal(batch) = &entry.payload {
                bytes += batch.records.len();
            }
            if bytes >= MAX_READ_BYTES {
                break;
            }
        }
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.contents.lock().vote)
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let contents = self.contents.lock();
        let last = contents.entries.values().next_back().map(|entry| entry.log_id);
        Ok(LogState { last_purged_log_id: contents.purged, last_log_id: last.or(contents.purged) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write(Change::Vote(*vote)).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let changes: Vec<Change> = entries.into_iter().map(Change::Append).collect();
        self.remember(&changes);
        let done = Box::new(move |outcome| flushed.io_completed(outcome));
        self.submit(Write { changes, replaces_all: false, done }).await
    }

    async fn truncate_after(&mut self, last_kept: Option<LogId>) -> io::Result<()> {
        self.write(Change::TruncateFrom(last_kept.map_or(0, |id| id.index.saturating_add(1)))).await
    }

    async fn purge(&mut self, through: LogId) -> io::Result<()> {
        self.write(Change::Purge(through)).await
    }
}
