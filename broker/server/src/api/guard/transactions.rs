//! Requests about producers and transactions.

use klamm_coordinator::GroupRequest;
use klamm_metadata::topic_name::is_internal;
use klamm_wire::ErrorCode;
use klamm_wire::acl::Operation::{IdempotentWrite, Write};
use klamm_wire::acl::ResourceType::{Group, Topic, TransactionalId};
use klamm_wire::messages::{
    add_offsets_to_txn, add_partitions_to_txn, describe_transactions, end_txn, init_producer_id,
    list_transactions, txn_offset_commit, write_txn_markers,
};

use super::{Guarded, Verdict, withhold};
use crate::security::Access;
use crate::transactions::{BATCHED_VERSION, marker_results};

impl Guarded for init_producer_id::InitProducerIdRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        let outcome = match &self.transactional_id {
            Some(id) => access.check(TransactionalId, id),
            None if access.has_on_cluster(IdempotentWrite)
                || access.has_on_some((Write, Topic)) =>
            {
                Ok(())
            }
            None => Err(ErrorCode::CLUSTER_AUTHORIZATION_FAILED),
        };
        Verdict::unless(outcome, |error_code| Self::Response {
            error_code,
            producer_epoch: -1,
            ..Default::default()
        })
    }
}

impl Guarded for add_partitions_to_txn::AddPartitionsToTxnRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        if version >= BATCHED_VERSION {
            return Verdict::unless(access.check_node(), |error_code| Self::Response {
                error_code,
                ..Default::default()
            });
        }
        let of_the_id = access.check(TransactionalId, &self.v3_and_below_transactional_id);
        let check = |name: &str| match is_internal(name) && access.is_restricted() {
            true => Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED),
            false => access.check(Topic, name),
        };
        let topics = &self.v3_and_below_topics;
        let outcomes: Vec<_> =
            topics.iter().map(|it| of_the_id.and_then(|()| check(&it.name))).collect();
        if of_the_id.is_ok() && outcomes.iter().all(Result::is_ok) {
            return Verdict::Serve;
        }
        let results = topics.iter().zip(outcomes).map(|(topic, outcome)| {
            let partition_error_code = outcome.err().unwrap_or(ErrorCode::OPERATION_NOT_ATTEMPTED);
            let partitions = topic.partitions.iter().map(|&partition_index| {
                add_partitions_to_txn::AddPartitionsToTxnPartitionResult {
                    partition_index,
                    partition_error_code,
                }
            });
            add_partitions_to_txn::AddPartitionsToTxnTopicResult {
                name: topic.name.clone(),
                results_by_partition: partitions.collect(),
            }
        });
        Verdict::Refuse(Self::Response {
            results_by_topic_v3_and_below: results.collect(),
            ..Default::default()
        })
    }
}

impl Guarded for add_offsets_to_txn::AddOffsetsToTxnRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        let outcome = access
            .check(TransactionalId, &self.transactional_id)
            .and_then(|()| access.check(Group, &self.group_id));
        Verdict::unless(outcome, |error_code| Self::Response { error_code, ..Default::default() })
    }
}

impl Guarded for end_txn::EndTxnRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        Verdict::unless(access.check(TransactionalId, &self.transactional_id), |error_code| {
            Self::Response { error_code, ..Default::default() }
        })
    }
}

impl Guarded for txn_offset_commit::TxnOffsetCommitRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        if let Err(error) = access
            .check(TransactionalId, &self.transactional_id)
            .and_then(|()| access.check(Group, &self.group_id))
        {
            return Verdict::Refuse(self.refusal(error, version));
        }
        withhold(
            &mut self.topics,
            |topic| access.check(Topic, &topic.name),
            |topic, error_code| {
                let partitions = topic.partitions.iter().map(|it| {
                    txn_offset_commit::TxnOffsetCommitResponsePartition {
                        partition_index: it.partition_index,
                        error_code,
                    }
                });
                txn_offset_commit::TxnOffsetCommitResponseTopic {
                    name: topic.name.clone(),
                    partitions: partitions.collect(),
                }
            },
            |response| &mut response.topics,
        )
    }
}

impl Guarded for write_txn_markers::WriteTxnMarkersRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        // An administrator may abort a transaction that hangs. Only its coordinator may commit one.
        let only_aborts = self.markers.iter().all(|marker| !marker.transaction_result);
        let outcome = if only_aborts && !access.is_node() {
            access.check_cluster()
        } else {
            access.check_node()
        };
        Verdict::unless(outcome, |error| marker_results(self, std::iter::repeat(error)))
    }
}

impl Guarded for describe_transactions::DescribeTransactionsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        let verdict = withhold(
            &mut self.transactional_ids,
            |id| access.check(TransactionalId, id),
            |id, error_code| describe_transactions::TransactionState {
                transactional_id: id.clone(),
                error_code,
                ..Default::default()
            },
            |response: &mut Self::Response| &mut response.transaction_states,
        );
        verdict.censoring(access, |response| {
            for state in &mut response.transaction_states {
                state.topics.retain(|it| access.allows(Topic, &it.topic));
            }
        })
    }
}

impl Guarded for list_transactions::ListTransactionsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        Verdict::Serve.censoring(access, |response: &mut Self::Response| {
            response
                .transaction_states
                .retain(|it| access.allows(TransactionalId, &it.transactional_id))
        })
    }
}
