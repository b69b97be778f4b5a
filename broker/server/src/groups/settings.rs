//! The broker's settings, as a shard takes them.

use klamm_coordinator::{Assignor, ConsumerSettings, Limits, Settings};

use crate::config;

pub(super) fn settings(config: &config::Groups) -> Settings {
    Settings {
        min_session_timeout: config.min_session_timeout,
        max_session_timeout: config.max_session_timeout,
        initial_rebalance_delay: config.initial_rebalance_delay,
        max_group_size: config.max_size,
        max_offset_metadata: config.offset_metadata_max_bytes,
        offsets_retention: config.offsets_retention,
        retention_check_interval: config.offsets_retention_check_interval,
        consumer: ConsumerSettings {
            max_size: config.consumer.max_size,
            assignors: config
                .consumer
                .assignors
                .iter()
                .filter_map(|it| Assignor::named(it))
                .collect(),
            may_upgrade: config.consumer.may_upgrade,
            may_downgrade: config.consumer.may_downgrade,
        },
        limits: Limits::default(),
    }
}
