//! What a pass asks of the brokers, and what comes of it.

use klamm_client::{Admin, ConfigChange, ConfigResource, Error};
use klamm_wire::{
    ErrorCode, NodeId,
    messages::rebalance::{AlterRebalanceRequest, PlannedMove, action},
};

use crate::{
    cluster::properties::Properties,
    report::{Problem, sentences},
};

/// Each may be repeated without harm.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Alter(AlterRebalanceRequest),
    Unregister(NodeId),
    /// Sets dynamic settings of the whole cluster.
    Configure(Properties),
}

#[derive(Debug, Default)]
pub enum Reply {
    #[default]
    Granted,
    Planned(Vec<PlannedMove>),
    Refused(Problem),
}

impl Request {
    pub async fn send(&self, admin: &Admin) -> Reply {
        let outcome = match self {
            Self::Alter(request) => admin.alter_rebalance(request).await,
            Self::Unregister(id) => admin.unregister_broker(*id).await.map(|()| Vec::new()),
            Self::Configure(settings) => {
                let set = |(name, value)| ConfigChange::Set { name, value };
                let changes: Vec<_> = settings.clone().into_iter().map(set).collect();
                let altered = admin.alter_configs(&ConfigResource::ClusterDefaults, &changes).await;
                altered.map(|()| Vec::new())
            }
        };
        self.reply(outcome)
    }

    pub fn reply(&self, outcome: Result<Vec<PlannedMove>, Error>) -> Reply {
        match (self, outcome) {
            (Self::Alter(it), Ok(moves)) if it.action == action::PLAN => Reply::Planned(moves),
            (_, Ok(_)) => Reply::Granted,
            (_, Err(error)) => Reply::Refused(self.refusal(&error)),
        }
    }

    fn refusal(&self, error: &Error) -> Problem {
        let drains = matches!(self, Self::Alter(request) if request.drain.is_some());
        match error.cause() {
            Error::Refused {
                code: ErrorCode::INVALID_REPLICATION_FACTOR,
                message: Some(why),
                ..
            } if drains => {
                Problem::fault("ScaleInBlocked", sentences(["No broker is removed", why.as_str()]))
            }
            _ => Problem::from_kafka(error),
        }
    }
}
