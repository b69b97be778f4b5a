//! Writes a workload's journal to its topic, and prints it from there.

use std::{
    env,
    sync::OnceLock,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, Result, bail};
use klamm_e2e::journal::{Entry, Event};
use rdkafka::{
    ClientContext, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer},
};

use crate::{
    client::{Bootstrap, PATIENCE, until_stdin_ends},
    print,
};

#[derive(Default)]
struct FirstFailure(OnceLock<String>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            _ = self.0.set(error.to_string());
        }
    }
}

pub struct Journal {
    producer: ThreadedProducer<FirstFailure>,
    topic: String,
    pod: String,
}

impl Journal {
    pub fn open(bootstrap: &Bootstrap, topic: &str) -> Result<Self> {
        let mut config = bootstrap.config();
        config.set("enable.idempotence", "true");
        Ok(Self {
            producer: config.create_with_context(FirstFailure::default())?,
            topic: topic.to_owned(),
            pod: env::var("HOSTNAME").context("HOSTNAME")?,
        })
    }

    /// For librdkafka's callbacks, which cannot fail. The next `flush` tells if this did.
    pub fn note(&self, event: Event) {
        if let Err(error) = self.send(event) {
            _ = self.producer.context().0.set(error.to_string());
        }
    }

    fn send(&self, event: Event) -> Result<()> {
        if !matches!(event, Event::Read(_)) {
            eprintln!("{event:?}");
        }
        let millis = UNIX_EPOCH.elapsed()?.as_millis().try_into()?;
        let entry = serde_json::to_string(&Entry { pod: self.pod.clone(), millis, event })?;
        let record = BaseRecord::<(), _>::to(&self.topic).partition(0).payload(&entry);
        Ok(self.producer.send(record).map_err(|(error, _)| error)?)
    }

    /// Waits until the brokers have every entry.
    pub fn flush(&self) -> Result<()> {
        self.producer.flush(PATIENCE)?;
        if let Some(error) = self.producer.context().0.get() {
            bail!("an entry of the journal was lost: {error}");
        }
        Ok(())
    }
}

/// Prints every entry, old and new, until standard input ends.
pub fn follow(bootstrap: &Bootstrap, topic: &str) -> Result<()> {
    // librdkafka wants a group's id even from a consumer that neither joins nor commits.
    let reader: BaseConsumer =
        bootstrap.config().set("group.id", topic).set("enable.auto.commit", "false").create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Beginning)?;
    reader.assign(&partitions)?;
    let input = until_stdin_ends();
    while !input.is_finished() {
        match reader.poll(Duration::from_millis(500)) {
            Some(Ok(record)) => {
                print(&serde_json::from_slice::<Entry>(record.payload().unwrap_or_default())?)?;
            }
            Some(Err(error)) => eprintln!("{error}"),
            None => {}
        }
    }
    Ok(())
}
