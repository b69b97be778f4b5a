//! How an empty node comes to belong to a cluster: it joins one, or, once, forms one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use klamm_wire::NodeId;
use openraft::errors::{InitializeError, RaftError};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::messages::DiscoverResponse;
use super::types::{MemberId, MemberInfo};
use super::{Quorum, format};
use crate::data_dir::{DataDir, Identity};
use crate::error::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const REPORT_EVERY: Duration = Duration::from_secs(15);
const FOUNDERS_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq, Eq)]
enum Step {
    Join(String),
    Form(Vec<format::Member>),
    Wait(Obstacle),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Obstacle {
    #[error("node {node} is in cluster {found}, but cluster.id is {wanted}")]
    OtherCluster { node: NodeId, found: String, wanted: String },
    #[error("its peers are in two clusters, {0} and {1}; set cluster.id to choose")]
    TwoClusters(String, String),
    #[error(
        "no peer knows of a cluster, and this node may not form one (cluster.formation.enable is \
         false, or controller.quorum.voters does not name it)"
    )]
    MayNotForm,
    #[error("first voter {0} does not answer; a new cluster needs all of controller.quorum.voters")]
    Absent(NodeId),
    #[error(
        "first voter {0} differs in controller.quorum.voters, cluster.id or cluster.formation.enable"
    )]
    Disagrees(NodeId),
    #[error("node {0}, the first of the first voters, is about to form it")]
    NotTheFounder(NodeId),
}

/// What the empty node that would answer `me` does, given its peers' answers.
fn next_step(me: &DiscoverResponse, answers: &[DiscoverResponse]) -> Step {
    let clusters: BTreeMap<&String, NodeId> =
        answers.iter().filter_map(|it| Some((it.cluster.as_ref()?, it.from.id.node))).collect();
    let mut known = clusters.iter().map(|(&cluster, &node)| (cluster.clone(), node));
    match (&me.wanted_cluster, known.next(), known.next()) {
        (Some(wanted), ..) if clusters.contains_key(wanted) => return Step::Join(wanted.clone()),
        (Some(wanted), Some((found, node)), _) => {
            return Step::Wait(Obstacle::OtherCluster { node, found, wanted: wanted.clone() });
        }
        (None, Some((one, _)), Some((other, _))) => {
            return Step::Wait(Obstacle::TwoClusters(one, other));
        }
        (None, Some((found, _)), None) => return Step::Join(found),
        (_, None, _) => {}
    }
    let mut founders = Vec::new();
    for &voter in &me.would_form_with {
        match std::iter::once(me).chain(answers).find(|it| it.from.id.node == voter) {
            None => return Step::Wait(Obstacle::Absent(voter)),
            Some(it)
                if it.would_form_with != me.would_form_with
                    || it.wanted_cluster != me.wanted_cluster =>
            {
                return Step::Wait(Obstacle::Disagrees(voter));
            }
            Some(answer) => founders.push(answer.from.clone()),
        }
    }
    match me.would_form_with.first() {
        None => Step::Wait(Obstacle::MayNotForm),
        Some(&first) if first == me.from.id.node => Step::Form(founders),
        Some(&first) => Step::Wait(Obstacle::NotTheFounder(first)),
    }
}

impl Quorum {
    /// The first voters, in order, if this node is one of them and may form a cluster.
    pub(super) fn would_form_with(&self) -> Vec<NodeId> {
        let voters: BTreeSet<_> = self.settings.first_voters.iter().map(|voter| voter.id).collect();
        let may_form = self.settings.may_form && voters.contains(&self.peers.me.node);
        voters.into_iter().filter(|_| may_form).collect()
    }

    /// Returns once this node belongs to a cluster, however long that takes.
    pub async fn enter_cluster(&self, dir: &DataDir, mut identity: Identity) -> Result<(), Error> {
        if identity.cluster.is_none() {
            let (cluster, generation, founders) = self.find_cluster().await;
            identity = Identity { cluster: Some(cluster), generation, founders, ..identity };
            dir.stamp(identity.clone()).await?;
            self.peers.adopt(&identity);
        }
        if identity.founders.is_empty() || self.has_log() {
            return Ok(());
        }
        let founders: BTreeMap<MemberId, MemberInfo> =
            identity.founders.into_iter().map(Into::into).collect();
        if founders.keys().next() == Some(&self.peers.me) {
            // They take no Raft request before they have joined, and a lost election costs a timeout.
            let _ = timeout(FOUNDERS_PATIENCE, self.until_joined(&founders)).await;
        } else {
            // Only if the first is lost right now does another have to write the same first entry.
            let has_log = async {
                while !self.has_log() {
                    sleep(FIRST_PAUSE).await;
                }
            };
            let _ = timeout(FOUNDERS_PATIENCE * 3, has_log).await;
        }
        match self.raft.initialize(founders).await {
            Ok(()) | Err(RaftError::APIError(InitializeError::NotAllowed(_))) => Ok(()),
            Err(error) => Err(Error::Quorum(error.to_string())),
        }
    }

    fn has_log(&self) -> bool {
        self.metrics().last_log_index.is_some()
    }

