//! Ends transactions in partitions, for a coordinator or for an administrator.

use crate::{ApiKey, ErrorCode, ProducerId, Serial};

super::declare! {
    pub struct WriteTxnMarkersRequest [
        1..=2, flexible 1.., key ApiKey::WRITE_TXN_MARKERS => WriteTxnMarkersResponse
    ] {
        markers: Vec<WritableTxnMarker>,
    }

    pub struct WritableTxnMarker {
        producer_id: ProducerId,
        producer_epoch: i16,
        transaction_result: bool,
        topics: Vec<WritableTxnMarkerTopic>,
        coordinator_epoch: i32,
        transaction_version: i8 [2..],
        /// Klamm's own, which other readers skip.
        klamm_serial: Serial [1.., tag 10_000] = Serial::NONE,
    }

    pub struct WritableTxnMarkerTopic {
        name: String,
        partition_indexes: Vec<i32>,
    }

    pub struct WriteTxnMarkersResponse [1..=2, flexible 1..] {
        markers: Vec<WritableTxnMarkerResult>,
    }

    pub struct WritableTxnMarkerResult {
        producer_id: ProducerId,
        topics: Vec<WritableTxnMarkerTopicResult>,
    }

    pub struct WritableTxnMarkerTopicResult {
        name: String,
        partitions: Vec<WritableTxnMarkerPartitionResult>,
    }

    pub struct WritableTxnMarkerPartitionResult {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
