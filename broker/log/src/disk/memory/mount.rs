//! One process's view of a memory disk.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Component, Path};
use std::sync::Arc;

use parking_lot::MutexGuard;
use rand::RngExt;

use super::Machine;
use super::node::{Dir, File, FileChange, Node, Shared};
use crate::disk::{DirEntry, DirLock, Disk, DiskFile, LOCK_FILE, locked};

#[derive(Clone)]
pub(super) struct Mount {
    machine: Shared<Machine>,
    life: u64,
}

struct Handle {
    mount: Mount,
    file: Shared<File>,
}

impl DirLock for Arc<()> {}

impl Mount {
    pub fn new(machine: Shared<Machine>) -> Self {
        let life = machine.lock().life;
        Self { machine, life }
    }

    /// Begins a call that has no effect if it fails.
    fn call(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.machine.lock();
        machine.admit(self.life)??;
        Ok(machine)
    }

    fn handle(&self, file: Shared<File>) -> Arc<dyn DiskFile> {
        Arc::new(Handle { mount: self.clone(), file })
    }
}

fn names(path: &Path) -> io::Result<Vec<&str>> {
    path.components()
        .filter(|component| !matches!(component, Component::RootDir | Component::CurDir))
        .map(|component| match component {
            Component::Normal(name) => name.to_str().ok_or(ErrorKind::InvalidInput.into()),
            _ => Err(ErrorKind::InvalidInput.into()),
        })
        .collect()
}

fn child(dir: &Shared<Dir>, name: &str) -> Option<Node> {
    dir.lock().visible.get(name).cloned()
}

fn bind(dir: &Shared<Dir>, name: &str, node: Option<Node>) {
    dir.lock().change(vec![(name.to_owned(), node)]);
}

fn as_dir(node: Option<Node>) -> io::Result<Shared<Dir>> {
    match node.ok_or(ErrorKind::NotFound)? {
        Node::Dir(dir) => Ok(dir),
        Node::File(_) => Err(ErrorKind::NotADirectory.into()),
    }
}

fn as_file(node: Option<Node>) -> io::Result<Shared<File>> {
    match node.ok_or(ErrorKind::NotFound)? {
        Node::File(file) => Ok(file),
        Node::Dir(_) => Err(ErrorKind::IsADirectory.into()),
    }
}

fn file_or_new(dir: &Shared<Dir>, name: &str) -> io::Result<Shared<File>> {
    if child(dir, name).is_none() {
        bind(dir, name, Some(Node::File(Shared::default())));
    }
    as_file(child(dir, name))
}

fn in_memory(position: u64) -> io::Result<usize> {
    let position = u32::try_from(position).map_err(|_| ErrorKind::FileTooLarge)?;
    Ok(position as usize)
}

impl Machine {
    fn dir(&self, names: &[&str]) -> io::Result<Shared<Dir>> {
        names.iter().try_fold(self.root.clone(), |dir, name| as_dir(child(&dir, name)))
    }

    /// The directory that holds `path`, and the name in it.
    fn entry<'a>(&self, path: &'a Path) -> io::Result<(Shared<Dir>, &'a str)> {
        let names = names(path)?;
        let (name, parents) = names.split_last().ok_or(ErrorKind::InvalidInput)?;
        Ok((self.dir(parents)?, name))
    }

    pub fn file(&self, path: &Path) -> io::Result<Shared<File>> {
        let (dir, name) = self.entry(path)?;
        as_file(child(&dir, name))
    }
}

