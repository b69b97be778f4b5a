//! Consumer groups: a coordinator for each partition of `__consumer_offsets` that this broker leads.

mod coordinator;
mod find;
mod handlers;
mod surroundings;
mod tenure;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use klamm_coordinator::{GroupPosition, fair_limit, partition_for};
use klamm_metadata::{Image, OFFSETS_TOPIC};
use klamm_wire::{ErrorCode, PartitionId};
use parking_lot::RwLock;

use self::coordinator::Coordinator;
pub(crate) use self::find::{find_coordinator, offsets_topic};
pub(crate) use self::handlers::{
    consumer_group_describe, consumer_group_heartbeat, delete_groups, describe_groups,
    describe_members, describe_resets, heartbeat, join_group, leave_group, list_groups,
    offset_commit, offset_delete, offset_fetch, reset_offsets, sync_group,
};
use crate::broker::Broker;

#[derive(Default)]
pub(crate) struct Groups {
    /// One for each replica of the offsets topic on this broker, whether it leads or not.
    coordinators: RwLock<BTreeMap<PartitionId, Arc<Coordinator>>>,
    creation: find::Creation,
}

impl Groups {
    fn all(&self) -> Vec<Arc<Coordinator>> {
        self.coordinators.read().values().cloned().collect()
    }
}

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
        match_replicas(&broker, &image);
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

fn match_replicas(broker: &Arc<Broker>, image: &Image) {
    let mut coordinators = broker.groups.coordinators.write();
    coordinators.retain(|&id, coordinator| {
        let is_current =
            broker.replicas.get(id).is_some_and(|it| Arc::ptr_eq(&it, &coordinator.partition));
        if !is_current {
            coordinator.retired.cancel();
        }
        is_current
    });
    for (id, _) in image.topic_named(OFFSETS_TOPIC).iter().flat_map(|topic| topic.indexed()) {
        if let Some(partition) = broker.replicas.get(id) {
            coordinators.entry(id).or_insert_with(|| {
                let coordinator = Arc::new(Coordinator::new(partition));
                broker.env.spawn(tenure::follow_leadership(broker.clone(), coordinator.clone()));
                coordinator
            });
        }
    }
}

/// `None` until the offsets topic exists.
fn partition_of(image: &Image, group_id: &str) -> Option<PartitionId> {
    let topic = image.topic_named(OFFSETS_TOPIC)?;
    let count = NonZeroU32::new(topic.partitions.len().try_into().ok()?)?;
    Some(PartitionId { topic: topic.id, index: partition_for(group_id, count) })
}

fn coordinator_at(broker: &Broker, id: PartitionId) -> Result<Arc<Coordinator>, ErrorCode> {
    let coordinator = broker.groups.coordinators.read().get(&id).cloned();
    coordinator.ok_or_else(|| why_not_serving(broker, id))
}

fn coordinator_of(broker: &Broker, group_id: &str) -> Result<Arc<Coordinator>, ErrorCode> {
    coordinator_at(
        broker,
        partition_of(&broker.image(), group_id).ok_or(ErrorCode::NOT_COORDINATOR)?,
    )
}

fn why_not_serving(broker: &Broker, id: PartitionId) -> ErrorCode {
    if broker.image().partition(id).is_some_and(|it| it.leader == Some(broker.config.node_id)) {
        ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
    } else {
        ErrorCode::NOT_COORDINATOR
    }
}
