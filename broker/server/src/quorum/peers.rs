//! Who this node is in the quorum, and where the others were last seen.

use std::collections::BTreeMap;
use std::sync::{Once, OnceLock};

use klamm_wire::NodeId;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::warn;

use super::format::{self, Generation};
use super::types::{MemberId, MemberInfo};
use crate::data_dir::Identity;
use crate::env::Address;

const MAX_PEERS: usize = 10_000;

pub(super) struct Peers {
    pub me: MemberId,
    pub my_info: MemberInfo,
    /// Unset until this node has formed or joined a cluster.
    pub cluster: OnceLock<String>,
    pub founders: OnceLock<Vec<format::Member>>,
    generation: OnceLock<Generation>,
    pub heard_of_later_generation: Notify,
    rival_warning: Once,
    seen: Mutex<BTreeMap<NodeId, (MemberId, Address)>>,
}

impl Peers {
    pub fn new(me: MemberId, my_info: MemberInfo) -> Self {
        Self {
            me,
            my_info,
            cluster: OnceLock::new(),
            founders: OnceLock::new(),
            generation: OnceLock::new(),
            heard_of_later_generation: Notify::new(),
            rival_warning: Once::new(),
            seen: Mutex::default(),
        }
    }

    /// Takes on the cluster that the disk is stamped with, if any.
    pub fn adopt(&self, identity: &Identity) {
        if let Some(cluster) = &identity.cluster {
            self.founders.get_or_init(|| identity.founders.clone());
            self.generation.get_or_init(|| identity.generation);
            self.cluster.get_or_init(|| cluster.clone());
        }
    }

    pub fn is_my_cluster(&self, cluster: &str) -> bool {
        self.cluster.get().is_some_and(|mine| mine == cluster)
    }

    pub fn generation(&self) -> Generation {
        self.generation.get().copied().unwrap_or_default()
    }

    /// Whether a peer is in this node's cluster, and in the same generation of its quorum.
    pub fn is_my_quorum(&self, cluster: &str, generation: Generation) -> bool {
        self.is_my_cluster(cluster) && generation == self.generation()
    }

    /// Notes which generation a peer of this node's cluster is in.
    pub fn heard_of(&self, theirs: Generation) {
        let mine = self.generation();
        if theirs.number > mine.number {
            self.heard_of_later_generation.notify_one();
        } else if theirs.number == mine.number && theirs != mine {
            self.rival_warning.call_once(|| {
                let started = if mine.number == 0 { "formed" } else { "recovered" };
                warn!(
                    "the quorum was {started} twice, and a peer is in the other, separate cluster"
                );
            });
        }
    }

    /// Notes where a member says that it is. This goes before the address in the Raft log, which
    /// could never be corrected if a majority had moved.
    pub fn saw(&self, member: MemberId, address: Address) {
        let mut seen = self.seen.lock();
        if seen.len() < MAX_PEERS || seen.contains_key(&member.node) {
            seen.insert(member.node, (member, address));
        }
    }

    pub fn address_of(&self, member: MemberId, logged: &MemberInfo) -> Address {
        let seen = self.seen.lock();
        let seen = seen.get(&member.node).filter(|(id, _)| *id == member);
        seen.map_or(&logged.address, |(_, address)| address).clone()
    }
}
