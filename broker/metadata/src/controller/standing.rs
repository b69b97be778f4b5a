//! How far each broker is from having recovered, and whether it could be stopped.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::NodeId;
use klamm_wire::messages::permits::{BrokerStanding, DescribePermitsResponse};

use super::Controller;
use crate::gate::{Gate, Located, Purpose, sample};
use crate::quorum::Seats;
use crate::{Broker, Image};

/// What the controller knows at one moment. Describing it reads every replica, so that is done
/// apart from the controller.
#[derive(Debug)]
pub struct Census {
    gate: Gate,
    gives_leaders_back: bool,
}

impl Controller {
    pub fn census(&self, image: &Image, seats: Seats, now: Duration) -> Census {
        Census {
            gate: self.gate(image, seats, now),
            gives_leaders_back: self.policy.rebalance_leaders,
        }
    }
}

impl Census {
    pub fn describe(&self, controller: NodeId) -> DescribePermitsResponse {
        let image = &self.gate.image;
        let mut hosted = BTreeMap::<NodeId, Vec<Located>>::new();
        for partition in Located::all(image) {
            for &node in &partition.state.replicas {
                hosted.entry(node).or_default().push(partition);
            }
        }
        let standing = |broker: &Broker| {
            self.standing(broker, hosted.get(&broker.id).map_or(&[], Vec::as_slice))
        };
        DescribePermitsResponse {
            controller,
            feature_level: image.feature_level(),
            brokers: image.brokers().map(standing).collect(),
            ..Default::default()
        }
    }

    fn standing(&self, broker: &Broker, hosted: &[Located]) -> BrokerStanding {
        let id = broker.id;
        let verdict = self.gate.judge_among(&[id].into(), Purpose::Restart, hosted.iter().copied());
        let away = hosted.iter().filter(|partition| self.is_owed(broker, partition)).count();
        BrokerStanding {
            id,
            is_up: broker.is_active(),
            permit_holder: broker.permit_holder.clone(),
            obstacle: verdict.err().map(|obstacle| obstacle.cause),
            behind: sample(hosted.iter().filter(|partition| partition.state.lags_on(id))),
            leaderships_away: away.try_into().unwrap_or(i32::MAX),
            is_refilling: broker.is_refilling,
            max_feature_level: broker.max_feature_level,
        }
    }

    /// Whether the partition goes back to `broker` as soon as that is in sync.
    fn is_owed(&self, broker: &Broker, &Located { id, state, .. }: &Located) -> bool {
        self.gives_leaders_back
            && broker.permit_holder.is_none()
            && state.preferred_leader() == Some(broker.id)
            && state.leader.is_some_and(|leader| leader != broker.id)
            && !state.is_begun_on(broker.id)
            && state.isr.len() + usize::from(state.lags_on(broker.id))
                >= self.gate.image.min_isr(id)
    }
}
