//! Small requests to the brokers. Each may be repeated, and its refusal holds up nothing else.

use klamm_client::{Admin, ConfigChange, ConfigResource};
use klamm_wire::{
    NodeId,
    messages::permits::{AlterPermitsRequest, action},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Chore {
    /// Changes dynamic settings of the whole cluster.
    Configure(Vec<ConfigChange>),
    ReturnPermits(Vec<NodeId>),
    ElectPreferredLeaders,
    FinalizeFeatureLevel(i16),
}

impl Chore {
    pub async fn send(&self, admin: &Admin) -> klamm_client::Result<()> {
        match self {
            Self::Configure(changes) => {
                admin.alter_configs(&ConfigResource::ClusterDefaults, changes).await
            }
            Self::ReturnPermits(brokers) => {
                let request = AlterPermitsRequest {
                    action: action::RETURN,
                    brokers: brokers.clone(),
                    ..Default::default()
                };
                admin.alter_permits(&request).await.map(drop)
            }
            Self::ElectPreferredLeaders => admin.elect_preferred_leaders().await,
            Self::FinalizeFeatureLevel(level) => admin.finalize_feature_level(*level).await,
        }
    }
}
