//! What all coordinators share: a compacted topic, whose partitions' leaders hold its state.

mod seat;
mod tenure;
mod topic;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use klamm_coordinator::record::RecordError;
use klamm_metadata::Image;
use klamm_wire::{ErrorCode, PartitionId};
use parking_lot::RwLock;

pub(crate) use self::seat::{Held, Seat, StepError};
pub(crate) use self::tenure::until;
pub(crate) use self::topic::{Creation, InternalTopic};
use crate::broker::Broker;
use crate::replicas::Appended;

/// The state of one partition of an internal topic, while this broker leads it.
pub(crate) trait Tenant: Send + Sized + 'static {
    const TOPIC: InternalTopic;

    type Stored: Default + Send;

    /// Returns the offset after the last of the batches.
    fn replay(batches: &[u8], stored: &mut Self::Stored) -> Result<Option<i64>, RecordError>;

    /// Takes the seat, and does its timed work until it has lost it. `log` has been committed.
    fn serve(
        broker: &Broker,
        seat: &Seat<Self>,
        stored: Self::Stored,
        log: Appended,
    ) -> impl Future<Output = Result<Infallible, ErrorCode>> + Send;
}

/// One for each replica of the topic on this broker, whether it leads or not.
pub(crate) struct Seats<T>(RwLock<BTreeMap<PartitionId, Arc<Seat<T>>>>);

impl<T> Default for Seats<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T: Tenant> Seats<T> {
    pub fn all(&self) -> Vec<Arc<Seat<T>>> {
        self.0.read().values().cloned().collect()
    }

    pub fn at(&self, broker: &Broker, id: PartitionId) -> Result<Arc<Seat<T>>, ErrorCode> {
        let seat = self.0.read().get(&id).cloned();
        seat.ok_or_else(|| why_not_serving(broker, id))
    }

    pub fn of(&self, broker: &Broker, key: &str) -> Result<Arc<Seat<T>>, ErrorCode> {
        let id = T::TOPIC.partition_of(&broker.image(), key);
        self.at(broker, id.ok_or(ErrorCode::NOT_COORDINATOR)?)
    }

    /// What `list` finds in every partition that this broker leads, or an error: never a part.
    pub fn list<I>(
        &self,
        broker: &Broker,
        list: impl Fn(&Seat<T>) -> Result<Vec<I>, ErrorCode>,
    ) -> Result<Vec<I>, ErrorCode> {
        let (image, mut all) = (broker.image(), Vec::new());
        let partitions = image.topic_named(T::TOPIC.name()).into_iter().flat_map(|it| it.indexed());
        for (id, _) in partitions.filter(|(_, it)| it.leader == Some(broker.config.node_id)) {
            all.extend(self.at(broker, id).and_then(|seat| list(&seat)).map_err(
                |error| match error {
                    // Leadership has just moved. Clients would take that for final.
                    ErrorCode::NOT_COORDINATOR => ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
                    error => error,
                },
            )?);
        }
        Ok(all)
    }

    pub fn match_replicas(&self, broker: &Arc<Broker>, image: &Image) {
        let mut seats = self.0.write();
        seats.retain(|&id, seat| {
            let is_current =
                broker.replicas.get(id).is_some_and(|it| Arc::ptr_eq(&it, &seat.partition));
            if !is_current {
                seat.retired.cancel();
            }
            is_current
        });
        for (id, _) in image.topic_named(T::TOPIC.name()).iter().flat_map(|topic| topic.indexed()) {
            if let Some(partition) = broker.replicas.get(id) {
                seats.entry(id).or_insert_with(|| {
                    let seat = Arc::new(Seat::new(partition));
                    broker.env.spawn(tenure::follow_leadership(broker.clone(), seat.clone()));
                    seat
                });
            }
        }
    }
}

fn why_not_serving(broker: &Broker, id: PartitionId) -> ErrorCode {
    if broker.image().partition(id).is_some_and(|it| it.leader == Some(broker.config.node_id)) {
        ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
    } else {
        ErrorCode::NOT_COORDINATOR
    }
}
