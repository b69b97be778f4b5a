//! Chooses a record's partition.

use crate::{Error, ProducerRecord, Result, TopicDescription};

/// Keyless records stay on one partition for this many bytes, so that they batch (KIP-794).
const STICKY_BYTES: usize = 16 * 1024;

pub(super) struct Partitioner {
    /// Starts anywhere, or every short-lived producer would write to partition 0.
    cursor: usize,
    bytes_at_cursor: usize,
}

impl Partitioner {
    pub fn starting_at(cursor: u16) -> Self {
        Self { cursor: cursor.into(), bytes_at_cursor: 0 }
    }

    pub fn choose(&mut self, record: &ProducerRecord, topic: &TopicDescription) -> Result<i32> {
        let count = topic.partitions.len();
        let chosen = match (record.partition, &record.key) {
            (Some(index), _) => topic.partition(index),
            _ if count == 0 => None,
            (None, Some(key)) => {
                topic.partitions.get((murmur2(key) & 0x7fff_ffff) as usize % count)
            }
            (None, None) => topic.partitions.get(self.stick(record.size(), topic)),
        };
        chosen.map(|partition| partition.index).ok_or_else(|| {
            let (name, index) = (&topic.name, record.partition.unwrap_or(0));
            Error::Invalid(format!(
                "topic {name} has no partition {index}: it has {count}, numbered from 0"
            ))
        })
    }

    fn stick(&mut self, size: usize, topic: &TopicDescription) -> usize {
        let count = topic.partitions.len();
        if self.bytes_at_cursor >= STICKY_BYTES {
            self.cursor += 1;
            self.bytes_at_cursor = 0;
        }
        self.bytes_at_cursor += size;
        let mut positions = (0..count).map(|step| (self.cursor + step) % count);
        let with_leader = positions.find(|position| topic.partitions[*position].leader.is_some());
        self.cursor = with_leader.unwrap_or(self.cursor % count);
        self.cursor
    }
}

/// MurmurHash2 with the Java client's seed, so that both put a key in the same partition.
fn murmur2(data: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    const FACTOR: u32 = 0x5bd1_e995;
    let mix = |value: u32, shift: u32| (value ^ (value >> shift)).wrapping_mul(FACTOR);

    let (words, tail) = data.as_chunks::<4>();
    let start = SEED ^ u32::try_from(data.len()).unwrap_or(u32::MAX);
    let mut hash = words.iter().fold(start, |hash, word| {
        hash.wrapping_mul(FACTOR) ^ mix(u32::from_le_bytes(*word).wrapping_mul(FACTOR), 24)
    });
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
        hash = (hash ^ word).wrapping_mul(FACTOR);
    }
    hash = mix(hash, 13);
    hash ^ (hash >> 15)
}

#[cfg(test)]
mod tests {
    use klamm_wire::{LeaderEpoch, NodeId, TopicId};

    use super::*;
    use crate::PartitionDescription;
    use crate::metadata::known_node;

    /// A topic with one partition for each of `leaders`, where -1 is none.
    fn topic_led_by(name: &str, leaders: &[i32]) -> TopicDescription {
        let partitions = (0..).zip(leaders).map(|(index, leader)| PartitionDescription {
            index,
            leader: known_node(NodeId(*leader)),
            leader_epoch: LeaderEpoch(0),
            replicas: vec![NodeId(1), NodeId(2)],
            isr: vec![NodeId(1), NodeId(2)],
            offline: Vec::new(),
        });
        TopicDescription {
            name: name.into(),
            id: TopicId::ZERO,
            internal: false,
            partitions: partitions.collect(),
        }
    }

    fn keyless(bytes: usize) -> ProducerRecord {
        ProducerRecord { value: Some(vec![0; bytes].into()), ..Default::default() }
    }

    #[test]
    fn keys_hash_as_in_the_java_client() {
        for (key, hash) in [
            ("21", -973_932_308),
            ("abc", 479_470_107),
            ("foobar", -790_332_482),
            ("a-little-bit-long-string", -985_981_536),
            ("a-little-bit-longer-string", -1_486_304_829),
        ] {
            assert_eq!(murmur2(key.as_bytes()).cast_signed(), hash, "{key}");
        }
    }

    #[test]
    fn a_key_keeps_its_partition_while_that_has_no_leader() {
        let record = ProducerRecord { key: Some("foobar".into()), ..Default::default() };
        let topic = topic_led_by("t", &[-1; 7]);
        // The sign bit is masked, not negated: 1357151166 mod 7.
        assert_eq!(Partitioner::starting_at(3).choose(&record, &topic).unwrap(), 1_357_151_166 % 7);
    }

    #[test]
    fn keyless_records_stick_then_move_on_past_partitions_with_no_leader() {
        let topic = topic_led_by("t", &[1, -1, 2]);
        let mut partitioner = Partitioner::starting_at(3);
        let record = keyless(STICKY_BYTES / 2);
        let chosen: Vec<_> = (0..6).map(|_| partitioner.choose(&record, &topic).unwrap()).collect();
        assert_eq!(chosen, [0, 0, 2, 2, 0, 0]);
    }

    #[test]
    fn a_partition_that_does_not_exist_is_refused() {
        let record = ProducerRecord { partition: Some(2), ..Default::default() };
        let mut partitioner = Partitioner::starting_at(0);
        let error = partitioner.choose(&record, &topic_led_by("t", &[1, 1])).unwrap_err();
        assert_eq!(error.to_string(), "topic t has no partition 2: it has 2, numbered from 0");
        assert!(partitioner.choose(&keyless(1), &topic_led_by("t", &[])).is_err());
    }
}
