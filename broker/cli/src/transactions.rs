//! `klamm transactions`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use klamm_client::{Admin, OpenTransaction, TopicPartition, Transaction};
use klamm_wire::LeaderEpoch;
use serde_json::{Value, json};

use crate::arguments::ClientArgs;
use crate::output::{Report, or_dash, span, table};

const TRANSACTIONS_TOPIC: &str = "__transaction_state";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the transactional ids, and how long their transactions have been open
    List {
        /// Only those with an open transaction
        #[arg(long)]
        open: bool,
    },
    /// Show a transactional id, or the open transactions of a partition
    Describe(Subject),
    /// Abort a transactional id's open transaction, or one that hangs in a partition
    Abort {
        #[command(flatten)]
        subject: Subject,
        /// With --topic: the first offset of the transaction, as `describe` shows it
        #[arg(long, value_name = "OFFSET", conflicts_with = "id", required_unless_present = "id")]
        start_offset: Option<i64>,
    },
}

#[derive(clap::Args)]
struct Subject {
    /// The producer's transactional.id
    #[arg(value_name = "ID", required_unless_present = "topic", conflicts_with = "topic")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,
    /// The topic of a partition, in place of an id
    #[arg(long, short, value_name = "NAME", requires = "partition")]
    topic: Option<String>,
    /// The partition of that topic
    #[arg(long, short, value_name = "INDEX", requires = "topic")]
    partition: Option<i32>,
}

impl Subject {
    fn partition(&self) -> Option<TopicPartition> {
        Some(TopicPartition::new(self.topic.as_ref()?, self.partition?))
    }

    async fn transaction(&self, admin: &Admin) -> Result<Transaction> {
        let id = self.id.as_deref().unwrap_or_default();
        let found = admin.describe_transaction(id).await?;
        found.with_context(|| format!("there is no transactional id {id:?}"))
    }
}

pub async fn run(args: Args) -> Result<()> {
    let admin = &Admin::new(args.client.config("klamm-transactions")?);
    let report = match args.action {
        Action::List { open } => {
            let mut all = admin.list_transactions().await?;
            if let Err(error) = coordinators(admin).await {
                tracing::warn!("the list may be incomplete: {error:#}");
            }
            all.retain(|transaction| !open || transaction.started_ms.is_some());
            Report { text: rows(&all), json: all.iter().map(to_json).collect() }
        }
        Action::Describe(subject) => match subject.partition() {
            Some(partition) => describe_open(&admin.open_transactions(&partition).await?),
            None => describe(&subject.transaction(admin).await?),
        },
        Action::Abort { subject, start_offset } => match subject.partition().zip(start_offset) {
            Some((partition, offset)) => abort_hanging(admin, &partition, offset).await?,
            None => abort(admin, &subject.transaction(admin).await?).await?,
        },
    };
    report.print(args.client.output)
}

async fn abort(admin: &Admin, transaction: &Transaction) -> Result<Report> {
    let Transaction { id, state, .. } = transaction;
    ensure!(state == "Ongoing", "{id:?} has no transaction to abort: its state is {state}");
    admin.fence_producer(transaction).await?;
    let text = format!("Fenced the producer of {id:?}. What it had not committed is aborted.\n");
    Ok(Report { text, json: json!({"transactional_id": id, "fenced": true}) })
}

/// The leader epoch of each coordinator. A listing leaves out the ids of one that has no leader.
async fn coordinators(admin: &Admin) -> Result<Vec<LeaderEpoch>> {
    let topic = admin.describe_topic(TRANSACTIONS_TOPIC).await?;
    let partitions = topic.map(|topic| topic.partitions).unwrap_or_default();
    if let Some(offline) = partitions.iter().find(|it| it.leader.is_none()) {
        bail!("the ids in {TRANSACTIONS_TOPIC}-{} are unknown: it has no leader", offline.index);
    }
    Ok(partitions.iter().map(|it| it.leader_epoch).collect())
}

async fn abort_hanging(admin: &Admin, partition: &TopicPartition, offset: i64) -> Result<Report> {
    let find = async || {
        let open = admin.open_transactions(partition).await?;
        let open = open.into_iter().find(|open| open.first_offset == offset);
        open.with_context(|| format!("no open transaction of {partition} starts at {offset}"))
    };
    let (open, asked) = (&find().await?, coordinators(admin).await?);
    let has_it =
        |it: &Transaction| it.producer_id == open.producer_id && it.partitions.contains(partition);
    if let Some(Transaction { id, .. }) = admin.list_transactions().await?.into_iter().find(has_it)
    {
        bail!(
            "the transaction does not hang: it belongs to {id:?}, and could commit without this \
             partition. Abort all of it, by that id"
        );
    }
    ensure!(coordinators(admin).await? == asked, "a coordinator has just moved: try again");
    // If it has ended meanwhile, the marker would hit its producer's next one.
    find().await?;
    admin.abort_in_partition(partition, open).await?;
    let text = format!("Aborted the transaction from offset {offset} of {partition}.\n");
    Ok(Report { text, json: open_to_json(open) })
}

fn describe(transaction: &Transaction) -> Report {
    let mut text = rows(std::slice::from_ref(transaction));
    if !transaction.partitions.is_empty() {
        let partitions =
            transaction.partitions.iter().map(|it| [it.topic.clone(), it.partition.to_string()]);
        text += &format!("\n{}", table(["TOPIC", "PARTITION"], partitions));
    }
    Report { text, json: to_json(transaction) }
}

fn describe_open(open: &[OpenTransaction]) -> Report {
    let row = |it: &OpenTransaction| {
        [it.first_offset.to_string(), it.producer_id.to_string(), it.producer_epoch.to_string()]
    };
    let text = table(["START-OFFSET", "PRODUCER", "EPOCH"], open.iter().map(row));
    Report { text, json: open.iter().map(open_to_json).collect() }
}

fn rows(transactions: &[Transaction]) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let open_for = |ms: i64| span(now.saturating_sub(Duration::from_millis(ms.unsigned_abs())));
    let row = |it: &Transaction| {
        [
            it.id.clone(),
            it.state.clone(),
            it.producer_id.to_string(),
            it.producer_epoch.to_string(),
            it.partitions.len().to_string(),
            or_dash(it.started_ms.map(open_for)),
            span(it.timeout),
        ]
    };
    let headings = ["ID", "STATE", "PRODUCER", "EPOCH", "PARTITIONS", "OPEN-FOR", "TIMEOUT"];
    table(headings, transactions.iter().map(row))
}

fn to_json(transaction: &Transaction) -> Value {
    let partition = |it: &TopicPartition| json!({"topic": it.topic, "partition": it.partition});
    json!({
        "transactional_id": transaction.id,
        "state": transaction.state,
        "producer_id": transaction.producer_id.0,
        "producer_epoch": transaction.producer_epoch,
        "timeout_ms": transaction.timeout.as_millis(),
        "start_time_ms": transaction.started_ms,
        "partitions": Value::from_iter(transaction.partitions.iter().map(partition)),
    })
}

fn open_to_json(open: &OpenTransaction) -> Value {
    json!({
        "start_offset": open.first_offset,
        "producer_id": open.producer_id.0,
        "producer_epoch": open.producer_epoch,
    })
}
