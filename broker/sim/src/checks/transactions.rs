//! What the transactional producers have written and been told, and what must follow from it.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::PartitionId;
use klamm_wire::batch::{self, MAX_DECOMPRESSED_SIZE, Marker};
use klamm_wire::messages::fetch::PartitionData;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Open, aborted or given up.
    NoCommitAsked,
    /// The answer to its commit was lost.
    InDoubt,
    Committed,
}

/// A record's value is the number of its transaction. Only one ever tries to delete a key.
#[derive(Clone, Debug)]
pub struct Write {
    pub partition: PartitionId,
    pub key: String,
    pub is_tombstone: bool,
}

/// The records that a `read_committed` consumer gets, as keys and transaction numbers.
pub type Contents = Vec<(String, Option<usize>)>;

struct Transaction {
    group: String,
    writes: Vec<Write>,
    outcome: Outcome,
}

/// By the transactions' numbers, which rise for each producer. No two producers share a key.
#[derive(Default)]
pub struct Accounts {
    transactions: Vec<Transaction>,
    /// Those of which a consumer has got a record.
    seen: BTreeSet<usize>,
}

impl Accounts {
    /// It stages its own number as the offset of `group`.
    pub fn begin(&mut self, group: &str, writes: Vec<Write>) -> usize {
        let outcome = Outcome::NoCommitAsked;
        self.transactions.push(Transaction { group: group.to_owned(), writes, outcome });
        self.transactions.len() - 1
    }

    pub fn note(&mut self, number: usize, outcome: Outcome) {
        self.transactions[number].outcome = outcome;
    }

    /// Filters a fetch as a client does. Returns its records, and the next offset.
    pub fn read(&mut self, offset: i64, data: &PartitionData) -> Result<(Contents, i64), String> {
        let mut aborted = data.aborted_transactions.iter().flatten().peekable();
        let (mut aborting, mut contents, mut next) = (BTreeSet::new(), Contents::new(), offset);
        for batch in batch::batches(data.records.as_deref().unwrap_or_default()).flatten() {
            let header = batch.header();
            if header.last_offset() >= data.last_stable_offset {
                return Err(format!("offset {} is not stable", header.last_offset()));
            }
            while let Some(begun) = aborted.next_if(|it| it.first_offset <= header.last_offset()) {
                aborting.insert(begun.producer_id);
            }
            if Marker::of(&batch).is_some_and(|marker| !marker.is_commit) {
                aborting.remove(&header.producer_id);
            }
            next = header.next_offset();
            if header.is_control
                || (header.is_transactional && aborting.contains(&header.producer_id))
            {
                continue;
            }
            let records = batch.records(MAX_DECOMPRESSED_SIZE).map_err(|it| it.to_string())?;
            for record in records.iter().flatten().filter(|record| record.offset >= offset) {
                let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
                let number = record.value.and_then(|value| text(value).parse().ok());
                let key = record.key.map(text).unwrap_or_default();
                self.see(&key, number)?;
                contents.push((key, number));
            }
        }
        Ok((contents, next))
    }

    fn see(&mut self, key: &str, number: Option<usize>) -> Result<(), String> {
        let deletes =
            |it: &Transaction| it.writes.iter().any(|it| it.is_tombstone && it.key == key);
        let number = number.or_else(|| self.transactions.iter().position(deletes));
        match number.and_then(|number| Some((number, self.transactions.get(number)?.outcome))) {
            Some((number, Outcome::InDoubt | Outcome::Committed)) => _ = self.seen.insert(number),
            found => return Err(format!("an aborted read: key {key} of transaction {found:?}")),
        }
        Ok(())
    }

    /// Takes the whole journal, in which each transaction has one record, as the last word.
    pub fn settle(&mut self, journal: &Contents) -> Result<(), String> {
        let mut committed = BTreeSet::new();
        for number in journal.iter().filter_map(|(_, number)| *number) {
            if !committed.insert(number) {
                return Err(format!("transaction {number} is in the journal twice"));
            }
        }
        for (number, Transaction { outcome, .. }) in self.transactions.iter_mut().enumerate() {
            if !committed.contains(&number)
                && (*outcome == Outcome::Committed || self.seen.contains(&number))
            {
                return Err(format!("transaction {number} is lost or torn: the journal lacks it"));
            }
            *outcome = if committed.contains(&number) {
                Outcome::Committed
            } else {
                Outcome::NoCommitAsked
            };
        }
        Ok(())
    }

    /// Once settled: whether a replica has the last committed value of each key, and no other key.
    pub fn check_table(&self, partition: PartitionId, contents: &Contents) -> Result<(), String> {
        let mut expected = BTreeMap::new();
        for (number, transaction) in self.committed() {
            let writes = transaction.writes.iter().filter(|it| it.partition == partition);
            expected.extend(writes.map(|it| (&it.key, (!it.is_tombstone).then_some(number))));
        }
        let found = BTreeMap::from_iter(contents.iter().map(|(key, number)| (key, *number)));
        let value = |table: &BTreeMap<_, Option<usize>>, key| table.get(key).copied().flatten();
        match found
            .keys()
            .chain(expected.keys())
            .find(|key| value(&found, *key) != value(&expected, *key))
        {
            None => Ok(()),
            Some(key) => Err(format!(
                "key {key} has {:?} in place of {:?}",
                value(&found, key),
                value(&expected, key)
            )),
        }
    }

    /// Once settled: the offset that each group must have.
    pub fn offsets(&self) -> BTreeMap<String, i64> {
        let offset = |number: usize| i64::try_from(number).expect("there are few");
        self.committed().map(|(number, it)| (it.group.clone(), offset(number))).collect()
    }

    fn committed(&self) -> impl Iterator<Item = (usize, &Transaction)> {
        self.transactions.iter().enumerate().filter(|(_, it)| it.outcome == Outcome::Committed)
    }
}