    async fn find_cluster(&self) -> (String, format::Generation, Vec<format::Member>) {
        let (mut pause, mut report_at) = (FIRST_PAUSE, self.env.now() + REPORT_EVERY / 5);
        let contacts = super::Contacts::default();
        loop {
            let answers: Vec<_> = self.survey(&contacts).collect().await;
            match next_step(&self.introduction(), &answers) {
                Step::Join(cluster) => {
                    info!("joining cluster {cluster}");
                    let members = answers.iter().filter(|it| it.cluster.as_ref() == Some(&cluster));
                    let latest = members.map(|it| it.generation).max_by_key(|it| it.number);
                    let generation = latest.unwrap_or_default();
                    let names_me = |it: &&DiscoverResponse| {
                        it.cluster.as_ref() == Some(&cluster)
                            && it.generation == generation
                            && it.founders.iter().any(|founder| founder.id == self.peers.me.into())
                    };
                    let founders = answers.iter().find(names_me).map(|it| it.founders.clone());
                    return (cluster, generation, founders.unwrap_or_default());
                }
                Step::Form(founders) => {
                    let cluster = self.settings.cluster_id.clone();
                    let cluster = cluster.unwrap_or_else(|| self.env.random_uuid().to_string());
                    info!("forming cluster {cluster}");
                    let id = self.env.random_uuid();
                    return (cluster, format::Generation { id, ..Default::default() }, founders);
                }
                Step::Wait(Obstacle::NotTheFounder(_)) if self.env.now() < report_at => {
                    pause = FIRST_PAUSE;
                }
                Step::Wait(obstacle) if self.env.now() >= report_at => {
                    warn!("this node is empty and waits for a cluster: {obstacle}");
                    report_at = self.env.now() + REPORT_EVERY;
                }
                Step::Wait(_) => {}
            }
            sleep(pause).await;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
    }

    async fn until_joined(&self, founders: &BTreeMap<MemberId, MemberInfo>) {
        let mut missing: Vec<_> = founders.keys().filter(|&&it| it != self.peers.me).collect();
        let contacts = super::Contacts::default();
        while !missing.is_empty() {
            sleep(FIRST_PAUSE).await;
            let mut answers = self.survey(&contacts);
            while let Some(answer) = answers.next().await {
                let member = MemberId::from(answer.from.id);
                missing.retain(|&&it| it != member || answer.cluster.is_none());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty(node: i32, would_form_with: &[i32]) -> DiscoverResponse {
        let mut answer = DiscoverResponse::default();
        answer.from.id.node = NodeId(node);
        answer.would_form_with = would_form_with.iter().copied().map(NodeId).collect();
        answer
    }

    fn member_of(cluster: &str, node: i32) -> DiscoverResponse {
        DiscoverResponse { cluster: Some(cluster.into()), ..empty(node, &[]) }
    }

    const ALL: &[i32] = &[1, 2, 3];

    #[test]
    fn the_first_voter_forms_once_all_agree_that_they_are_empty() {
        let all = [empty(1, ALL), empty(2, ALL), empty(3, ALL)];
        let founders = all.iter().map(|it| it.from.clone()).collect();
        assert_eq!(next_step(&all[0], &all[1..]), Step::Form(founders));
        assert_eq!(next_step(&all[1], &all), Step::Wait(Obstacle::NotTheFounder(NodeId(1))));
    }

    #[test]
    fn a_majority_of_empty_voters_is_not_enough() {
        let step = next_step(&empty(1, ALL), &[empty(2, ALL)]);
        assert_eq!(step, Step::Wait(Obstacle::Absent(NodeId(3))));
    }

    #[test]
    fn voters_that_disagree_form_nothing() {
        let other_id = DiscoverResponse { wanted_cluster: Some("x".into()), ..empty(3, ALL) };
        for third in [empty(3, &[1, 3]), empty(3, &[]), other_id] {
            let step = next_step(&empty(1, ALL), &[empty(2, ALL), third]);
            assert_eq!(step, Step::Wait(Obstacle::Disagrees(NodeId(3))));
        }
    }

    #[test]
    fn a_wiped_sole_founder_joins_the_cluster_that_has_grown_around_it() {
        assert_eq!(next_step(&empty(1, &[1]), &[member_of("a", 2)]), Step::Join("a".into()));
    }

    #[test]
    fn without_permission_nothing_forms() {
        assert_eq!(next_step(&empty(1, &[]), &[]), Step::Wait(Obstacle::MayNotForm));
    }

    #[test]
    fn only_the_configured_cluster_is_joined() {
        let me = DiscoverResponse { wanted_cluster: Some("b".into()), ..empty(1, &[1]) };
        let peers = [member_of("a", 2), member_of("b", 3)];
        assert_eq!(next_step(&me, &peers), Step::Join("b".into()));
        assert!(matches!(next_step(&me, &peers[..1]), Step::Wait(Obstacle::OtherCluster { .. })));
        assert!(matches!(
            next_step(&empty(1, &[1]), &peers),
            Step::Wait(Obstacle::TwoClusters(..))
        ));
    }
}
