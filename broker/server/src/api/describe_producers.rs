//! `DescribeProducers`, which any replica answers from its own log.

use std::collections::BTreeSet;

use klamm_log::KnownProducer;
use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_producers::{
    DescribeProducersRequest, DescribeProducersResponse, PartitionResponse, ProducerState,
    TopicRequest, TopicResponse,
};

use super::leaders;
use crate::broker::Broker;

pub(super) fn handle(
    broker: &Broker,
    request: &DescribeProducersRequest,
) -> DescribeProducersResponse {
    let image = broker.image();
    // An answer may list thousands of producers, so a partition named twice is answered once.
    let mut seen = BTreeSet::new();
    let mut response = DescribeProducersResponse::default();
    for TopicRequest { name, partition_indexes } in &request.topics {
        let topic = leaders::topic_named(&image, name);
        let describe = |&partition_index: &i32| {
            let replica = leaders::replica(broker, &image, topic, partition_index);
            let producers = replica.and_then(|replica| replica.producers());
            PartitionResponse {
                partition_index,
                error_code: producers.as_ref().err().copied().unwrap_or(ErrorCode::NONE),
                error_message: None,
                active_producers: producers.into_iter().flatten().map(state).collect(),
            }
        };
        let indexes = partition_indexes.iter().filter(|&&index| seen.insert((name, index)));
        let partitions = indexes.map(describe).collect();
        response.topics.push(TopicResponse { name: name.clone(), partitions });
    }
    response
}

fn state(producer: KnownProducer) -> ProducerState {
    ProducerState {
        producer_id: producer.id,
        producer_epoch: producer.epoch.into(),
        last_sequence: producer.last_sequence,
        last_timestamp: producer.last_timestamp,
        coordinator_epoch: producer.coordinator_epoch,
        current_txn_start_offset: producer.open_since.unwrap_or(-1),
    }
}
