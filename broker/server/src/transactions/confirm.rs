//! A leader asks the coordinator before it opens a transaction in its log (KIP-890).

use std::time::Duration;

use klamm_coordinator::transactions::Producer;
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction,
};
use klamm_wire::{ErrorCode, Serial};
use tokio::time::{Instant, sleep};

use super::handlers::enlist;
use super::{LEADERS_WAIT, WAIT, call_leader, leader_of};
use crate::broker::Broker;
use crate::internal::InternalTopic;

const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// Returns which transaction the partitions are in. If it `may_add`, they need not be in it yet.
/// Whatever a retry may cure is `COORDINATOR_NOT_AVAILABLE`.
pub(crate) async fn confirm(
    broker: &Broker,
    transactional_id: String,
    producer: Producer,
    partitions: Vec<(String, i32)>,
    may_add: bool,
) -> Result<Serial, ErrorCode> {
    let topics = partitions
        .into_iter()
        .map(|(name, index)| AddPartitionsToTxnTopic { name, partitions: vec![index] });
    let transaction = AddPartitionsToTxnTransaction {
        transactional_id,
        producer_id: producer.id,
        producer_epoch: producer.epoch,
        verify_only: !may_add,
        topics: topics.collect(),
    };
    let (deadline, mut pause) = (Instant::now() + WAIT, LEADERS_WAIT / 8);
    let mut answer = ask(broker, &transaction).await;
    // Transactions whose markers are stuck must leave the connections to the others.
    while answer == Err(ErrorCode::CONCURRENT_TRANSACTIONS) && Instant::now() + pause < deadline {
        sleep(pause).await;
        (answer, pause) = (ask(broker, &transaction).await, LONGEST_PAUSE.min(2 * pause));
    }
    answer.map_err(|error| match error {
        ErrorCode::PRODUCER_FENCED
        | ErrorCode::INVALID_PRODUCER_ID_MAPPING
        | ErrorCode::TRANSACTION_ABORTABLE
        | ErrorCode::INVALID_REQUEST
        | ErrorCode::INVALID_TOPIC_EXCEPTION
        | ErrorCode::POLICY_VIOLATION => error,
        _ => ErrorCode::COORDINATOR_NOT_AVAILABLE,
    })
}

async fn ask(
    broker: &Broker,
    transaction: &AddPartitionsToTxnTransaction,
) -> Result<Serial, ErrorCode> {
    let image = broker.image();
    let id = InternalTopic::Transactions.partition_of(&image, &transaction.transactional_id);
    let to =
        id.and_then(|id| Some((leader_of(&image, id)?, id))).ok_or(ErrorCode::NOT_COORDINATOR)?;
    let result = if to.0 == broker.config.node_id {
        enlist(broker, transaction, LEADERS_WAIT).await
    } else {
        let request = AddPartitionsToTxnRequest {
            transactions: vec![transaction.clone()],
            ..Default::default()
        };
        let response =
            call_leader(broker, &broker.transactions.to_coordinators, to, &request).await?;
        response.results_by_transaction.into_iter().next().unwrap_or_default()
    };
    let partitions = result.topic_results.iter().flat_map(|topic| &topic.results_by_partition);
    match partitions.map(|it| it.partition_error_code).find(|error| !error.is_ok()) {
        None if result.klamm_serial != Serial::NONE => Ok(result.klamm_serial),
        error => Err(error.unwrap_or(ErrorCode::UNKNOWN_SERVER_ERROR)),
    }
}
