//! A limit on open connections, which may change while they are open.

use std::sync::Arc;

use klamm_metadata::settings::{BrokerSettings, Layers};
use tokio::sync::watch;

use crate::broker::Broker;

#[derive(Clone)]
pub(crate) struct Slots {
    usage: watch::Sender<Usage>,
    is_exempt: bool,
}

struct Usage {
    taken: usize,
    limit: usize,
}

/// Frees its place when it is dropped.
pub(crate) struct Slot(watch::Sender<Usage>);

impl Slots {
    pub fn new(limit: usize) -> Self {
        Self { usage: watch::Sender::new(Usage { taken: 0, limit }), is_exempt: false }
    }

    /// Slots that follow `max.connections`. A lower limit closes no connection.
    pub fn for_clients(broker: &Arc<Broker>) -> Self {
        let (config, mut images) = (broker.config.clone(), broker.quorum.images());
        let limit_in = move |image: &_| {
            let layers = Layers::of_broker(image, config.node_id, &config.file);
            BrokerSettings::resolve(&layers).max_connections
        };
        let slots = Self::new(limit_in(&images.borrow_and_update()));
        let followed = slots.clone();
        broker.env.spawn(async move {
            while images.changed().await.is_ok() {
                let image = images.borrow_and_update().clone();
                followed.set_limit(limit_in(&image));
            }
        });
        slots
    }

    /// The same slots, for connections that count towards the limit but never wait for it.
    pub fn exempt(&self) -> Self {
        Self { usage: self.usage.clone(), is_exempt: true }
    }

    fn set_limit(&self, limit: usize) {
        self.usage.send_if_modified(|usage| std::mem::replace(&mut usage.limit, limit) != limit);
    }

    pub async fn take(&self) -> Slot {
        let mut changes = self.usage.subscribe();
        let try_take = |usage: &mut Usage| {
            let has_room = self.is_exempt || usage.taken < usage.limit;
            usage.taken += usize::from(has_room);
            has_room
        };
        while !self.usage.send_if_modified(try_take) {
            // It cannot fail, since `self` is a sender.
            let _ = changes.changed().await;
        }
        Slot(self.usage.clone())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.send_modify(|usage| usage.taken -= 1);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_connection_waits_until_the_open_ones_are_below_the_present_limit() {
        let slots = Slots::new(2);
        let take = |slots: &Slots| slots.take().now_or_never();
        let (first, second) = (take(&slots).unwrap(), take(&slots).unwrap());
        let mut third = Box::pin(slots.take());
        assert!((&mut third).now_or_never().is_none());
        slots.set_limit(1);
        drop(first);
        assert!((&mut third).now_or_never().is_none());
        slots.set_limit(2);
        let _third = third.now_or_never().unwrap();

        let _exempt = take(&slots.exempt()).unwrap();
        drop(second);
        assert!(take(&slots).is_none());
    }
}
