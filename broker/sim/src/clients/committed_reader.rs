//! `read_committed` consumers, on leaders and followers alike.

use klamm_wire::messages::fetch::{FetchPartition, FetchRequest};
use klamm_wire::{NodeId, PartitionId};
use rand::RngExt;

use super::{Client, committer, fetch_request, rounds};
use crate::checks::Contents;
use crate::clock::ms;
use crate::plan::{pick, rack_of};

/// Reads from any replica, and now and then from the start again.
pub async fn read(mut client: Client, id: PartitionId) {
    let mut offset = 0;
    for _ in rounds(&client.world) {
        let node = pick(&mut client.random, &client.view.partitions[&id].replicas);
        match fetch(&mut client, node, id, offset).await {
            Some((_, next, _)) => offset = if client.random.random_bool(0.1) { 0 } else { next },
            None => client.back_off().await,
        }
        client.idle(ms(250)).await;
    }
}

/// Returns the records, the next offset and the high watermark.
async fn fetch(
    client: &mut Client,
    node: NodeId,
    id: PartitionId,
    offset: i64,
) -> Option<(Contents, i64, i64)> {
    let wanted = FetchPartition { fetch_offset: offset, ..FetchPartition::default() };
    let request =
        FetchRequest { isolation_level: 1, ..fetch_request([(id, wanted)], rack_of(node), 0) };
    let data = client.call(node, &request).await?.responses.pop()?.partitions.pop()?;
    data.error_code.is_ok().then_some(())?;
    let (world, name) = (&client.world, client.world.ledger.borrow_mut().of(id).name.clone());
    let read = world.accounts.borrow_mut().read(offset, &data);
    let (contents, next) =
        read.map_err(|it| world.fail(format!("{name} on broker {node}: {it}"))).ok()?;
    if klamm_wire::batch::batches(&data.records?).flatten().any(|it| it.header().is_filler()) {
        world.count("reads across compacted gaps");
    }
    Some((contents, next, data.high_watermark))
}

/// All that each replica has, once none has an open transaction and all end alike.
async fn read_replicas(client: &mut Client, id: PartitionId) -> Vec<(NodeId, Contents)> {
    loop {
        let (mut all, mut ends, replicas) =
            (Vec::new(), Vec::new(), client.view.partitions[&id].replicas.clone());
        for &node in &replicas {
            let (mut contents, mut offset) = (Contents::new(), 0);
            while let Some((more, next, end)) = fetch(client, node, id, offset).await {
                contents.extend(more);
                ends.extend((next >= end).then_some(end));
                if next >= end || next == std::mem::replace(&mut offset, next) {
                    break;
                }
            }
            all.push((node, contents));
        }
        if ends.len() == replicas.len() && ends.iter().all(|end| *end == ends[0]) {
            return all;
        }
        client.back_off().await;
    }
}

/// For when every producer has had its last answer, and every replica is in sync.
pub async fn check_all(client: &mut Client, journal: PartitionId, table: &[PartitionId]) {
    let world = client.world.clone();
    let report = |id, node, outcome: Result<(), String>| {
        let name = world.ledger.borrow_mut().of(id).name.clone();
        world.check(outcome.map_err(|violation| format!("{name} on broker {node}: {violation}")));
    };
    for (node, contents) in read_replicas(client, journal).await {
        report(journal, node, world.accounts.borrow_mut().settle(&contents));
    }
    for &id in table {
        for (node, contents) in read_replicas(client, id).await {
            report(id, node, world.accounts.borrow().check_table(id, &contents));
        }
    }
    let offsets = world.accounts.borrow().offsets();
    committer::check_commits(client, &offsets).await;
}
