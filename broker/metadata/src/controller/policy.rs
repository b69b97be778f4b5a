//! What the settings tell the controller to do.

use std::time::Duration;

use klamm_wire::PartitionId;

use super::partition_change::Election;
use crate::image::min_isr_in;
use crate::settings::{BrokerSettings, Layers, TopicSettings, broker};
use crate::{Image, Overrides};

#[derive(Debug)]
pub(super) struct Policy {
    pub default_partitions: usize,
    pub default_min_isr: Option<i32>,
    pub may_delete_topics: bool,
    pub rebalance_leaders: bool,
    pub leader_check_interval: Duration,
    file: Overrides,
}

impl Policy {
    pub fn new(file: Overrides) -> Self {
        let layers = Layers::of_file(&file);
        let number = |setting| layers.integer(setting).map_or(1, i64::unsigned_abs);
        let count = |setting| usize::try_from(number(setting)).unwrap_or(usize::MAX);
        Self {
            default_partitions: count(&broker::NUM_PARTITIONS),
            default_min_isr: min_isr_in(&file),
            may_delete_topics: layers.boolean(&broker::DELETE_TOPIC_ENABLE),
            rebalance_leaders: layers.boolean(&broker::AUTO_LEADER_REBALANCE_ENABLE),
            leader_check_interval: Duration::from_secs(number(
                &broker::LEADER_IMBALANCE_CHECK_INTERVAL_SECONDS,
            )),
            file,
        }
    }

    /// A topic's settings, leaving out what is set for single brokers.
    pub fn layers<'a>(&'a self, image: &'a Image, topic: &'a Overrides) -> Layers<'a> {
        Layers { topic: Some(topic), ..self.cluster_layers(image) }
    }

    pub fn cluster_layers<'a>(&'a self, image: &'a Image) -> Layers<'a> {
        Layers { cluster: image.cluster_overrides(), ..Layers::of_file(&self.file) }
    }

    pub fn default_factor(&self, image: &Image) -> usize {
        BrokerSettings::resolve(&self.cluster_layers(image)).default_factor.unsigned_abs().into()
    }

    /// How far to go to find a leader for a partition.
    pub fn election(&self, image: &Image, id: PartitionId) -> Election {
        // The first replica back may be an empty replacement, whose log would erase the survivor's.
        if image.partition(id).is_some_and(|it| it.is_unled_since_recovery) {
            return Election::Safe;
        }
        let unclean = image.topic(id.topic).is_some_and(|topic| {
            TopicSettings::resolve(&self.layers(image, &topic.overrides)).unclean_leader_election
        });
        if unclean { Election::Unclean } else { Election::Safe }
    }
}
