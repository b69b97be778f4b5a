//! The key and value of a reset with an id. The type is Klamm's own, and Kafka's readers skip it.

klamm_wire::messages! {
    pub(super) struct ResetKey [0..=0] {
        group: String,
        id: String,
    }

    pub struct ResetValue [0..=0, flexible 0..] {
        /// How many resets the group had before. Clocks cannot be trusted to order them.
        serial: i32,
        timestamp: i64,
        /// Empty once newer resets have displaced its offsets.
        topics: Vec<ResetTopic>,
    }

    pub struct ResetTopic {
        name: String,
        partitions: Vec<ResetPartition>,
    }

    pub struct ResetPartition {
        index: i32,
        /// -1 if the group had none.
        previous_offset: i64,
        new_offset: i64,
    }
}

impl ResetValue {
    pub(crate) fn offset_count(&self) -> usize {
        self.topics.iter().map(|topic| topic.partitions.len()).sum()
    }
}
