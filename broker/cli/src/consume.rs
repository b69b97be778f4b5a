//! `klamm consume`.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;
use klamm_client::{
    Admin, Consumer, Delivery, GroupConfig, OffsetReset, ReadConfig, TopicPartition,
};
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::time::timeout;

use crate::arguments::{ClientArgs, duration};
use crate::output::is_still_read;
use crate::process::StopSignals;
use crate::record_format::Columns;
use crate::topics;

/// A pipe takes a write of up to this size whole or not at all. So when a stop finds the output
/// blocked, the reader is left with no half line, and with no record that was not committed.
const WRITE_BYTES: usize = 4096;

/// How long a write that has begun may go on after a signal.
const WRITE_GRACE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The topics to read, separated by commas; may be repeated
    #[arg(
        long,
        short,
        required = true,
        value_name = "NAME",
        value_delimiter = ',',
        env = "KAFKA_TOPICS"
    )]
    topic: Vec<String>,
    /// Share the partitions with this group, and resume from its offsets
    #[arg(long, short, value_name = "ID", env = "KAFKA_GROUP_ID")]
    group: Option<String>,
    /// The group's protocol; only classic is spoken
    #[arg(long, value_name = "NAME", env = "KAFKA_GROUP_PROTOCOL")]
    group_protocol: Option<String>,
    /// Read only this partition, with no group
    #[arg(long, value_name = "INDEX", value_parser = value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// Where there is no committed offset, start at the oldest record and not at the end
    #[arg(long)]
    from_beginning: bool,
    /// Stop after this many records
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u64).range(1..))]
    max_messages: Option<u64>,
    /// Stop when no record has come for this long; fails if --max-messages was not reached
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Be a static member, which keeps its partitions over a restart
    #[arg(long, value_name = "ID", env = "KAFKA_GROUP_INSTANCE_ID")]
    instance_id: Option<String>,
    /// How long the group waits for this member once it falls silent
    #[arg(
        long,
        value_name = "MILLISECONDS",
        env = "KAFKA_SESSION_TIMEOUT_MS",
        default_value_t = 45_000,
        value_parser = value_parser!(u64).range(1..=i32::MAX as u64)
    )]
    session_timeout_ms: u64,
    /// Read from a replica in this rack where the brokers allow it
    #[arg(long, env = "KAFKA_CLIENT_RACK")]
    rack: Option<String>,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let mut signals = StopSignals::listen()?;
    let Some(consumer) = signals.interrupt(open(&args)).await else { return Ok(()) };
    let mut consumer = consumer?;

    let mut printer =
        Printer { args: &args, signals: &mut signals, stdout: tokio::io::stdout(), printed: 0 };
    let printing = printer.print_all(&mut consumer).await;
    let closing = signals.interrupt(consumer.close()).await;
    printing?;
    closing
        .context("interrupted before the last offsets were committed")?
        .context("cannot close the consumer, so some records may be delivered again")
}

async fn open(args: &Args) -> Result<Consumer> {
    // A variable that is set to nothing counts as unset, as a manifest cannot always leave it out.
    let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
    let names = args.topic.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
    let names: Vec<_> = BTreeSet::from_iter(names).into_iter().map(str::to_owned).collect();
    ensure!(!names.is_empty(), "name a topic with --topic or KAFKA_TOPICS");
    if let Some(protocol) = given(&args.group_protocol) {
        ensure!(
            protocol.eq_ignore_ascii_case("classic"),
            "klamm consume speaks only the classic group protocol, not {protocol:?}: \
             check --group-protocol or KAFKA_GROUP_PROTOCOL"
        );
    }

    let client = args.client.config("klamm-consume")?;
    let reset = if args.from_beginning { OffsetReset::Earliest } else { OffsetReset::Latest };
    let read = ReadConfig { reset, rack: given(&args.rack) };
    let instance_id = given(&args.instance_id);

    if let Some(group) = given(&args.group) {
        ensure!(
            args.partition.is_none(),
            "a group chooses the partitions: leave out --partition or --group"
        );
        let session_timeout = Duration::from_millis(args.session_timeout_ms);
        let group = GroupConfig { instance_id, session_timeout, ..GroupConfig::new(group, names) };
        return Ok(Consumer::join(client, read, group).await?);
    }
    ensure!(
        instance_id.is_none(),
        "an instance id needs a group: pass --group or set KAFKA_GROUP_ID"
    );
    let admin = Admin::new(client.clone());
    let mut partitions = Vec::new();
    for name in &names {
        let topic = topics::find(&admin, name).await?;
        match args.partition {
            Some(index) => partitions.push(TopicPartition::new(name, index)),
            None => partitions.extend(topic.topic_partitions()),
        }
    }
    Ok(Consumer::assign(client, read, &partitions).await?)
}

#[derive(PartialEq)]
enum Next {
    Continue,
    Stop,
}

struct Printer<'a> {
    args: &'a Args,
    signals: &'a mut StopSignals,
    stdout: Stdout,
    printed: u64,
}

impl Printer<'_> {
    async fn print_all(&mut self, consumer: &mut Consumer) -> Result<()> {
        let (idle_limit, wanted) =
            (self.args.timeout.unwrap_or(Duration::MAX), self.args.max_messages);
        while wanted.is_none_or(|wanted| self.printed < wanted) {
            let Some(waited) =
                self.signals.interrupt(timeout(idle_limit, consumer.receive())).await
            else {
                break;
            };
            let delivery = match (waited, wanted) {
                (Ok(delivery), _) => delivery?,
                (Err(_), None) => break,
                (Err(_), Some(wanted)) => {
                    bail!(
                        "read {} of {wanted} records, and no more came for {idle_limit:?}",
                        self.printed
                    )
                }
            };
            if self.print(delivery).await? == Next::Stop {
                break;
            }
        }
        Ok(())
    }

    /// Marks records only once they are written, so that nothing else is committed.
    async fn print(&mut self, mut delivery: Delivery<'_>) -> Result<Next> {
        let allowed = self.args.max_messages.map_or(u64::MAX, |wanted| wanted - self.printed);
        let count = delivery.records().len().min(usize::try_from(allowed).unwrap_or(usize::MAX));
        let mut done = 0;
        while done < count {
            let (mut text, mut lines) = (Vec::new(), 0);
            for record in &delivery.records()[done..count] {
                let whole_lines = text.len();
                self.args.columns.write(
                    self.args.client.output,
                    delivery.partition(),
                    record,
                    &mut text,
                );
                if lines > 0 && text.len() > WRITE_BYTES {
                    text.truncate(whole_lines);
                    break;
                }
                lines += 1;
            }
            let (is_written, next) = self.write(&text).await?;
            if is_written {
                delivery.mark_processed(lines);
                done += lines;
                self.printed += lines as u64;
            }
            if !is_written || next == Next::Stop {
                return Ok(Next::Stop);
            }
        }
        Ok(Next::Continue)
    }

    /// Returns whether all of `text` was written, and whether a signal came meanwhile.
    async fn write(&mut self, text: &[u8]) -> Result<(bool, Next)> {
        let mut writing = pin!(async {
            self.stdout.write_all(text).await?;
            self.stdout.flush().await
        });
        match self.signals.interrupt(&mut writing).await {
            Some(written) => Ok((is_still_read(written)?, Next::Continue)),
            None => Ok((
                timeout(WRITE_GRACE, writing).await.map_or(Ok(false), is_still_read)?,
                Next::Stop,
            )),
        }
    }
}
