//! Limits on open connections, which may change while they are open.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use klamm_metadata::settings::{ConnectionLimits, Layers};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use crate::broker::Broker;

#[derive(Clone)]
pub(crate) struct Slots(Arc<Mutex<Usage>>);

struct Usage {
    limits: ConnectionLimits,
    total: usize,
    by_address: BTreeMap<IpAddr, usize>,
}

/// Frees its place when it is dropped.
pub(crate) struct Slot(Slots, IpAddr);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Full {
    #[error("{0} connections are open, which is the limit (max.connections)")]
    InAll(usize),
    #[error(
        "{0} connections from that address are open, which is the limit (max.connections.per.ip)"
    )]
    ForAddress(usize),
}

/// Connections must leave files to the logs.
fn share_of_files(divisor: u64) -> usize {
    getrlimit(Resource::Nofile)
        .current
        .and_then(|it| (it / divisor).try_into().ok())
        .unwrap_or(usize::MAX)
}

impl Slots {
    fn under(limits: ConnectionLimits) -> Self {
        Self(Arc::new(Mutex::new(Usage { limits, total: 0, by_address: BTreeMap::new() })))
    }

    pub fn fixed(total: usize, per_address: usize) -> Self {
        let total = total.min(share_of_files(8));
        Self::under(ConnectionLimits { total, per_address, overrides: BTreeMap::new() })
    }

    /// Slots that follow the settings. A lower limit closes no connection.
    pub fn for_clients(broker: &Arc<Broker>) -> Self {
        let (config, mut images) = (broker.config.clone(), broker.quorum.images());
        let limits_in = move |image: &_| {
            let limits =
                ConnectionLimits::resolve(&Layers::of_broker(image, config.node_id, &config.file));
            ConnectionLimits { total: limits.total.min(share_of_files(2)), ..limits }
        };
        let slots = Self::under(limits_in(&images.borrow_and_update()));
        let followed = slots.clone();
        broker.env.spawn(async move {
            while images.changed().await.is_ok() {
                let image = images.borrow_and_update().clone();
                followed.0.lock().limits = limits_in(&image);
            }
        });
        slots
    }

    pub fn take(&self, address: IpAddr) -> Result<Slot, Full> {
        let mut usage = self.0.lock();
        let own = usage.by_address.get(&address).copied().unwrap_or(0);
        if usage.total >= usage.limits.total {
            return Err(Full::InAll(usage.total));
        }
        if own >= *usage.limits.overrides.get(&address).unwrap_or(&usage.limits.per_address) {
            return Err(Full::ForAddress(own));
        }
        usage.total += 1;
        usage.by_address.insert(address, own + 1);
        Ok(Slot(self.clone(), address))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut usage = self.0.0.lock();
        usage.total -= 1;
        if let Some(own @ 2..) = usage.by_address.remove(&self.1) {
            usage.by_address.insert(self.1, own - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_is_refused_at_its_address_limit_or_the_total_until_another_closes() {
        let [plain, favoured, third] = [1, 2, 3].map(|last| IpAddr::from([10, 0, 0, last]));
        let slots = Slots::under(ConnectionLimits {
            total: 3,
            per_address: 1,
            overrides: [(favoured, 2)].into(),
        });
        let first = slots.take(plain).unwrap();
        assert_eq!(slots.take(plain).err(), Some(Full::ForAddress(1)));
        let others = [slots.take(favoured).unwrap(), slots.take(favoured).unwrap()];
        assert_eq!(slots.take(third).err(), Some(Full::InAll(3)));
        drop(first);
        assert!(slots.take(plain).is_ok());
        drop(others);
        assert!(slots.0.lock().by_address.is_empty());
    }
}
