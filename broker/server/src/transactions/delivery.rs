//! Takes a decision to each of its partitions, for as long as that takes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use klamm_coordinator::transactions::Decision;
use klamm_metadata::Image;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest,
};
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId};
use tokio::time::timeout;
use tracing::{debug, warn};

use super::markers::write_all;
use super::{call_leader, leader_of};
use crate::broker::Broker;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

type Place = (String, i32);

pub(super) async fn deliver(broker: &Broker, decision: &Decision, epoch: LeaderEpoch) {
    let places = decision
        .topics
        .iter()
        .flat_map(|it| it.partitions.iter().map(|index| (it.name.clone(), *index)));
    let (mut waiting, mut pause): (BTreeSet<Place>, _) = (places.collect(), FIRST_PAUSE);
    let mut images = broker.quorum.images();
    loop {
        let image = images.borrow_and_update().clone();
        waiting.retain(|place| locate(&image, place).is_some());
        let mut by_leader = BTreeMap::<NodeId, (PartitionId, Vec<&Place>)>::new();
        for (place, id) in waiting.iter().filter_map(|it| Some((it, locate(&image, it)?))) {
            if let Some(leader) = leader_of(&image, id) {
                by_leader.entry(leader).or_insert((id, Vec::new())).1.push(place);
            }
        }
        let calls = by_leader.into_iter().map(|(leader, (id, places))| {
            send(broker, (leader, id), request(decision, epoch, &places))
        });
        for place in join_all(calls).await.iter().flatten() {
            waiting.remove(place);
        }
        if waiting.is_empty() {
            return;
        }
        _ = timeout(pause, images.changed()).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// `None` if its topic has been deleted.
fn locate(image: &Image, (topic, index): &Place) -> Option<PartitionId> {
    let id = PartitionId { topic: image.topic_named(topic)?.id, index: *index };
    image.partition(id).map(|_| id)
}

fn request(decision: &Decision, epoch: LeaderEpoch, places: &[&Place]) -> WriteTxnMarkersRequest {
    let topics = places.chunk_by(|a, b| a.0 == b.0).map(|same| WritableTxnMarkerTopic {
        name: same[0].0.clone(),
        partition_indexes: same.iter().map(|(_, index)| *index).collect(),
    });
    let marker = WritableTxnMarker {
        producer_id: decision.producer.id,
        producer_epoch: decision.producer.epoch,
        transaction_result: decision.is_commit,
        topics: topics.collect(),
        coordinator_epoch: epoch.0,
        klamm_serial: decision.serial,
        ..WritableTxnMarker::default()
    };
    WriteTxnMarkersRequest { markers: vec![marker] }
}

/// Returns the partitions that need no further try.
async fn send(
    broker: &Broker,
    to: (NodeId, PartitionId),
    request: WriteTxnMarkersRequest,
) -> Vec<Place> {
    let response = match to.0 == broker.config.node_id {
        true => write_all(broker, &request).await,
        false => call_leader(broker, &broker.transactions.to_leaders, to, &request)
            .await
            .unwrap_or_default(),
    };
    let mut done = Vec::new();
    for marker in response.markers {
        for (topic, result) in marker
            .topics
            .iter()
            .flat_map(|it| it.partitions.iter().map(move |result| (&it.name, result)))
        {
            let (producer, index) = (marker.producer_id, result.partition_index);
            match result.error_code {
                ErrorCode::NONE => {}
                ErrorCode::INVALID_PRODUCER_EPOCH => {
                    warn!(
                        "{topic}-{index} takes no marker, since producer {producer} has a later epoch there"
                    );
                }
                error => {
                    debug!("{topic}-{index} has no marker of producer {producer} yet: {error}");
                    continue;
                }
            }
            done.push((topic.clone(), index));
        }
    }
    done
}
