//! A log's directory: the names in it, and I/O whose errors say what failed.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::buffer;
use crate::disk::{self, Disk, DiskFile};
use crate::error::{ENTER, LIST, LogError, OPEN, READ, Result, damage_or_refusal};
use crate::sealed::{self, unseal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Name {
    Segment(i64),
    /// By the segment's base offset and generation, so that it is never taken for another's.
    Index(i64, u64),
    Aborts(i64),
    /// The segment that compaction is writing.
    Draft,
    Checkpoint,
    /// A checkpoint that also orders everything beyond it to be removed.
    Cut,
    /// An empty file which says that old segments were removed on purpose.
    Trimmed,
}

impl Name {
    fn text(self) -> String {
        match self {
            Name::Segment(base_offset) => format!("{base_offset:020}.log"),
            Name::Index(base_offset, 0) => format!("{base_offset:020}.index"),
            Name::Index(base_offset, generation) => format!("{base_offset:020}.{generation}.index"),
            Name::Aborts(base_offset) => format!("{base_offset:020}.aborts"),
            Name::Draft => "draft".into(),
            Name::Checkpoint => "checkpoint".into(),
            Name::Cut => "cut".into(),
            Name::Trimmed => "trimmed".into(),
        }
    }

    fn parse(text: &str) -> Option<Name> {
        let mut parts = text.split('.');
        let offset = parts.next().and_then(|stem| stem.parse().ok());
        let generation = parts.next().and_then(|part| part.parse().ok()).unwrap_or(0);
        let candidates = match offset {
            Some(at @ 0..) => {
                &[Name::Segment(at), Name::Index(at, generation), Name::Aborts(at)][..]
            }
            _ => &[Name::Draft, Name::Checkpoint, Name::Cut, Name::Trimmed],
        };
        candidates.iter().copied().find(|name| name.text() == text)
    }
}

/// The log's own files, with their lengths.
pub(crate) type Listing = BTreeMap<Name, u64>;

/// Shared by a log and the plans and jobs that it hands out.
#[derive(Debug)]
pub(crate) struct Folder {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    poison: OnceLock<String>,
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> LogError {
    move |error| LogError::Io { action, path: path.to_owned(), error }
}

impl Folder {
    pub fn create(disk: Arc<dyn Disk>, dir: PathBuf) -> Result<Self> {
        disk.create_dir(&dir).map_err(failed(ENTER, &dir))?;
        Ok(Self { disk, dir, poison: OnceLock::new() })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn path(&self, name: Name) -> PathBuf {
        self.dir.join(name.text())
    }

    pub fn check_usable(&self) -> Result<()> {
        self.poison.get().map_or(Ok(()), |cause| Err(LogError::Poisoned { cause: cause.clone() }))
    }

    /// Takes the result of a change to the disk. After a failure, the disk's state is unknown.
    pub fn poison_on_error<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            self.poison.get_or_init(|| error.to_string());
        })
    }

    pub fn list(&self) -> Result<Listing> {
        let entries = self.disk.list(&self.dir).map_err(failed(LIST, &self.dir))?;
        let files = entries.iter().filter(|entry| !entry.is_dir);
        Ok(files.filter_map(|file| Some((Name::parse(&file.name)?, file.len))).collect())
    }

    pub fn open(&self, name: Name) -> Result<File> {
        let path = self.path(name);
        let handle = self.disk.open(&path).map_err(failed(OPEN, &path))?;
        Ok(File { handle, path: path.into(), may_wait: true })
    }

    pub fn open_if_present(&self, name: Name) -> Result<Option<File>> {
        match self.open(name) {
            Err(LogError::Io { error, .. }) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn create_file(&self, name: Name) -> Result<File> {
        let path = self.path(name);
        let handle = self.disk.create(&path).map_err(failed("create", &path))?;
        Ok(File { handle, path: path.into(), may_wait: true })
    }

    pub fn write_atomically(&self, name: Name, bytes: &[u8]) -> Result<()> {
        let path = self.path(name);
        disk::write_atomically(&*self.disk, &path, bytes).map_err(failed("write", &path))
    }

    pub fn rename(&self, from: Name, to: Name) -> Result<()> {
        let from = self.path(from);
        self.disk.rename(&from, &self.path(to)).map_err(failed("rename", &from))
    }

    pub fn remove_if_present(&self, name: Name) -> Result<()> {
        let path = self.path(name);
        match self.disk.remove(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other.map_err(failed("remove", &path)),
        }
    }

    pub fn sync(&self) -> Result<()> {
        self.disk.sync_dir(&self.dir).map_err(failed("sync", &self.dir))
    }

    /// Makes the directory's own name durable.
    pub fn sync_parent(&self) -> Result<()> {
        let parent = disk::parent_of(&self.dir);
        self.disk.sync_dir(parent).map_err(failed("sync", parent))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct File {
    handle: Arc<dyn DiskFile>,
    path: Arc<Path>,
    may_wait: bool,
}

impl File {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// One whose reads fail where they would have to wait for the device.
    pub fn cached(&self) -> Self {
        Self { may_wait: false, ..self.clone() }
    }

    /// Returns `None` if the file ends too early.
    pub fn read(&self, position: u64, len: usize) -> Result<Option<Bytes>> {
        let read = buffer::filled(len, |bytes| match self.may_wait {
            true => self.handle.read_at(position, bytes),
            false => self.handle.read_cached_at(position, bytes),
        });
        match read {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
            Err(error) => Err(failed(READ, &self.path)(error)),
        }
    }

    /// Whether it starts with an intact, empty envelope. One of a newer version is an error.
    pub fn has_header(&self, version: u16) -> Result<bool> {
        let header = self.read(0, sealed::OVERHEAD)?.unwrap_or_default();
        Ok(damage_or_refusal(unseal(header, version), self.path())?.is_ok())
    }

    pub fn write(&self, position: u64, bytes: &[u8]) -> Result<()> {
        self.handle.write_at(position, bytes).map_err(failed("write", &self.path))
    }

    pub fn write_parts(&self, position: u64, parts: [&[u8]; 2]) -> Result<()> {
        self.handle.write_parts_at(position, parts).map_err(failed("write", &self.path))
    }

    pub fn set_len(&self, len: u64) -> Result<()> {
        self.handle.set_len(len).map_err(failed("truncate", &self.path))
    }

    pub fn sync(&self) -> Result<()> {
        self.handle.sync().map_err(failed("sync", &self.path))
    }
}

/// A length in a file as a length in memory, saturating.
pub(crate) fn in_memory(len: u64) -> usize {
    usize::try_from(len).unwrap_or(usize::MAX)
}
