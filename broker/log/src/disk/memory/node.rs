//! Files and directories that remember what has not been synced.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Random;

/// Far smaller than a real sector, so that small test data is torn too.
const SECTOR_BYTES: usize = 64;

pub(super) type Shared<T> = Arc<Mutex<T>>;

#[derive(Clone, Debug)]
pub(super) enum Node {
    File(Shared<File>),
    Dir(Shared<Dir>),
}

impl Node {
    pub fn used_bytes(&self) -> usize {
        match self {
            Node::File(file) => file.lock().visible.len(),
            Node::Dir(dir) => dir.lock().visible.values().map(Node::used_bytes).sum(),
        }
    }

    pub fn lose_power(&self, random: &mut Random) {
        self.lose_power_below(&mut Vec::new(), random);
    }

    fn lose_power_below(&self, ancestors: &mut Vec<Shared<Dir>>, random: &mut Random) {
        match self {
            Node::File(file) => file.lock().lose_power(random),
            Node::Dir(dir) => {
                ancestors.push(dir.clone());
                let children = dir.lock().lose_power(ancestors, random);
                children.iter().for_each(|child| child.lose_power_below(ancestors, random));
                ancestors.pop();
            }
        }
    }
}

/// Which of `count` unsynced changes reach the disk: none, all, the first few, or any.
fn survivors(count: usize, random: &mut Random) -> Vec<bool> {
    match random.random_range(0..4) {
        0 => vec![false; count],
        1 => vec![true; count],
        2 => {
            let kept = random.random_range(0..=count);
            (0..count).map(|change| change < kept).collect()
        }
        _ => {
            let share = random.random_range(0.5..1.0);
            (0..count).map(|_| random.random_bool(share)).collect()
        }
    }
}

#[derive(Debug)]
pub(super) enum FileChange {
    Write {
        position: usize,
        bytes: Vec<u8>,
    },
    SetLen(usize),
    /// What is left of a write after a failed sync: the length, without the data.
    Extend(usize),
}

impl FileChange {
    fn apply(&self, contents: &mut Vec<u8>) {
        match self {
            FileChange::Write { position, bytes } => {
                let end = position + bytes.len();
                FileChange::Extend(end).apply(contents);
                contents[*position..end].copy_from_slice(bytes);
            }
            FileChange::SetLen(len) => contents.resize(*len, 0),
            FileChange::Extend(len) => contents.resize(contents.len().max(*len), 0),
        }
    }

    /// The parts of this change that a power loss keeps or drops one by one.
    fn into_sectors(self) -> Vec<FileChange> {
        let FileChange::Write { mut position, bytes } = self else { return vec![self] };
        let (head, rest) = bytes.split_at(bytes.len().min(SECTOR_BYTES - position % SECTOR_BYTES));
        let sectors = std::iter::once(head).chain(rest.chunks(SECTOR_BYTES)).map(|sector| {
            position += sector.len();
            FileChange::Write { position: position - sector.len(), bytes: sector.to_vec() }
        });
        sectors.collect()
    }
}

#[derive(Debug, Default)]
pub(super) struct File {
    pub visible: Vec<u8>,
    pub is_unreadable: bool,
    durable: Vec<u8>,
    unsynced: Vec<FileChange>,
}

impl File {
    pub fn change(&mut self, change: FileChange) {
        change.apply(&mut self.visible);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|change| change.apply(&mut self.durable));
    }

    /// As on Linux, the writes stay readable but no later sync stores them.
    pub fn fail_sync(&mut self) {
        for change in &mut self.unsynced {
            if let FileChange::Write { position, bytes } = change {
                *change = FileChange::Extend(*position + bytes.len());
            }
        }
    }

    fn lose_power(&mut self, random: &mut Random) {
        let sectors: Vec<_> = self.unsynced.drain(..).flat_map(FileChange::into_sectors).collect();
        for (sector, kept) in sectors.iter().zip(survivors(sectors.len(), random)) {
            if kept {
                sector.apply(&mut self.durable);
            }
        }
        self.visible.clone_from(&self.durable);
    }
}

/// Names that are bound or unbound together, as by a rename.
type DirChange = Vec<(String, Option<Node>)>;

fn rebind(entries: &mut BTreeMap<String, Node>, change: &DirChange) {
    for (name, node) in change {
        match node {
            Some(node) => entries.insert(name.clone(), node.clone()),
            None => entries.remove(name),
        };
    }
}

#[derive(Debug, Default)]
pub(super) struct Dir {
    pub visible: BTreeMap<String, Node>,
    durable: BTreeMap<String, Node>,
    unsynced: Vec<DirChange>,
}

impl Dir {
    pub fn change(&mut self, change: DirChange) {
        rebind(&mut self.visible, &change);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|change| rebind(&mut self.durable, &change));
    }

    /// Returns the children that survive.
    fn lose_power(&mut self, ancestors: &[Shared<Dir>], random: &mut Random) -> Vec<Node> {
        let kept = survivors(self.unsynced.len(), random);
        for (change, _) in self.unsynced.drain(..).zip(kept).filter(|(_, kept)| *kept) {
            rebind(&mut self.durable, &change);
        }
        // Halves of renames between directories could add up to a cycle.
        self.durable.retain(|_, node| match node {
            Node::Dir(dir) => !ancestors.iter().any(|ancestor| Arc::ptr_eq(ancestor, dir)),
            Node::File(_) => true,
        });
        self.visible.clone_from(&self.durable);
        self.visible.values().cloned().collect()
    }
}
