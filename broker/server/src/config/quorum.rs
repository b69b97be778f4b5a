//! How a node finds, forms and keeps in touch with the metadata quorum.

use std::time::Duration;

use klamm_metadata::settings::{Layers, broker};
use klamm_wire::NodeId;

use super::address::{Address, malformed};
use super::tuning::{millis, number};
use super::{ConfigError, Listener};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quorum {
    /// The nodes that form a new cluster, by id. Empty on a node that only joins.
    pub first_voters: Vec<Voter>,
    /// Controller addresses of any peers. This and `first_voters` are never both empty.
    pub bootstrap_servers: Vec<Address>,
    /// How many voters to keep: 3 or 5.
    pub size: usize,
    pub may_form: bool,
    pub cluster_id: Option<String>,
    pub election_timeout: Duration,
    /// How often a broker reports to the controller.
    pub heartbeat_interval: Duration,
    /// The silence after which the controller fences a broker.
    pub session_timeout: Duration,
    /// Bytes of metadata log between two snapshots.
    pub snapshot_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Voter {
    pub id: NodeId,
    pub address: Address,
}

impl Quorum {
    pub(super) fn read(layers: &Layers) -> Result<Self, ConfigError> {
        let bootstrap = &broker::QUORUM_BOOTSTRAP_SERVERS;
        let bootstrap_servers = (layers.list(bootstrap).into_iter())
            .map(|item| Address::parse_remote(item).map_err(|f| malformed(bootstrap, item, f)));
        Ok(Self {
            first_voters: first_voters(layers)?,
            bootstrap_servers: bootstrap_servers.collect::<Result<_, _>>()?,
            size: number(layers, &broker::QUORUM_SIZE),
            may_form: layers.boolean(&broker::CLUSTER_FORMATION_ENABLE),
            cluster_id: layers.text(&broker::CLUSTER_ID).map(str::to_owned),
            election_timeout: millis(layers, &broker::QUORUM_ELECTION_TIMEOUT_MS),
            heartbeat_interval: millis(layers, &broker::HEARTBEAT_INTERVAL_MS),
            session_timeout: millis(layers, &broker::SESSION_TIMEOUT_MS),
            snapshot_bytes: number(layers, &broker::SNAPSHOT_BYTES),
        })
    }

    /// Checks that this node has a way into a cluster. One whose only peer is itself, as in Kafka's
    /// sample file, becomes its own first voter: Klamm has no format step in which to say so.
    pub(super) fn admit(&mut self, id: NodeId, listeners: &[Listener]) -> Result<(), ConfigError> {
        if !self.first_voters.is_empty() {
            return Ok(());
        }
        if self.bootstrap_servers.is_empty() {
            return Err(ConfigError::conflict(
                "this node cannot find a cluster: set controller.quorum.voters=ID@HOST:PORT,... \
                 to the first nodes of a new one, or controller.quorum.bootstrap.servers=HOST:PORT \
                 to the controller listener of a node that is running",
            ));
        }
        if let Some(own) = listeners.iter().find(|listener| listener.is_controller)
            && self.bootstrap_servers.iter().all(|server| own.is_reached_at(server))
        {
            self.first_voters.push(Voter { id, address: own.advertised.clone() });
        }
        Ok(())
    }
}

fn first_voters(layers: &Layers) -> Result<Vec<Voter>, ConfigError> {
    let setting = &broker::QUORUM_VOTERS;
    let mut voters: Vec<Voter> = Vec::new();
    for item in layers.list(setting) {
        let voter = parse_voter(item).map_err(|fault| malformed(setting, item, fault))?;
        if voters.iter().any(|other| other.id == voter.id) {
            return Err(malformed(setting, item, "has the id of another voter"));
        }
        if voters.iter().any(|other| other.address == voter.address) {
            return Err(malformed(setting, item, "has the address of another voter"));
        }
        voters.push(voter);
    }
    voters.sort_by_key(|voter| voter.id);
    Ok(voters)
}

fn parse_voter(text: &str) -> Result<Voter, &'static str> {
    let (id, address) = text.split_once('@').ok_or("is not of the form ID@HOST:PORT")?;
    let id = id.parse().ok().filter(|id| *id >= 0).ok_or("does not start with a node id")?;
    Ok(Voter { id: NodeId(id), address: Address::parse_remote(address)? })
}
