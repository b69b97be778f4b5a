//! Transactions: a coordinator for each partition of `__transaction_state` that this broker leads,
//! and a leader's side of them.

mod confirm;
mod coordinator;
mod delivery;
mod handlers;
mod markers;

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::Image;
use klamm_wire::{ErrorCode, NodeId, PartitionId, Request};
use tokio::time::timeout;

pub(crate) use self::confirm::confirm;
pub(crate) use self::handlers::{
    BATCHED_VERSION, add_offsets, add_partitions, describe, end, init, list,
};
pub(crate) use self::markers::{marker_results, write_markers};
use crate::broker::Broker;
use crate::internal::Seats;
use crate::network::Pool;

/// How long a request waits for its write to be replicated, or for the last transaction to end.
const WAIT: Duration = Duration::from_secs(5);
/// The same for a leader's question, which holds one of its few connections to the coordinator.
const LEADERS_WAIT: Duration = Duration::from_millis(25);
const KEEP_CONNECTIONS_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Transactions {
    seats: Seats<coordinator::Loaded>,
    /// Apart from the other, since a confirmation may have to wait for markers.
    to_coordinators: Pool,
    to_leaders: Pool,
}

/// Keeps the coordinators in step with the metadata.
pub(crate) async fn run(broker: Arc<Broker>) {
    let (own, mut images) = (&broker.transactions, broker.replicas.applied());
    loop {
        let image = images.borrow_and_update().clone();
        own.seats.match_replicas(&broker, &image);
        own.to_coordinators.hang_up_on_unused(&broker, KEEP_CONNECTIONS_FOR);
        own.to_leaders.hang_up_on_unused(&broker, KEEP_CONNECTIONS_FOR);
        if let Ok(Err(_)) = timeout(KEEP_CONNECTIONS_FOR, images.changed()).await {
            return;
        }
    }
}

fn leader_of(image: &Image, id: PartitionId) -> Option<NodeId> {
    image.partition(id)?.leader
}

/// Gives up as soon as `leader` has lost the partition `id`, which it may never be able to say.
async fn call_leader<R: Request>(
    broker: &Broker,
    pool: &Pool,
    (leader, id): (NodeId, PartitionId),
    request: &R,
) -> Result<R::Response, ErrorCode> {
    let (image, mut images) = (broker.image(), broker.quorum.images());
    let is_deposed = async { drop(images.wait_for(|it| leader_of(it, id) != Some(leader)).await) };
    tokio::select! {
        biased;
        response = pool.call(broker, &image, leader, request, 2 * WAIT) => response,
        () = is_deposed => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
    }
}
