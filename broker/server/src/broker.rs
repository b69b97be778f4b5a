//! The parts of one running broker.

use std::sync::Arc;

use klamm_metadata::Image;
use klamm_metadata::settings::{BrokerSettings, GroupSettings, Layers};

use crate::api::{FetchSessionRoom, ProducerIds};
use crate::config::Config;
use crate::controller::{ActiveController, ControllerClient};
use crate::env::Env;
use crate::groups::Groups;
use crate::internal::Creation;
use crate::lag::Lag;
use crate::lifecycle::Lifecycle;
use crate::network::{Complaints, Dialers, Memory};
use crate::quorum::Quorum;
use crate::replicas::Replicas;
use crate::security::{Passwords, Usage};
use crate::transactions::Transactions;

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
    pub transactions: Transactions,
    pub topic_creation: Creation,
    pub lag: Lag,
    pub producer_ids: ProducerIds,
    pub fetch_session_room: FetchSessionRoom,
    pub dialers: Arc<Dialers>,
    /// For the requests and responses of every listener but the controller's.
    pub memory: Arc<Memory>,
    pub passwords: Passwords,
    pub quota_usage: Usage,
    pub complaints: Complaints,
}

impl Broker {
    /// The newest metadata that this broker has.
    pub fn image(&self) -> Arc<Image> {
        self.quorum.image()
    }

    /// Those that can change while it runs.
    pub fn settings(&self) -> BrokerSettings {
        BrokerSettings::resolve(&Layers::of_broker(
            &self.image(),
            self.config.node_id,
            &self.config.file,
        ))
    }

    pub fn group_settings(&self, image: &Image, group: &str) -> GroupSettings {
        let layers = Layers::of_broker(image, self.config.node_id, &self.config.file);
        GroupSettings::resolve(&layers, image.group_overrides(group))
    }
}
