//! `TxnOffsetCommit`, which is an `OffsetCommit` that waits for its transaction (KIP-447).

use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
    OffsetCommitResponse,
};
use klamm_wire::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitResponse, TxnOffsetCommitResponsePartition,
    TxnOffsetCommitResponseTopic,
};

use super::commit::{admit, commit};
use crate::transactions::suit_version;
use crate::{Context, GroupRequest, Operation, Shard};

/// The `OffsetCommit` that knows both group protocols, and still names its topics.
const LIKE_VERSION: i16 = 9;
const ABORTABLE_VERSION: i16 = 4;

impl GroupRequest for TxnOffsetCommitRequest {
    type Reply = TxnOffsetCommitResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error: ErrorCode, version: i16) -> TxnOffsetCommitResponse {
        let error = match suit_version(error, false, version >= ABORTABLE_VERSION) {
            // Producers that old take it for fatal.
            ErrorCode::COORDINATOR_LOAD_IN_PROGRESS if version < 2 => {
                ErrorCode::COORDINATOR_NOT_AVAILABLE
            }
            error => error,
        };
        response(plain(self).refusal(error, LIKE_VERSION))
    }
}

impl Operation for TxnOffsetCommitRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        _version: i16,
    ) -> Result<TxnOffsetCommitResponse, ErrorCode> {
        let request = plain(self);
        let names_no_member =
            self.generation_id < 0 && self.member_id.is_empty() && self.group_instance_id.is_none();
        let admission = match admit(&request, shard, context, LIKE_VERSION) {
            _ if names_no_member => Ok(()),
            // The member has the newest generation. Its producer could do nothing with this answer.
            Err(ErrorCode::REBALANCE_IN_PROGRESS) => Ok(()),
            Err(ErrorCode::STALE_MEMBER_EPOCH | ErrorCode::GROUP_ID_NOT_FOUND) => {
                Err(ErrorCode::ILLEGAL_GENERATION)
            }
            admission => admission,
        };
        commit(&request, admission, Some(self.producer_id), shard, context, LIKE_VERSION)
            .map(response)
    }
}

fn plain(request: &TxnOffsetCommitRequest) -> OffsetCommitRequest {
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|it| OffsetCommitRequestPartition {
            partition_index: it.partition_index,
            committed_offset: it.committed_offset,
            committed_leader_epoch: it.committed_leader_epoch,
            committed_metadata: it.committed_metadata.clone(),
        });
        let (name, partitions) = (topic.name.clone(), partitions.collect());
        OffsetCommitRequestTopic { name, partitions, ..Default::default() }
    });
    OffsetCommitRequest {
        group_id: request.group_id.clone(),
        generation_id_or_member_epoch: request.generation_id,
        member_id: request.member_id.clone(),
        group_instance_id: request.group_instance_id.clone(),
        topics: topics.collect(),
        ..Default::default()
    }
}

fn response(plain: OffsetCommitResponse) -> TxnOffsetCommitResponse {
    let topics = plain.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|it| TxnOffsetCommitResponsePartition {
            partition_index: it.partition_index,
            error_code: it.error_code,
        });
        TxnOffsetCommitResponseTopic { name: topic.name, partitions: partitions.collect() }
    });
    TxnOffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}
