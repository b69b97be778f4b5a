//! What a broker is started with: its file, environment and command line, checked and typed.

mod address;
mod doubts;
mod environment;
mod error;
mod listeners;
mod principals;
mod quorum;
mod security;
mod sources;
mod tuning;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use klamm_metadata::Overrides;
use klamm_metadata::settings::{Layers, broker, conflicts, validate_static_broker_setting};
use klamm_wire::NodeId;

pub use address::Address;
pub use error::{ConfigError, Origin};
pub use listeners::Listener;
pub use principals::MappingRules;
pub use quorum::{Quorum, Voter};
pub use security::{Authorizer, ClientAuth, ListenerSecurity, Route, Sasl, Security, ServerTls};
pub use tuning::{ConsumerGroups, Groups, Limits, Logs, Replication, Topics, Transactions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub node_id: NodeId,
    pub rack: Option<String>,
    /// Whether `process.roles` includes `controller`.
    pub may_vote: bool,
    pub data_dir: PathBuf,
    /// A node has a controller listener exactly if it may vote. The one that other nodes use comes
    /// before any other controller listener.
    pub listeners: Vec<Listener>,
    /// The name of one of `listeners`, never of a controller listener.
    pub inter_broker_listener: String,
    pub quorum: Quorum,
    pub security: Security,
    /// An empty host means every address.
    pub metrics_listener: Option<Address>,
    pub limits: Limits,
    pub replication: Replication,
    pub topics: Topics,
    pub logs: Logs,
    pub groups: Groups,
    pub transactions: Transactions,
    /// Everything that was set, for [`Layers::file`]. It may hold passwords, so do not log it.
    pub file: Overrides,
}

#[derive(Debug)]
pub struct Loaded {
    pub config: Config,
    /// One for each setting or variable that does not do what it does in Kafka.
    pub warnings: Vec<String>,
}

impl Config {
    /// Reads `file`, then the `KAFKA_*` variables, then the `KEY=VALUE` `overrides`. The last wins.
    pub fn load(
        file: Option<&Path>,
        environment: impl IntoIterator<Item = (String, String)>,
        overrides: &[String],
    ) -> Result<Loaded, ConfigError> {
        let (settings, mut warnings) = sources::gather(file, environment, overrides)?;
        let config = Self::from_valid_settings(settings, &hostname())?;
        warnings.extend(config.security.warnings(&config.file));
        Ok(Loaded { config, warnings })
    }

    /// Makes the same checks as [`Self::load`], and drops the warnings.
    pub fn from_settings(settings: Overrides) -> Result<Self, ConfigError> {
        for (name, value) in &settings {
            validate_static_broker_setting(name, value)?;
        }
        Self::from_valid_settings(settings, &hostname())
    }

    fn from_valid_settings(file: Overrides, hostname: &str) -> Result<Self, ConfigError> {
        let layers = Layers::of_file(&file);
        let node_id = node_id(&layers)?;
        if let Some(conflict) = conflicts(&layers).into_iter().next() {
            return Err(ConfigError::conflict(conflict.message));
        }
        let may_vote = layers.list(&broker::PROCESS_ROLES).contains(&"controller");
        let mut quorum = Quorum::read(&layers)?;
        let own_entry = quorum.first_voters.iter().find(|voter| voter.id == node_id);
        let node = listeners::Node { may_vote, voter: own_entry.map(|v| &v.address), hostname };
        if own_entry.is_some() && !may_vote {
            return Err(ConfigError::conflict(format!(
                "node {node_id} is in controller.quorum.voters but lacks the controller role: \
                 set process.roles=broker,controller, or take it out of the voters"
            )));
        }
        let listeners = listeners::read(&layers, &node)?;
        quorum.admit(node_id, &listeners)?;
        let directories = [&broker::LOG_DIRS, &broker::LOG_DIR].map(|setting| layers.list(setting));
        let inter_broker_listener = listeners::inter_broker(&layers, &listeners)?;

        Ok(Self {
            node_id,
            rack: layers.text(&broker::BROKER_RACK).map(str::to_owned),
            may_vote,
            data_dir: directories.iter().flatten().next().map(PathBuf::from).unwrap_or_default(),
            security: Security::read(&layers, &listeners, &inter_broker_listener)?,
            inter_broker_listener,
            metrics_listener: listeners::metrics(&layers, &listeners)?,
            listeners,
            quorum,
            limits: Limits::read(&layers),
            replication: Replication::read(&layers),
            topics: Topics::read(&layers),
            logs: Logs::read(&layers),
            groups: Groups::read(&layers),
            transactions: Transactions::read(&layers),
            file,
        })
    }

    /// Where this node takes Raft requests: its controller listener, or else the inter-broker one.
    pub fn raft_listener(&self) -> &Listener {
        let named = || self.listeners.iter().find(|l| l.name == self.inter_broker_listener);
        let controller = self.listeners.iter().find(|listener| listener.is_controller);
        controller.or_else(named).expect("loading checked that the inter-broker listener exists")
    }
}

fn node_id(layers: &Layers) -> Result<NodeId, ConfigError> {
    let read = |setting| i32::try_from(layers.integer(setting)?).ok().filter(|id| *id >= 0);
    match (read(&broker::NODE_ID), read(&broker::BROKER_ID)) {
        (Some(node), Some(broker)) if node != broker => Err(ConfigError::conflict(format!(
            "node.id is {node} but broker.id, its older name, is {broker}: remove broker.id"
        ))),
        (Some(id), _) | (None, Some(id)) => Ok(NodeId(id)),
        (None, None) => Err(ConfigError::conflict(
            "node.id is not set: give each node a number of its own, in the file given with \
             --config, in KAFKA_NODE_ID or with --override node.id=N",
        )),
    }
}

fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
