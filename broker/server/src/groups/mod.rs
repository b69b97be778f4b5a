//! Consumer groups: a coordinator for each partition of `__consumer_offsets` that this broker leads.

mod coordinator;
mod handlers;
mod settings;
mod surroundings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use klamm_coordinator::{GroupPosition, fair_limit};
use klamm_metadata::Image;
use klamm_wire::{ErrorCode, PartitionId};

use self::coordinator::{Coordinator, Loaded};
pub(crate) use self::handlers::{
    consumer_group_describe, consumer_group_heartbeat, delete_groups, describe_groups,
    describe_members, describe_resets, heartbeat, join_group, leave_group, list_groups,
    offset_commit, offset_delete, offset_fetch, reset_offsets, sync_group, txn_offset_commit,
};
use crate::broker::Broker;
use crate::internal::Seats;

pub(crate) type Groups = Seats<Loaded>;

/// Of `only` one group, or of all groups in the shards that are loaded here, with about `room`
/// partitions at most.
pub(crate) fn positions(
    broker: &Broker,
    only: Option<&str>,
    room: usize,
) -> Result<Vec<GroupPosition>, ErrorCode> {
    if let Some(group) = only {
        return coordinator_of(broker, group)?.positions(broker, only, room);
    }
    let all = |limit| {
        let shards = broker.groups.all().into_iter();
        shards.filter_map(move |it| it.positions(broker, None, limit).ok()).flatten()
    };
    Ok(all(fair_limit(all(0).map(|group| group.left_out).collect(), room)).collect())
}

/// Keeps the coordinators in step with the metadata.
pub(crate) async fn run(broker: Arc<Broker>) {
    let mut images = broker.replicas.applied();
    let mut previous = Arc::<Image>::default();
    loop {
        let image = images.borrow_and_update().clone();
        broker.groups.match_replicas(&broker, &image);
        let changed = image.changed_partitions(&previous);
        if has_new_layout(&image, &previous, &changed) {
            let some_are_gone = changed.iter().any(|id| image.topic(id.topic).is_none());
            let created =
                changed.iter().filter(|id| id.index == 0 && previous.topic(id.topic).is_none());
            let created: Vec<_> = created.map(|id| id.topic).collect();
            for coordinator in broker.groups.all() {
                coordinator.topics_changed(&broker, &created, some_are_gone);
            }
        }
        if image.has_other_acls_than(&previous) {
            broker.groups.all().iter().for_each(|coordinator| coordinator.rights_changed(&broker));
        }
        previous = image;
        if images.changed().await.is_err() {
            return;
        }
    }
}

/// Whether partitions came, went or are in other racks. Leaders and ISRs are nothing to a group.
fn has_new_layout(image: &Image, previous: &Image, changed: &[PartitionId]) -> bool {
    let has_moved = |&id: &PartitionId| {
        image.partition(id).map(|it| &it.replicas) != previous.partition(id).map(|it| &it.replicas)
    };
    let mut brokers = image.brokers();
    changed.iter().any(has_moved)
        || brokers.any(|it| previous.broker(it.id).is_some_and(|old| old.rack != it.rack))
}

fn coordinator_of(broker: &Broker, group_id: &str) -> Result<Arc<Coordinator>, ErrorCode> {
    broker.groups.of(broker, group_id)
}
