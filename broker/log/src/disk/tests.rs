use std::collections::BTreeSet;
use std::io::ErrorKind;

use super::*;

/// Runs a check on both disks, so that the model cannot drift from the real thing.
fn on_both_disks(check: impl Fn(&dyn Disk, &Path)) {
    let dir = tempfile::tempdir().unwrap();
    check(&OsDisk, dir.path());
    check(&*MemoryDisk::new(0).mount(), Path::new("/"));
}

fn contents(disk: &dyn Disk, path: impl AsRef<Path>) -> Option<Vec<u8>> {
    read_file(disk, path.as_ref(), 1 << 20).unwrap().map(|bytes| bytes.to_vec())
}

fn kind<T: Debug>(result: io::Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

#[test]
fn files_are_read_and_written_by_position() {
    on_both_disks(|disk, root| {
        let path = root.join("file");
        assert_eq!(kind(disk.open(&path)), ErrorKind::NotFound);
        let file = disk.create(&path).unwrap();
        file.write_at(2, b"cdef").unwrap();
        file.write_at(0, b"a").unwrap();
        assert_eq!(contents(disk, &path).unwrap(), b"a\0cdef");
        assert_eq!(kind(file.read_at(4, &mut [0; 3])), ErrorKind::UnexpectedEof);
        assert_eq!(kind(read_file(disk, &path, 5)), ErrorKind::FileTooLarge);
        file.set_len(3).unwrap();
        assert_eq!(contents(disk, &path).unwrap(), b"a\0c");
        assert!(disk.create(&path).unwrap().is_empty().unwrap());
    });
}

#[test]
fn parts_are_written_end_to_end_and_a_cached_read_never_passes_for_whole() {
    on_both_disks(|disk, root| {
        let file = disk.create(&root.join("file")).unwrap();
        for (position, parts) in [(0, ["ab", "cd"]), (4, ["", "e"]), (5, ["f", ""]), (6, ["", ""])]
        {
            file.write_parts_at(position, parts.map(str::as_bytes)).unwrap();
        }
        assert_eq!(contents(disk, root.join("file")).unwrap(), b"abcdef");
        assert!(file.read_cached_at(4, &mut [0; 3]).is_err());
    });
}

#[test]
fn a_removed_file_stays_readable_through_its_handle() {
    on_both_disks(|disk, root| {
        let file = disk.create(&root.join("file")).unwrap();
        file.write_at(0, b"kept").unwrap();
        disk.remove(&root.join("file")).unwrap();
        assert_eq!(kind(disk.remove(&root.join("file"))), ErrorKind::NotFound);
        let mut read = [0; 4];
        file.read_at(0, &mut read).unwrap();
        assert_eq!(&read, b"kept");
    });
}

#[test]
fn directories_are_listed_renamed_and_removed() {
    on_both_disks(|disk, root| {
        disk.create_dir(&root.join("old/inner")).unwrap();
        disk.create_dir(&root.join("old")).unwrap();
        write_atomically(disk, &root.join("old/file"), b"abc").unwrap();
        disk.rename(&root.join("old"), &root.join("new")).unwrap();
        let expected = [
            DirEntry { name: "file".into(), is_dir: false, len: 3 },
            DirEntry { name: "inner".into(), is_dir: true, len: 0 },
        ];
        assert_eq!(disk.list(&root.join("new")).unwrap(), expected);
        assert_eq!(kind(disk.list(&root.join("old"))), ErrorKind::NotFound);
        disk.remove_dir(&root.join("new")).unwrap();
        assert_eq!(disk.list(root).unwrap(), []);
    });
}

#[test]
fn a_directory_has_one_lock_holder() {
    on_both_disks(|disk, root| {
        let lock = disk.lock_dir(root).unwrap();
        assert_eq!(kind(disk.lock_dir(root)), ErrorKind::WouldBlock);
        drop(lock);
        disk.lock_dir(root).unwrap();
    });
}

#[test]
fn a_crash_keeps_writes_and_kills_handles_and_locks() {
    let machine = MemoryDisk::new(0);
    let old = machine.mount();
    let _lock = old.lock_dir(Path::new("/")).unwrap();
    let file = old.create(Path::new("file")).unwrap();
    file.write_at(0, b"unsynced").unwrap();
    machine.crash();
    assert!(file.write_at(0, b"ghost").is_err() && old.remove(Path::new("file")).is_err());
    assert_eq!(contents(&*machine.mount(), "file").unwrap(), b"unsynced");
    machine.mount().lock_dir(Path::new("/")).unwrap();
}

fn after_power_loss(seed: u64) -> (Vec<u8>, bool) {
    let machine = MemoryDisk::new(seed);
    let disk = machine.mount();
    write_atomically(&*disk, Path::new("file"), &[1; 64]).unwrap();
    disk.open(Path::new("file")).unwrap().write_at(64, &[2; 192]).unwrap();
    disk.create(Path::new("unlisted")).unwrap().sync().unwrap();
    machine.lose_power();
    let disk = machine.mount();
    (contents(&*disk, "file").unwrap(), contents(&*disk, "unlisted").is_some())
}

#[test]
fn a_power_loss_drops_tears_or_reorders_only_what_was_not_synced() {
    let mut sectors_seen = BTreeSet::new();
    let mut listings_seen = BTreeSet::new();
    for seed in 0..200 {
        let (file, listed) = after_power_loss(seed);
        assert_eq!((file.clone(), listed), after_power_loss(seed));
        assert_eq!(file[..64], [1; 64]);
        sectors_seen.insert(file.chunks(64).map(|sector| sector[0]).collect::<Vec<_>>());
        listings_seen.insert(listed);
    }
    for outcome in [&[1][..], &[1, 2], &[1, 0, 2, 2], &[1, 2, 2, 2]] {
        assert!(sectors_seen.contains(outcome), "never saw {outcome:?}");
    }
    assert_eq!(listings_seen.len(), 2);
}

#[test]
fn an_atomic_write_leaves_the_old_bytes_or_the_new() {
    for seed in 0..120 {
        let machine = MemoryDisk::new(seed);
        write_atomically(&*machine.mount(), Path::new("file"), &[1; 200]).unwrap();
        machine.halt_after(seed % 6);
        let finished = write_atomically(&*machine.mount(), Path::new("file"), &[2; 300]).is_ok();
        machine.lose_power();
        let found = contents(&*machine.mount(), "file").unwrap();
        assert!(found == [2; 300] || (!finished && found == [1; 200]), "seed {seed}");
    }
}

#[test]
fn a_sync_after_a_failed_one_succeeds_without_storing_the_data() {
    let machine = MemoryDisk::new(0);
    let disk = machine.mount();
    write_atomically(&*disk, Path::new("file"), b"").unwrap();
    let file = disk.open(Path::new("file")).unwrap();
    file.write_at(0, b"lost").unwrap();
    machine.fail_after(0);
    assert!(file.sync().is_err());
    file.sync().unwrap();
    assert_eq!(contents(&*disk, "file").unwrap(), b"lost");
    machine.lose_power();
    assert_eq!(contents(&*machine.mount(), "file").unwrap(), [0; 4]);
}

#[test]
fn a_full_disk_takes_part_of_a_write() {
    let machine = MemoryDisk::new(0);
    machine.set_capacity(Some(10));
    let file = machine.mount().create(Path::new("file")).unwrap();
    assert_eq!(kind(file.write_at(0, &[1; 16])), ErrorKind::StorageFull);
    assert_eq!(machine.used_bytes(), 10);
    file.write_at(0, &[2; 10]).unwrap();
    assert_eq!(kind(file.set_len(11)), ErrorKind::StorageFull);
}

#[test]
fn an_error_rate_fails_some_calls() {
    let machine = MemoryDisk::new(0);
    machine.set_error_rate(0.5);
    let disk = machine.mount();
    let failures = (0..100).filter(|_| disk.list(Path::new("/")).is_err()).count();
    assert!((25..75).contains(&failures), "{failures}");
}
