//! `range`: each topic is cut into runs, so that topics of one size and the same subscribers are
//! cut alike. That is what a join of two topics needs.

use klamm_wire::PartitionId;

use super::{Layout, Subscriber};
use crate::Partitions;

pub(super) fn assign(subscribers: &[Subscriber], layout: &Layout) -> Vec<Partitions> {
    // An instance id outlives a restart, so static members keep their runs.
    let mut order: Vec<_> = subscribers.iter().enumerate().collect();
    order.sort_by_key(|(_, subscriber)| (subscriber.instance.is_none(), subscriber.instance));

    let mut targets = vec![Partitions::new(); subscribers.len()];
    for (&topic, partitions) in layout {
        let takers: Vec<_> = order.iter().filter(|(_, it)| it.topics.contains(&topic)).collect();
        let mut ids = (0..).map(|index| PartitionId { topic, index });
        for (rank, (member, _)) in takers.iter().enumerate() {
            let (share, extra) = (partitions.len() / takers.len(), partitions.len() % takers.len());
            targets[*member].extend(ids.by_ref().take(share + usize::from(rank < extra)));
        }
    }
    targets
}
