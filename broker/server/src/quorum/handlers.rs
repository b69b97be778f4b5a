//! Raft's requests as they arrive.

use std::error::Error;
use std::future::Future;

use openraft::raft::{self, AppendError};

use super::Quorum;
use super::messages::{
    AppendRequest, RaftReply, SnapshotRequest, Target, TransferRequest, VoteRequest, appended,
};
use super::types::MemberId;

type Handled = Result<RaftReply, Box<dyn Error + Send + Sync>>;

impl Quorum {
    /// Runs `handle` only if the request is meant for this very disk. An address says nothing: a
    /// wiped broker has its predecessor's, and must not take over its vote.
    async fn if_target(&self, target: Target, handle: impl Future<Output = Handled>) -> RaftReply {
        let (me, member) = (self.peers.me, MemberId::from(target.member));
        let generation = self.peers.is_my_cluster(&target.cluster).then(|| self.generation());
        let handled = if generation.is_none() {
            Err(format!("this node is not in cluster {}", target.cluster).into())
        } else if generation != Some(target.generation) {
            Err("this node is in another generation of the quorum".into())
        } else if member != me {
            Err(format!("this node is {me}, not {member}").into())
        } else {
            handle.await
        };
        handled.unwrap_or_else(|reason| RaftReply {
            refusal: Some(reason.to_string()),
            generation,
            ..RaftReply::default()
        })
    }

    pub async fn handle_append(&self, request: AppendRequest) -> RaftReply {
        self.if_target(request.target, async {
            let entries = request.entries.into_iter().map(TryInto::try_into);
            let request = raft::AppendEntriesRequest {
                vote: request.vote.into(),
                prev_log_id: request.previous.map(Into::into),
                entries: entries.collect::<Result<_, _>>()?,
                leader_commit: request.committed.map(Into::into),
            };
            let outcome = |append| RaftReply { append, ..RaftReply::default() };
            Ok(match self.raft.append_entries(request).await? {
                Ok(last) => RaftReply {
                    log_id: last.as_ref().map(Into::into),
                    ..outcome(appended::ACCEPTED)
                },
                // Without the hint, the leader finds the place by halving.
                Err(AppendError::Conflict { log_id, hint: _ }) => {
                    RaftReply { log_id: Some((&log_id).into()), ..outcome(appended::CONFLICT) }
                }
                Err(AppendError::HigherVote(vote)) => {
                    RaftReply { vote: (&vote).into(), ..outcome(appended::HIGHER_VOTE) }
                }
            })
        })
        .await
    }

    pub async fn handle_vote(&self, request: VoteRequest) -> RaftReply {
        self.if_target(request.target, async {
            let asked = raft::VoteRequest {
                vote: request.vote.into(),
                last_log_id: request.last_log_id.map(Into::into),
                leadership_transfer_from: request.transfer_from.map(Into::into),
            };
            let answer = if request.pre_vote {
                self.raft.pre_vote(asked).await?
            } else {
                self.raft.vote(asked).await?
            };
            Ok(RaftReply {
                vote: (&answer.vote).into(),
                vote_granted: answer.vote_granted,
                log_id: answer.last_log_id.as_ref().map(Into::into),
                ..RaftReply::default()
            })
        })
        .await
    }

    pub async fn handle_snapshot(&self, request: SnapshotRequest) -> RaftReply {
        self.if_target(request.target, async {
            let (vote, snapshot) = (request.vote.into(), request.snapshot.try_into()?);
            let answer = self.raft.install_full_snapshot(vote, snapshot).await?;
            Ok(RaftReply { vote: (&answer.vote).into(), ..RaftReply::default() })
        })
        .await
    }

    pub async fn handle_transfer(&self, request: TransferRequest) -> RaftReply {
        self.if_target(request.target, async {
            let request = raft::TransferLeaderRequest::new(
                request.vote.into(),
                request.successor.into(),
                request.last_log_id.map(Into::into),
            );
            self.raft.handle_transfer_leader(request).await??;
            Ok(RaftReply::default())
        })
        .await
    }
}
