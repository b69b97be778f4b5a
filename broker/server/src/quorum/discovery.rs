//! Asks every peer that this node has heard of what it knows of the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::stream::{self, Stream, StreamExt};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::Quorum;
use super::format::Generation;
use super::messages::{DiscoverRequest, DiscoverResponse};
use super::types::{MemberId, MemberInfo};
use crate::env::Address;
use crate::network::Peer;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 16;

/// The connections of one survey, for the next. A TLS handshake with every peer at each try would
/// keep Raft's lane too busy to elect the leader that is being looked for.
#[derive(Default)]
pub(crate) struct Contacts(Mutex<BTreeMap<(Address, String), Peer>>);

impl Quorum {
    /// The answers of the configured peers and the known voters, as they come.
    pub(super) fn survey<'a>(
        &'a self,
        contacts: &'a Contacts,
    ) -> impl Stream<Item = DiscoverResponse> + Unpin + 'a {
        let settings = &self.settings;
        let mut names: BTreeSet<Address> = settings.bootstrap_servers.iter().cloned().collect();
        names.extend(settings.first_voters.iter().map(|voter| voter.address.clone()));
        let membership = self.metrics().membership_config;
        for voter in membership.voter_ids() {
            names.extend(membership.get_node(&voter).map(|it| self.peers.address_of(voter, it)));
        }
        let addresses = stream::iter(names).map(|name| self.resolve(name));
        let addresses = addresses.buffer_unordered(AT_ONCE).flat_map(stream::iter);
        // Those that this survey does not use are closed with it.
        let mut kept = std::mem::take(&mut *contacts.0.lock());
        let answers = addresses.map(move |target| {
            let mut peer = kept.remove(&target).unwrap_or_else(|| self.dialers.controllers.peer());
            async move {
                let answer = self.ask_as(&mut peer, &target.0, &target.1).await?;
                contacts.0.lock().insert(target, peer);
                Some(answer)
            }
        });
        Box::pin(answers.buffer_unordered(AT_ONCE).flat_map(stream::iter))
    }

    /// One name may stand for many peers, as a headless Service's does.
    async fn resolve(&self, name: Address) -> Vec<(Address, String)> {
        let found = timeout(ANSWER_TIMEOUT, self.env.network().resolve(&name)).await;
        let found = found.ok().and_then(Result::ok).unwrap_or_default();
        let addresses =
            found.iter().map(|it| Address { host: it.ip().to_string(), port: it.port() });
        addresses.map(|address| (address, name.host.clone())).collect()
    }

    pub(super) async fn ask(&self, address: Address) -> Option<DiscoverResponse> {
        self.ask_as(&mut self.dialers.controllers.peer(), &address, &address.host).await
    }

    async fn ask_as(
        &self,
        peer: &mut Peer,
        address: &Address,
        host: &str,
    ) -> Option<DiscoverResponse> {
        let request = DiscoverRequest {
            cluster: self.peers.cluster.get().cloned(),
            generation: self.generation(),
            from: self.as_member(),
        };
        let answer = peer.call_as(address, host, &request, ANSWER_TIMEOUT).await.ok()?;
        self.note_sighting(
            answer.cluster.as_deref(),
            answer.generation,
            answer.from.clone().into(),
        );
        Some(answer)
    }

    fn note_sighting(
        &self,
        cluster: Option<&str>,
        generation: Generation,
        (member, info): (MemberId, MemberInfo),
    ) {
        if cluster.is_some_and(|cluster| self.peers.is_my_cluster(cluster)) {
            self.peers.heard_of(generation);
            self.peers.saw(member, info.address);
        }
    }

    /// Where the leader is, by the word of a peer. `not_at` has just failed to be it.
    pub async fn discover_leader(
        &self,
        not_at: Option<&Address>,
        contacts: &Contacts,
    ) -> Option<Address> {
        let mut answers = self.survey(contacts);
        while let Some(answer) = answers.next().await {
            let is_ours = answer
                .cluster
                .as_deref()
                .is_some_and(|it| self.peers.is_my_quorum(it, answer.generation));
            let leader = answer.leader.map(Address::from);
            if is_ours && leader.is_some() && leader.as_ref() != not_at {
                return leader;
            }
        }
        None
    }

    pub fn handle_discover(&self, request: DiscoverRequest) -> DiscoverResponse {
        let holder = self.holder_of(request.from.id);
        self.note_sighting(request.cluster.as_deref(), request.generation, request.from.into());
        DiscoverResponse { holder, ..self.introduction() }
    }

    pub(super) fn introduction(&self) -> DiscoverResponse {
        DiscoverResponse {
            cluster: self.peers.cluster.get().cloned(),
            from: self.as_member(),
            founders: self.peers.founders.get().cloned().unwrap_or_default(),
            generation: self.generation(),
            holder: None,
            would_form_with: self.would_form_with(),
            wanted_cluster: self.settings.cluster_id.clone(),
            leader: self.leader().map(|(_, address)| address.into()),
        }
    }
}
