//! Raft's requests on their way out.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_wire::Request;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use tokio::time::timeout;

use super::messages::{self, RaftReply, Target, appended};
use super::peers::Peers;
use super::types::{MemberId, MemberInfo, Snapshot, Types, Vote};
use crate::network::{Dialers, Line, Spares};

/// An append includes a sync on the other side, which a heartbeat's deadline would cut short.
const CALL_TIMEOUT: Duration = Duration::from_secs(3);
pub(super) const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(60);
const SLOW_BYTES_PER_SECOND: u64 = 256 << 10;

pub(super) struct Transport {
    pub dialers: Arc<Dialers>,
    pub peers: Arc<Peers>,
    pub spares: Arc<Spares>,
}

impl RaftNetworkFactory<Types> for Transport {
    type Network = Link;

    async fn new_client(&mut self, member: MemberId, info: &MemberInfo) -> Link {
        // A node that never votes takes Raft on its inter-broker listener.
        let dialer = if info.may_vote { &self.dialers.controllers } else { &self.dialers.brokers };
        let line = Line::new(dialer.clone(), self.spares.clone());
        Link { line, peers: self.peers.clone(), member, info: info.clone() }
    }
}

pub(super) struct Link {
    line: Line,
    peers: Arc<Peers>,
    member: MemberId,
    info: MemberInfo,
}

impl Link {
    fn target(&self) -> Target {
        let cluster = self.peers.cluster.get().cloned().unwrap_or_default();
        Target { cluster, generation: self.peers.generation(), member: self.member.into() }
    }

    async fn call<R: Request<Response = RaftReply> + Send + Sync + 'static>(
        &mut self,
        request: R,
        limit: Duration,
    ) -> Result<RaftReply, Unreachable<Types>> {
        let address = self.peers.address_of(self.member, &self.info);
        let reply = self.line.call(address.clone(), request, limit).await;
        let reply = reply.map_err(|error| Unreachable::new(&error))?;
        if let Some(theirs) = reply.generation {
            self.peers.heard_of(theirs);
        }
        match &reply.refusal {
            Some(reason) => Err(Unreachable::from_string(format!("{address} refused: {reason}"))),
            None => Ok(reply),
        }
    }

    async fn ask_for_vote(
        &mut self,
        request: VoteRequest<Types>,
        pre_vote: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let request = messages::VoteRequest {
            target: self.target(),
            vote: (&request.vote).into(),
            last_log_id: request.last_log_id.as_ref().map(Into::into),
            pre_vote,
            transfer_from: request.leadership_transfer_from.as_ref().map(Into::into),
        };
        let reply = self.call(request, CALL_TIMEOUT).await?;
        Ok(VoteResponse {
            vote: reply.vote.into(),
            vote_granted: reply.vote_granted,
            last_log_id: reply.log_id.map(Into::into),
        })
    }
}

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = Bytes;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let request = messages::AppendRequest {
            target: self.target(),
            vote: (&request.vote).into(),
            previous: request.prev_log_id.as_ref().map(Into::into),
            entries: request.entries.iter().map(Into::into).collect(),
            committed: request.leader_commit.as_ref().map(Into::into),
        };
        // The next heartbeat waits for this one, so it must not wait long on a silent connection.
        let patience =
            if request.entries.is_empty() { option.hard_ttl() * 2 } else { Duration::MAX };
        let reply = timeout(patience, self.call(request, CALL_TIMEOUT)).await;
        let reply = reply.map_err(|late| Unreachable::new(&late))??;
        Ok(match (reply.append, reply.log_id.map(Into::into)) {
            (appended::ACCEPTED, last) => Ok(last),
            (appended::CONFLICT, Some(log_id)) => Err(AppendError::Conflict { log_id, hint: None }),
            (appended::HIGHER_VOTE, _) => Err(AppendError::HigherVote(reply.vote.into())),
            (other, _) => {
                return Err(Unreachable::from_string(format!("unknown outcome {other}")).into());
            }
        })
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_for_vote(request, false).await
    }

    // The trait's own version of this counts as a granted vote.
    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_for_vote(request, true).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        // A peer that loses power in the middle never answers, and gets nothing else meanwhile.
        let transfer = Duration::from_secs(snapshot.snapshot.len() as u64 / SLOW_BYTES_PER_SECOND);
        let limit = (CALL_TIMEOUT + transfer).min(SNAPSHOT_TIMEOUT);
        let request = messages::SnapshotRequest {
            target: self.target(),
            vote: (&vote).into(),
            snapshot: (&snapshot).into(),
        };
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            reply = self.call(request, limit) => {
                Ok(SnapshotResponse { vote: reply?.vote.into() })
            }
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let request = messages::TransferRequest {
            target: self.target(),
            vote: request.from_leader().into(),
            successor: (*request.to_node_id()).into(),
            last_log_id: request.last_log_id().map(Into::into),
        };
        self.call(request, CALL_TIMEOUT).await?;
        Ok(Ok(()))
    }
}
