//! The parts of one running broker.

use std::sync::Arc;

use klamm_metadata::Image;
use klamm_metadata::settings::{GroupSettings, Layers, Setting};

use crate::api::{FetchSessionRoom, ProducerIds};
use crate::config::Config;
use crate::controller::{ActiveController, ControllerClient};
use crate::env::Env;
use crate::groups::Groups;
use crate::lag::Lag;
use crate::lifecycle::Lifecycle;
use crate::quorum::Quorum;
use crate::replicas::Replicas;

pub(crate) struct Broker {
    pub config: Arc<Config>,
    pub env: Env,
    pub quorum: Arc<Quorum>,
    /// This node's own controller, which acts only while it leads the quorum.
    pub active_controller: Arc<ActiveController>,
    /// The way to the cluster's controller, for tasks on the data lane.
    pub controller: ControllerClient,
    pub lifecycle: Lifecycle,
    pub replicas: Replicas,
    pub groups: Groups,
    pub lag: Lag,
    pub producer_ids: ProducerIds,
    pub fetch_session_room: FetchSessionRoom,
}

impl Broker {
    /// The newest metadata that this broker has.
    pub fn image(&self) -> Arc<Image> {
        self.quorum.image()
    }

    /// The value in force of a setting that is a replication factor.
    pub fn factor_in(&self, setting: &Setting) -> i16 {
        let image = self.image();
        let layers = Layers::of_broker(&image, self.config.node_id, &self.config.file);
        layers.integer(setting).and_then(|factor| factor.try_into().ok()).unwrap_or(1)
    }

    pub fn group_settings(&self, image: &Image, group: &str) -> GroupSettings {
        let layers = Layers::of_broker(image, self.config.node_id, &self.config.file);
        GroupSettings::resolve(&layers, image.group_overrides(group))
    }
}
