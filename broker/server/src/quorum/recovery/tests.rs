use std::path::Path;

use klamm_log::disk::MemoryDisk;
use klamm_metadata::record::{self, TopicRecord};
use klamm_wire::{DirectoryId, Message, TopicId};

use super::super::journal::Journal;
use super::*;

const ROOT: &str = "/data";

fn member(node: u8) -> format::Member {
    let id = format::Id { node: NodeId(node.into()), directory: DirectoryId(Uuid([node; 16])) };
    format::Member { id, ..Default::default() }
}

fn creation(based_on: u64, topic: u8) -> format::Entry {
    let topic = TopicRecord { id: TopicId(Uuid([topic; 16])), name: topic.to_string() };
    let records = record::encode_batch(&[topic.into()]).unwrap();
    format::Entry { batch: Some(format::Batch { based_on, records }), ..Default::default() }
}

/// Node 3 of three voters. Its log makes two topics, and a third on an outdated image.
fn surviving_disk(seed: u64) -> MemoryDisk {
    let members = vec![member(1), member(2), member(3)];
    let voter_sets = vec![members.iter().map(|it| it.id).collect()];
    let membership = Some(format::Membership { voter_sets, members: members.clone() });
    let first = format::Entry { membership, ..Default::default() };
    let entries = [first, creation(0, 1), creation(0, 2), creation(1, 3)];
    let changes = (0..).zip(entries).map(|(index, entry)| {
        let id = format::LogId { term: 7, leader: member(1).id, index };
        format::LogChange { append: Some(format::Entry { id, ..entry }), ..Default::default() }
    });
    let frame = format::JournalFrame { changes: changes.collect() }.to_bytes(0).unwrap();
    let identity = Identity {
        node: NodeId(3),
        directory: member(3).id.directory,
        cluster: Some("c".into()),
        founders: members,
        ..Identity::default()
    };

    let (machine, root) = (MemoryDisk::new(seed), Path::new(ROOT));
    let (disk, dir) = (machine.mount(), identity.metadata_dir(root));
    disk.create_dir(&dir).unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    Journal::create(disk.clone(), &dir.join("raft.log"), &frame).unwrap();
    sealed_file::write(&*disk, &root.join(data_dir::IDENTITY), &identity).unwrap();
    machine
}

fn open(machine: &MemoryDisk, attempt: u8) -> Survivor {
    let settings = [
        ("node.id", "3"),
        ("log.dirs", ROOT),
        ("process.roles", "broker,controller"),
        ("listeners", "PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093"),
        ("controller.listener.names", "CONTROLLER"),
        ("controller.quorum.voters", "3@127.0.0.1:9093"),
    ];
    let settings = settings.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let config = Config::from_settings(settings.into()).unwrap();
    Survivor::open_on(machine.mount(), config, Uuid([attempt; 16])).unwrap()
}

#[test]
fn the_whole_log_counts_but_not_a_batch_that_was_skipped() {
    let found = open(&surviving_disk(0), 1).findings();
    assert_eq!((found.generation, found.term, found.index, found.topics), (0, 7, 3, 2));
    assert_eq!(found.voters, [1, 2, 3].map(NodeId));
}

#[test]
fn a_power_loss_at_any_point_leaves_the_old_state_or_the_new_and_a_second_run_finishes() {
    for calls in 0.. {
        let machine = surviving_disk(calls);
        let survivor = open(&machine, 1);
        let before = survivor.findings();
        machine.halt_after(calls);
        let has_finished = survivor.recover().is_ok();
        machine.lose_power();

        let survivor = open(&machine, 2);
        let found = survivor.findings();
        assert!(found.is_sole_voter || (found == before && !has_finished), "{calls}: {found:?}");
        survivor.recover().unwrap();

        let recovered = open(&machine, 3);
        let found = recovered.findings();
        assert_eq!((found.generation, found.term, found.index), (1, 7 + TERM_JUMP, 4), "{calls}");
        assert_eq!((found.voters, found.topics), (vec![NodeId(3)], 2));
        assert_eq!(recovered.identity.founders, []);
        let old = State::read(&*machine.mount(), &before.metadata_dir).unwrap().unwrap();
        assert_eq!(old.last.index, 3);
        if has_finished {
            return;
        }
    }
}
