//! Who this node is in the quorum, and where the others were last seen.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use klamm_wire::NodeId;
use parking_lot::Mutex;

use super::format;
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
    seen: Mutex<BTreeMap<NodeId, (MemberId, Address)>>,
}

impl Peers {
    pub fn new(me: MemberId, my_info: MemberInfo) -> Self {
        Self {
            me,
            my_info,
            cluster: OnceLock::new(),
            founders: OnceLock::new(),
            seen: Mutex::default(),
        }
    }

    /// Takes on the cluster that the disk is stamped with, if any.
    pub fn adopt(&self, identity: &Identity) {
        if let Some(cluster) = &identity.cluster {
            self.founders.get_or_init(|| identity.founders.clone());
            self.cluster.get_or_init(|| cluster.clone());
        }
    }

    pub fn is_my_cluster(&self, cluster: &str) -> bool {
        self.cluster.get().is_some_and(|mine| mine == cluster)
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
