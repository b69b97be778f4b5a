//! Numbered records, and the check that each is read exactly once and in order.
//!
//! Records are dealt to the partitions in turn, so in a topic that holds nothing else, a
//! record's number fixes its partition, its offset and its bytes.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

/// The partition of a record.
pub fn partition_of(number: u64, partitions: u64) -> u64 {
    number % partitions
}

/// The value of a record: 100 bytes, all of which depend on its number.
pub fn value_of(number: u64) -> String {
    format!("{number:019} ").repeat(5)
}

/// Follows the reading of a range of records.
#[derive(Debug)]
pub struct Ledger {
    end: u64,
    /// The number that each partition must yield next.
    next: Vec<u64>,
    read: Vec<u64>,
}

impl Ledger {
    pub fn new(numbers: Range<u64>, partitions: u64) -> Self {
        let mut next: Vec<u64> = (numbers.start..numbers.start + partitions).collect();
        next.sort_by_key(|&number| partition_of(number, partitions));
        Self { end: numbers.end, read: vec![0; next.len()], next }
    }

    /// Notes a record, and fails unless it is the one that is due in its partition.
    pub fn note(&mut self, partition: i32, offset: i64, value: &[u8]) -> Result<()> {
        let partitions = self.next.len() as u64;
        let index = usize::try_from(partition).ok().filter(|&index| index < self.next.len());
        let index = index.with_context(|| format!("there is no partition {partition}"))?;
        let due = self.next[index];
        let found = || {
            let value = String::from_utf8_lossy(value);
            format!("partition {partition} yielded {value:?} at offset {offset}")
        };
        ensure!(due < self.end, "{} after its last record", found());
        let due_offset = due / partitions;
        ensure!(
            value == value_of(due).as_bytes() && u64::try_from(offset) == Ok(due_offset),
            "{}, but record {due} was due, at offset {due_offset}",
            found()
        );
        self.next[index] += partitions;
        self.read[index] += 1;
        Ok(())
    }

    /// Brings the end forward, and fails if a record beyond it has been read.
    pub fn end_at(&mut self, end: u64) -> Result<()> {
        let partitions = self.next.len() as u64;
        let is_within = self.next.iter().all(|&next| next < end + partitions);
        ensure!(is_within, "more than {end} records were read: {:?} are due", self.next);
        self.end = end;
        Ok(())
    }

    pub fn is_complete(&self) -> bool {
        self.next.iter().all(|&number| number >= self.end)
    }

    /// How many records each partition has yielded.
    pub fn read(&self) -> &[u64] {
        &self.read
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads (partition, offset, number) triples from a topic of three partitions.
    fn read(numbers: Range<u64>, records: &[(i32, i64, u64)]) -> Result<Ledger> {
        let mut ledger = Ledger::new(numbers, 3);
        for &(partition, offset, number) in records {
            ledger.note(partition, offset, value_of(number).as_bytes())?;
        }
        Ok(ledger)
    }

    #[test]
    fn partitions_may_interleave_in_any_way() {
        let ledger = read(0..5, &[(1, 0, 1), (1, 1, 4), (2, 0, 2), (0, 0, 0), (0, 1, 3)]).unwrap();
        assert!(ledger.is_complete());
        assert_eq!(ledger.read(), [2, 2, 1]);
    }

    #[test]
    fn a_range_may_start_at_any_partition() {
        assert!(read(5..7, &[(2, 1, 5), (0, 2, 6)]).unwrap().is_complete());
    }

    #[test]
    fn a_missing_last_record_leaves_it_incomplete() {
        assert!(!read(0..4, &[(0, 0, 0), (1, 0, 1), (2, 0, 2)]).unwrap().is_complete());
    }

    #[test]
    fn every_kind_of_damage_is_noticed() {
        for (damage, second, complaint) in [
            ("written twice", (0, 1, 0), "record 3 was due"),
            ("delivered twice", (0, 0, 0), "record 3 was due"),
            ("lost or overtaken", (0, 1, 6), "record 3 was due"),
            ("moved to another offset", (0, 2, 3), "at offset 1"),
            ("moved to another partition", (1, 0, 3), "record 1 was due"),
            ("in an unknown partition", (3, 0, 3), "no partition 3"),
        ] {
            let error = read(0..9, &[(0, 0, 0), second]).unwrap_err().to_string();
            assert!(error.contains(complaint), "{damage}: {error}");
        }
        let error = read(0..3, &[(0, 0, 0), (0, 1, 3)]).unwrap_err().to_string();
        assert!(error.ends_with("after its last record"), "{error}");
    }
}