impl Disk for Mount {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        Ok(self.handle(self.call()?.file(path)?))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        let machine = self.call()?;
        let (dir, name) = machine.entry(path)?;
        let file = file_or_new(&dir, name)?;
        file.lock().change(FileChange::SetLen(0));
        Ok(self.handle(file))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let machine = self.call()?;
        let dir = machine.dir(&names(dir)?)?;
        let dir = dir.lock();
        let entries = dir.visible.iter().map(|(name, node)| {
            let is_dir = matches!(node, Node::Dir(_));
            let len = if is_dir { 0 } else { node.used_bytes() as u64 };
            DirEntry { name: name.clone(), is_dir, len }
        });
        Ok(entries.collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let machine = self.call()?;
        let (from_dir, from_name) = machine.entry(from)?;
        let (to_dir, to_name) = machine.entry(to)?;
        let node = child(&from_dir, from_name).ok_or(ErrorKind::NotFound)?;
        let (from, to) = (names(from)?, names(to)?);
        if to.starts_with(&from) {
            return if to == from { Ok(()) } else { Err(ErrorKind::InvalidInput.into()) };
        }
        match (&node, child(&to_dir, to_name)) {
            (Node::File(_), Some(Node::Dir(_))) => return Err(ErrorKind::IsADirectory.into()),
            (Node::Dir(_), Some(Node::File(_))) => return Err(ErrorKind::NotADirectory.into()),
            (Node::Dir(_), Some(Node::Dir(target))) if !target.lock().visible.is_empty() => {
                return Err(ErrorKind::DirectoryNotEmpty.into());
            }
            _ => {}
        }
        if Arc::ptr_eq(&from_dir, &to_dir) {
            to_dir.lock().change(vec![(from_name.into(), None), (to_name.into(), Some(node))]);
        } else {
            bind(&from_dir, from_name, None);
            bind(&to_dir, to_name, Some(node));
        }
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let machine = self.call()?;
        let (dir, name) = machine.entry(path)?;
        as_file(child(&dir, name))?;
        bind(&dir, name, None);
        Ok(())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let machine = self.call()?;
        let mut dir = machine.root.clone();
        for name in names(path)? {
            if child(&dir, name).is_none() {
                bind(&dir, name, Some(Node::Dir(Shared::default())));
            }
            dir = as_dir(child(&dir, name))?;
        }
        Ok(())
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let machine = self.call()?;
        let (parent, name) = machine.entry(path)?;
        empty_out(&as_dir(child(&parent, name))?);
        bind(&parent, name, None);
        Ok(())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let mut machine = self.call()?;
        machine.dir(&names(dir)?)?.lock().sync();
        machine.syncs += 1;
        Ok(())
    }

    fn space(&self, _: &Path) -> io::Result<crate::disk::Space> {
        let machine = self.call()?;
        let total_bytes = machine.capacity_bytes.unwrap_or(usize::MAX) as u64;
        Ok(crate::disk::Space { total_bytes, free_bytes: machine.free_bytes() as u64 })
    }

    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn DirLock>> {
        let mut machine = self.call()?;
        let file = file_or_new(&machine.dir(&names(dir)?)?, LOCK_FILE)?;
        machine.locks.retain(|(_, token)| token.strong_count() > 0);
        if machine.locks.iter().any(|(held, _)| Arc::ptr_eq(held, &file)) {
            return Err(locked(dir));
        }
        let token = Arc::new(());
        machine.locks.push((file, Arc::downgrade(&token)));
        Ok(Box::new(token))
    }
}

/// Removes entry by entry, so that a power loss can bring back any part of the tree.
fn empty_out(dir: &Shared<Dir>) {
    let entries = dir.lock().visible.clone();
    for (name, node) in entries {
        if let Node::Dir(child) = node {
            empty_out(&child);
        }
        bind(dir, &name, None);
    }
}

impl DiskFile for Handle {
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let _machine = self.mount.call()?;
        let file = self.file.lock();
        if file.is_unreadable {
            return Err(io::Error::other("injected bad sector"));
        }
        let rest = usize::try_from(position).ok().and_then(|start| file.visible.get(start..));
        let bytes = rest.unwrap_or_default().get(..buffer.len());
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    /// Every other position counts as cached, so that readers take both of their ways.
    fn read_cached_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        match position % 2 {
            0 => self.read_at(position, buffer),
            _ => Err(ErrorKind::WouldBlock.into()),
        }
    }

    fn write_at(&self, position: u64, bytes: &[u8]) -> io::Result<()> {
        let mut machine = self.mount.machine.lock();
        let fault = machine.admit(self.mount.life)?;
        let position = in_memory(position)?;
        let free_bytes = machine.free_bytes();
        let mut file = self.file.lock();
        let room = free_bytes.saturating_add(file.visible.len()).saturating_sub(position);
        let mut written = bytes.len().min(room);
        if fault.is_err() {
            written = machine.random.random_range(0..=written);
        }
        if written > 0 {
            file.change(FileChange::Write { position, bytes: bytes[..written].to_vec() });
        }
        fault?;
        if written < bytes.len() { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn len(&self) -> io::Result<u64> {
        let _machine = self.mount.call()?;
        Ok(self.file.lock().visible.len() as u64)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        let machine = self.mount.call()?;
        let (len, free_bytes) = (in_memory(len)?, machine.free_bytes());
        let mut file = self.file.lock();
        if len.saturating_sub(file.visible.len()) > free_bytes {
            return Err(ErrorKind::StorageFull.into());
        }
        file.change(FileChange::SetLen(len));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.mount.machine.lock();
        let fault = machine.admit(self.mount.life)?;
        fault.inspect_err(|_| self.file.lock().fail_sync())?;
        self.file.lock().sync();
        machine.syncs += 1;
        Ok(())
    }
}

impl fmt::Debug for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mount").field("life", &self.life).finish_non_exhaustive()
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("mount", &self.mount).finish_non_exhaustive()
    }
}
