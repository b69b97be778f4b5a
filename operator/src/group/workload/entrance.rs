//! How a workload's consumers get into their cluster.

use klamm_crds::{Authentication, ConsumerGroup, KafkaCluster, ListenerType, User};
use kube::ResourceExt;
use serde::Serialize;

use crate::{cluster_ref::ClusterKey, report::Problem};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Entrance {
    pub bootstrap: String,
    pub credentials: Option<Mounted>,
}

/// A user's Secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mounted {
    pub secret: String,
    /// Clients read their credentials once, so a new revision rolls the pods.
    pub revision: String,
}

impl Entrance {
    /// `user` is the resource of the name in `workload.user`, in the group's own namespace.
    pub fn find(
        group: &ConsumerGroup,
        cluster: &KafkaCluster,
        user: Option<&User>,
    ) -> Result<Self, Problem> {
        let Some(name) = group.spec.workload.as_ref().and_then(|workload| workload.user.as_ref())
        else {
            return Self::open(cluster);
        };
        let user = user.filter(|user| ClusterKey::named_by(*user) == ClusterKey::of(cluster));
        let Some(user) = user.filter(|user| user.metadata.deletion_timestamp.is_none()) else {
            let message = format!(
                "This namespace has no User {name} for KafkaCluster {}",
                cluster.name_any()
            );
            return Err(Problem::fault("UserNotFound", message));
        };
        let status = user.status.clone().unwrap_or_default();
        let Some((bootstrap, revision)) = status.bootstrap_servers.zip(status.secret_revision)
        else {
            return Err(Problem::wait(
                "UserNotReady",
                format!("Waiting for User {name} to have credentials"),
            ));
        };
        Ok(Self { bootstrap, credentials: Some(Mounted { secret: user.secret_name(), revision }) })
    }

    fn open(cluster: &KafkaCluster) -> Result<Self, Problem> {
        let listeners = cluster.status.iter().flat_map(|status| &status.listeners);
        let mut open = listeners.filter(|it| {
            it.type_ == ListenerType::Internal
                && !it.tls
                && it.authentication == Authentication::None
        });
        let bootstrap = open.find_map(|listener| listener.bootstrap_servers.clone()).ok_or_else(|| {
            let message = "The cluster has no Internal listener without TLS and authentication. \
                           Name a User in workload.user";
            Problem::fault("UserNeeded", message)
        })?;
        Ok(Self { bootstrap, credentials: None })
    }
}
