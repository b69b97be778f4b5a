//! Log recovery. An input says what a log is told to do, and how its files are then damaged.

mod contents;
mod damage;
mod history;

use klamm_log::disk::MemoryDisk;
use klamm_log::{CheckpointState, Log, LogConfig, LogError};

use self::contents::Contents;
use self::damage::{Files, Harm};
use self::history::History;
use crate::input::{Input, random_inputs};
use crate::memory;

const DIR: &str = "/partition";
/// Many times the largest log that an input can write, with the disk that holds it.
const MAX_MEMORY: usize = 8 << 20;

/// Opens a log, or salvages it.
type Opener = fn(&MemoryDisk, LogConfig) -> Result<Log, LogError>;
const OPEN: Opener = |disk, config| Log::open(disk.mount(), DIR, config, 0);
const SALVAGE: Opener = |disk, config| Log::salvage(disk.mount(), DIR, config, 0);

pub fn run(input: &[u8]) {
    let mut input = Input(input);
    // Apart, so that a change to the history does not shift the damage, nor the other way round.
    let [mut damage, mut sequel] = [Input(input.bytes(63)), Input(input.bytes(31))];
    let (disk, config) = (MemoryDisk::new(0), history::config(&mut input));
    let mut log = OPEN(&disk, config.clone()).expect("an empty directory opens");
    History::new(&mut log).play(&mut input).expect("an intact log works");
    let written = Contents::of(&log);
    assert!(written.is_whole, "an intact log can be read");
    let stored = log.stored_start_offset()..log.recovery_point();
    drop(log);

    let mut files = Files::read(&disk);
    let harm = files.damage(&mut damage);
    let is_salvage = sequel.flag();
    memory::within(MAX_MEMORY, || {
        let disk = files.write();
        let mut log = match [OPEN, SALVAGE][usize::from(is_salvage)](&disk, config.clone()) {
            Ok(log) => log,
            Err(LogError::Damaged { .. }) if harm != Harm::None && !is_salvage => return,
            Err(LogError::NewerVersion { .. }) if harm == Harm::Forged => return,
            Err(error) => panic!("the log does not open: {error}"),
        };
        let found = Contents::of(&log);
        if harm != Harm::Forged {
            found.check_is_part_of(&written);
            found.check_searches();
            assert!(found.is_whole || (harm != Harm::None && !is_salvage), "it cannot be read");
            let is_silent = log.recovery().cut.is_none_or(|cut| !cut.was_synced);
            if is_silent && log.recovery().checkpoint == CheckpointState::Intact {
                assert!(log.end_offset() >= stored.end, "synced data is gone without a word");
                assert!(log.start_offset() >= stored.start, "deleted data is back");
            }
        }
        if harm == Harm::None {
            assert_eq!(log.end_offset(), written.end_offset);
        }
        match History::new(&mut log).play(&mut sequel) {
            Ok(()) => check_reopening(log, &disk, harm),
            // Opening reads no synced batch, so damage may come to light only now.
            Err(LogError::Damaged { .. }) if harm != Harm::None && !is_salvage => {}
            Err(error) => assert_eq!(harm, Harm::Forged, "the recovered log fails: {error}"),
        }
    });
}

/// What recovery has left, with whatever came after, outlasts a sync and a power loss.
fn check_reopening(mut log: Log, disk: &MemoryDisk, harm: Harm) {
    if let Err(error) = log.sync(log.end_offset()) {
        return assert_eq!(harm, Harm::Forged, "the recovered log cannot sync: {error}");
    }
    let before = Contents::of(&log);
    disk.lose_power();
    match OPEN(disk, log.config().clone()) {
        Ok(log) => {
            let after = Contents::of(&log);
            assert!(harm == Harm::Forged || !before.is_whole || after == before, "it has changed");
        }
        Err(LogError::Damaged { .. }) if harm == Harm::Forged || !before.is_whole => {}
        Err(error) => panic!("the recovered log does not open again: {error}"),
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = random_inputs(64, 200);
    // Little damage, or hardly a log would open.
    seeds.iter_mut().for_each(|seed| seed[0] %= 16);
    seeds
}
