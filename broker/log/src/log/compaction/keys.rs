//! The last offset of each key in a stretch of the log, in bounded memory.

use std::collections::HashMap;

use twox_hash::XxHash3_128;

/// An entry, its share of the table's slack, and that of the old table while the table grows.
const BYTES_PER_KEY: usize = 88;

#[derive(Debug)]
pub(super) struct Keys {
    /// By a 128-bit hash, as in Kafka. Whoever could forge a collision may write the key itself.
    last_offsets: HashMap<[u8; 16], i64>,
    capacity: usize,
    /// The stretch ends here.
    pub end_offset: i64,
}

impl Keys {
    pub fn new(start_offset: i64, memory_bytes: usize) -> Self {
        let capacity = (memory_bytes / BYTES_PER_KEY).max(1);
        Self { last_offsets: HashMap::new(), capacity, end_offset: start_offset }
    }

    /// Returns false if there is no room for the key.
    pub fn note(&mut self, key: &[u8], offset: i64) -> bool {
        let (hash, has_room) = (hash(key), self.last_offsets.len() < self.capacity);
        match self.last_offsets.get_mut(&hash) {
            Some(last) => *last = offset,
            None if has_room => _ = self.last_offsets.insert(hash, offset),
            None => return false,
        }
        true
    }

    pub fn has_later(&self, key: &[u8], offset: i64) -> bool {
        self.last_offsets.get(&hash(key)).is_some_and(|last| *last > offset)
    }
}

fn hash(key: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot(key).to_le_bytes()
}
