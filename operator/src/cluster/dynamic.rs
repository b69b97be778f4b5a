//! Keeps the settings that need no restart in force, as dynamic settings of the whole cluster.

use klamm_client::ConfigChange;
use klamm_crds::{KafkaCluster, REFILL_THROTTLE};

use super::{
    chore::Chore, identity::Progress, properties::Properties, scaling::Live, settings::Accepted,
};
use crate::spelling::means_the_same;

/// `None` if all is in force. `progress` must be recorded before the chore is sent, or a setting
/// that leaves the spec would be taken for someone else's, and stay.
pub fn follow(
    cluster: &KafkaCluster,
    accepted: &Accepted,
    live: &Live,
    progress: &mut Progress,
) -> Option<Chore> {
    let mut wanted: Properties = accepted.dynamic_settings()?;
    let ours = &mut progress.dynamic_settings;
    ours.retain(|name| live.settings.contains_key(name));
    let removed = ours.iter().filter(|name| !wanted.contains_key(*name));
    let mut changes: Vec<_> = removed.map(|it| ConfigChange::Delete { name: it.clone() }).collect();
    ours.extend(wanted.keys().cloned());

    wanted.insert(REFILL_THROTTLE.into(), cluster.spec.rebalance.bytes_per_second().to_string());
    wanted
        .retain(|name, value| !live.settings.get(name).is_some_and(|it| means_the_same(it, value)));
    changes.extend(wanted.into_iter().map(|(name, value)| ConfigChange::Set { name, value }));
    (!changes.is_empty()).then_some(Chore::Configure(changes))
}
