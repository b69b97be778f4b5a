//! Reads numbered records as a consumer group, and checks them.

use std::{
    io, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use klamm_e2e::{
    ledger::Ledger,
    report::{Consumed, Settled},
};
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{CommitMode, Consumer},
    error::{KafkaError, RDKafkaErrorCode},
};

use crate::{
    Records,
    client::{Bootstrap, PATIENCE, REQUEST_TIMEOUT, partition_count, patiently},
    member::{Member, Standing, member},
    print,
};

#[derive(Args)]
pub struct Options {
    /// The records to expect, starting from the group's committed offsets.
    #[command(flatten)]
    records: Records,
    #[arg(long)]
    group: String,
    /// Take an earlier end from a line on standard input, whenever that comes.
    #[arg(long)]
    end_from_stdin: bool,
    /// Use static members, print a line once they have settled, and fail on any later rebalance.
    #[arg(long)]
    static_members: bool,
}

/// More than one, so that the coordinator has to share out the partitions.
const MEMBERS: usize = 2;

const TURN: Duration = Duration::from_millis(500);

pub struct Group<'a> {
    options: &'a Options,
    members: Vec<Member>,
    partitions: i32,
    ledger: Ledger,
    /// How static members stood once they had settled.
    settled: Option<Vec<Standing>>,
}

impl<'a> Group<'a> {
    pub fn join(bootstrap: &Bootstrap, options: &'a Options) -> Result<Self> {
        let topic = options.records.topic.as_str();
        let start = |number| {
            let instance = options.static_members.then(|| format!("member-{number}"));
            member(bootstrap, &options.group, instance.as_deref())
        };
        let members: Vec<Member> = (0..MEMBERS).map(start).collect::<Result<_>>()?;
        let partitions = partition_count(members[0].client(), topic)?;
        for member in &members {
            member.subscribe(&[topic])?;
        }
        let ledger = Ledger::new(options.records.numbers(), u64::try_from(partitions)?);
        let mut group = Self { options, members, partitions, ledger, settled: None };
        if options.static_members {
            print(&group.settle()?)?;
        }
        Ok(group)
    }

    fn standings(&self) -> Vec<Standing> {
        self.members.iter().map(|member| member.context().standing()).collect()
    }

    /// Waits until every member has its share, in one generation.
    fn settle(&mut self) -> Result<Settled> {
        let start = Instant::now();
        loop {
            self.poll()?;
            let standings = self.standings();
            let shares = self.members.iter().map(|member| Ok(member.assignment()?.count()));
            let shares: Vec<usize> = shares.collect::<Result<_>>()?;
            if let Some(generation) = standings[0].generation
                && standings.iter().all(|standing| standing.generation == Some(generation))
                && !shares.contains(&0)
                && i32::try_from(shares.iter().sum::<usize>())? == self.partitions
            {
                self.settled = Some(standings);
                return Ok(Settled { generation });
            }
            ensure!(
                start.elapsed() < PATIENCE,
                "the group never settled: {shares:?} {standings:?}"
            );
        }
    }

    /// Gives each member a turn, and tells whether any record came.
    fn poll(&mut self) -> Result<bool> {
        let mut any = false;
        for member in &self.members {
            any |= drain(member, &mut self.ledger)?;
        }
        if let Some(settled) = &self.settled {
            let now = self.standings();
            ensure!(now == *settled, "the group rebalanced, from {settled:?} to {now:?}");
        }
        Ok(any)
    }

    pub fn read(mut self) -> Result<Consumed> {
        let mut last_record = Instant::now();
        let read_line = || thread::spawn(|| io::stdin().lines().next());
        let mut input = self.options.end_from_stdin.then(read_line);
        while !self.ledger.is_complete() {
            let read = self.ledger.read();
            ensure!(last_record.elapsed() < PATIENCE, "records stopped coming at {read:?}");
            if self.poll()? {
                last_record = Instant::now();
            }
            if let Some(input) = input.take_if(|input| input.is_finished()) {
                let line = input.join().ok().flatten().context("no end was given")??;
                self.ledger.end_at(line.parse()?)?;
            }
        }

        // All commit before any leaves, since leaving starts a rebalance. The coordinator takes
        // a commit only in its own generation, so this also finds a rebalance that went unnoticed.
        for member in &self.members {
            patiently(|| match member.commit_consumer_state(CommitMode::Sync) {
                Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::NoOffset)) => Ok(()),
                result => Ok(result?),
            })?;
        }
        let (member, topic) = (&self.members[0], &self.options.records.topic);
        let end_offset = |partition| {
            patiently(|| Ok(member.fetch_watermarks(topic, partition, REQUEST_TIMEOUT)?.1))
        };
        let end_offsets = (0..self.partitions).map(end_offset).collect::<Result<_>>()?;
        Ok(Consumed { records_by_partition: self.ledger.read().to_vec(), end_offsets })
    }
}

/// Takes the records that a member has ready, and tells whether there were any.
fn drain(member: &Member, ledger: &mut Ledger) -> Result<bool> {
    let (start, mut any) = (Instant::now(), false);
    while let Some(result) = member.poll(Duration::from_millis(50)) {
        match result {
            Ok(record) => {
                let value = record.payload().unwrap_or_default();
                ledger.note(record.partition(), record.offset(), value)?;
                any = true;
                // Under a steady writer, the other member would never get its turn.
                if start.elapsed() > TURN {
                    break;
                }
            }
            // librdkafka recovers by itself, and the ledger judges the outcome.
            Err(error) => {
                eprintln!("{error}");
                break;
            }
        }
    }
    Ok(any)
}

pub fn committed(bootstrap: &Bootstrap, group: &str, topic: &str) -> Result<Vec<Option<i64>>> {
    let member = member(bootstrap, group, None)?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(topic, 0, partition_count(member.client(), topic)? - 1);
    patiently(|| {
        let found = member.committed_offsets(partitions.clone(), REQUEST_TIMEOUT)?;
        let mut offsets = Vec::new();
        for element in found.elements() {
            element.error()?;
            offsets.push(match element.offset() {
                Offset::Offset(offset) => Some(offset),
                _ => None,
            });
        }
        Ok(offsets)
    })
}
