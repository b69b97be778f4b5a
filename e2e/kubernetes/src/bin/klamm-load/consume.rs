//! Reads numbered records as a consumer group, and checks them.

use std::{
    io, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use klamm_e2e::{ledger::Ledger, report::Consumed};
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode},
};

use crate::{
    Records,
    client::{Bootstrap, PATIENCE, REQUEST_TIMEOUT, Verbose, partition_count, patiently},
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
}

/// More than one, so that the coordinator has to share out the partitions.
const MEMBERS: usize = 2;

const TURN: Duration = Duration::from_millis(500);

type Member = BaseConsumer<Verbose>;

impl ConsumerContext for Verbose {}

fn member(bootstrap: &Bootstrap, group: &str) -> Result<Member> {
    let mut config = bootstrap.config();
    config.set("group.id", group).set("auto.offset.reset", "earliest").set("check.crcs", "true");
    Ok(config.create_with_context(Verbose)?)
}

pub fn run(bootstrap: &Bootstrap, options: &Options) -> Result<Consumed> {
    let topic = options.records.topic.as_str();
    let members: Vec<Member> =
        (0..MEMBERS).map(|_| member(bootstrap, &options.group)).collect::<Result<_>>()?;
    let partitions = partition_count(members[0].client(), topic)?;
    for member in &members {
        member.subscribe(&[topic])?;
    }

    let mut ledger = Ledger::new(options.records.numbers(), u64::try_from(partitions)?);
    let mut last_record = Instant::now();
    let mut input = options.end_from_stdin.then(|| thread::spawn(|| io::stdin().lines().next()));
    while !ledger.is_complete() {
        ensure!(last_record.elapsed() < PATIENCE, "records stopped coming at {:?}", ledger.read());
        for member in &members {
            if drain(member, &mut ledger)? {
                last_record = Instant::now();
            }
        }
        if let Some(input) = input.take_if(|input| input.is_finished()) {
            ledger.end_at(input.join().ok().flatten().context("no end was given")??.parse()?)?;
        }
    }

    // All commit before any leaves, since leaving starts a rebalance.
    for member in &members {
        patiently(|| match member.commit_consumer_state(CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::NoOffset)) => Ok(()),
            result => Ok(result?),
        })?;
    }
    let end_offset = |partition| {
        patiently(|| Ok(members[0].fetch_watermarks(topic, partition, REQUEST_TIMEOUT)?.1))
    };
    let end_offsets = (0..partitions).map(end_offset).collect::<Result<_>>()?;
    Ok(Consumed { records_by_partition: ledger.read().to_vec(), end_offsets })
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
    let member = member(bootstrap, group)?;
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
