//! A log's files, and what can happen to them.

use std::collections::BTreeMap;
use std::path::Path;

use klamm_log::disk::{MemoryDisk, read_file, write_atomically};
use klamm_log::sealed;

use super::DIR;
use crate::batch::checksum;
use crate::input::Input;

const MARK_BYTES: usize = 28;
const ABORT_BYTES: usize = 36;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    None,
    /// What a checksum or a missing file gives away. The log must never serve wrong data.
    Evident,
    /// Wrong bytes under a right checksum. The log may believe them, but must not fall over.
    Forged,
}

pub struct Files(BTreeMap<String, Vec<u8>>);

impl Files {
    pub fn read(disk: &MemoryDisk) -> Self {
        let (disk, dir) = (disk.mount(), Path::new(DIR));
        let files = disk.list(dir).expect("the disk works").into_iter().map(|file| {
            let bytes = read_file(&*disk, &dir.join(&file.name), usize::MAX);
            (file.name, bytes.expect("the disk works").unwrap_or_default().to_vec())
        });
        Self(files.collect())
    }

    pub fn write(&self) -> MemoryDisk {
        let machine = MemoryDisk::new(0);
        let (disk, dir) = (machine.mount(), Path::new(DIR));
        disk.create_dir(dir).and_then(|()| disk.sync_dir(Path::new("/"))).expect("the disk works");
        for (name, bytes) in &self.0 {
            write_atomically(&*disk, &dir.join(name), bytes).expect("the disk works");
        }
        machine
    }

    pub fn damage(&mut self, input: &mut Input) -> Harm {
        let mut worst = Harm::None;
        while !input.0.is_empty() && !self.0.is_empty() {
            let name = self.pick(input);
            worst = worst.max(self.damage_file(name, input));
        }
        worst
    }

    /// Counted from the end, where the checkpoint and the newest segment are.
    fn pick(&self, input: &mut Input) -> String {
        input.pick(&Vec::from_iter(self.0.keys().rev())).clone()
    }

    fn damage_file(&mut self, name: String, input: &mut Input) -> Harm {
        let mut bytes = self.0[&name].clone();
        let harm = match input.byte() % 16 {
            0 => {
                self.0.remove(&name);
                return Harm::Evident;
            }
            1 => {
                bytes = self.0[&self.pick(input)].clone();
                Harm::Forged
            }
            2 => {
                self.0.remove(&name);
                self.0.insert(another_name(&name, input), bytes);
                return Harm::Forged;
            }
            3..=8 => {
                edit(&mut bytes, input);
                Harm::Evident
            }
            _ => {
                edit(&mut bytes, input);
                repair_checksums(&name, &mut bytes);
                Harm::Forged
            }
        };
        self.0.insert(name, bytes);
        harm
    }
}

fn another_name(name: &str, input: &mut Input) -> String {
    match name.split_once('.') {
        Some((_, ending)) => format!("{:020}.{ending}", input.number()),
        None => input.pick(&["cut", "checkpoint", "trimmed", "draft"]).to_owned(),
    }
}

fn edit(bytes: &mut Vec<u8>, input: &mut Input) {
    let at = input.up_to(bytes.len());
    let new = match input.byte() % 8 {
        0 => return bytes.truncate(at),
        1 => return bytes.extend(input.bytes(63)),
        2 => vec![0; input.byte().into()],
        3 => Vec::from_iter(bytes.get(at).map(|old| old ^ 1 << (input.byte() % 8))),
        4 => vec![input.byte()],
        5 => input.number().to_be_bytes()[4..].to_vec(),
        _ => input.number().to_be_bytes().to_vec(),
    };
    bytes[at..].iter_mut().zip(new).for_each(|(old, new)| *old = new);
}

fn repair_checksums(name: &str, bytes: &mut [u8]) {
    let entry_bytes = match name.rsplit('.').next() {
        Some("index") => MARK_BYTES,
        Some("aborts") => ABORT_BYTES,
        Some("log") => return repair_segment(bytes),
        _ => return reseal(bytes),
    };
    if let Some((header, entries)) = bytes.split_at_mut_checked(sealed::OVERHEAD) {
        reseal(header);
        entries.chunks_exact_mut(entry_bytes).for_each(reseal);
    }
}

/// A segment's header starts with a version of two bytes, and its own length.
fn repair_segment(bytes: &mut [u8]) {
    let len = bytes.get(2..).and_then(<[u8]>::first_chunk).map(|len| usize::from_be_bytes(*len));
    if let Some((header, batches)) = len.and_then(|len| bytes.split_at_mut_checked(len)) {
        reseal(header);
        checksum::repair_all(batches);
    }
}

fn reseal(bytes: &mut [u8]) {
    if let Some((covered, crc)) = bytes.split_last_chunk_mut() {
        *crc = crc_fast::crc32_iscsi(covered).to_be_bytes();
    }
}
