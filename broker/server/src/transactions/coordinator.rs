//! The transactions of one partition, kept in step with its log.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use klamm_coordinator::record::RecordError;
use klamm_coordinator::transactions::{
    Context, Decision, Refusal, Settings, Stored, Transactions, encode_batches, replay_batches,
};
use klamm_metadata::Image;
use klamm_wire::{ErrorCode, ProducerId, Serial};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};
use tracing::info;

use super::WAIT;
use super::delivery::deliver;
use crate::api::fresh_producer_id;
use crate::broker::Broker;
use crate::internal::{InternalTopic, Seat, Tenant, until};
use crate::replicas::Appended;

pub(super) struct Loaded {
    shard: Transactions,
    /// The last write, which replies wait for. It also names the leader epoch.
    last: Appended,
    /// Each with the write that must commit before its markers leave. One for an id at most.
    undelivered: Vec<(Decision, Appended)>,
    completions: watch::Sender<()>,
}

impl Tenant for Loaded {
    const TOPIC: InternalTopic = InternalTopic::Transactions;

    type Stored = Stored;

    fn replay(batches: &[u8], stored: &mut Stored) -> Result<Option<i64>, RecordError> {
        replay_batches(batches, stored)
    }

    async fn serve(
        broker: &Broker,
        seat: &Seat<Self>,
        stored: Stored,
        log: Appended,
    ) -> Result<Infallible, ErrorCode> {
        let config = &broker.config.transactions;
        let (max_timeout, id_expiration) = (config.max_timeout, config.id_expiration);
        let settings = Settings { max_timeout, id_expiration, ..Settings::default() };
        let (_, max_batch_bytes) = seat.outlook(broker, log.leader_epoch)?;
        let shard = Transactions::new(settings, stored, &context(broker, max_batch_bytes, None));
        seat.load(Self {
            shard,
            last: log,
            undelivered: Vec::new(),
            completions: watch::Sender::default(),
        });

        let mut deliveries = FuturesUnordered::new();
        loop {
            seat.step(broker, None, |loaded, context, _| loaded.shard.handle_timers(context))?;
            let (deadline, decisions) = seat.with_tenant(broker, |loaded| {
                Ok((loaded.shard.next_deadline(), std::mem::take(&mut loaded.undelivered)))
            })?;
            deliveries
                .extend(decisions.into_iter().map(|(it, write)| seat.finish(broker, it, write)));
            let timer = async {
                match deadline {
                    Some(at) => sleep_until(broker.env.instant(at)).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                Some(finished) = deliveries.next() => finished?,
                () = seat.changed.notified() => {}
                () = timer => {}
            }
        }
    }
}

fn context(broker: &Broker, max_batch_bytes: usize, fresh_id: Option<ProducerId>) -> Context {
    Context { now: broker.env.now(), unix_ms: broker.env.unix_ms(), max_batch_bytes, fresh_id }
}

impl Seat<Loaded> {
    /// Puts a request to the shard until it has an answer, and returns that once it has committed.
    /// It waits for the id's last transaction to end for as long as `patience`.
    pub(super) async fn decide<T>(
        &self,
        broker: &Broker,
        patience: Duration,
        decide: impl Fn(&mut Transactions, &Context, &Image) -> Result<T, Refusal>,
    ) -> Result<T, ErrorCode> {
        let (deadline, mut fresh_id) = (Instant::now() + patience, None);
        loop {
            // Retries would pile up records that cannot commit.
            if self.partition.lacks_replicas() {
                return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
            }
            let ((outcome, mut completions), last) =
                self.step(broker, fresh_id, |loaded, context, image| {
                    (decide(&mut loaded.shard, context, image), loaded.completions.subscribe())
                })?;
            let reply = match outcome {
                Ok(reply) => Ok(reply),
                Err(Refusal::Error(code)) => Err(code),
                Err(Refusal::NeedsProducerId) => {
                    fresh_id = Some(fresh_producer_id(broker).await?);
                    continue;
                }
                // Waiting here spares the producer its pause before a retry.
                Err(Refusal::Ending) => match timeout_at(deadline, completions.changed()).await {
                    Ok(_) if Instant::now() < deadline => continue,
                    _ => return Err(ErrorCode::CONCURRENT_TRANSACTIONS),
                },
            };
            return self.hold(reply, Some(last)).release(Instant::now() + WAIT).await;
        }
    }

    /// It waits for no commit: people need this most while replication is stuck.
    pub(super) fn inspect<T>(
        &self,
        broker: &Broker,
        look: impl FnOnce(&Transactions) -> T,
    ) -> Result<T, ErrorCode> {
        self.step(broker, None, |loaded, _, _| look(&loaded.shard)).map(|(seen, _)| seen)
    }

    async fn finish(
        &self,
        broker: &Broker,
        decision: Decision,
        write: Appended,
    ) -> Result<(), ErrorCode> {
        let Appended { leader_epoch, end_offset, .. } = write;
        until(&self.partition, |it| it.leads_in(leader_epoch) && it.high_watermark >= end_offset)
            .await;
        deliver(broker, &decision, leader_epoch).await;
        let completion = self.step(broker, None, |loaded, context, _| {
            loaded.shard.complete(&decision, context);
            loaded.completions.send_replace(());
        });
        completion.map(drop)
    }

    /// Runs `change` and carries out what the shard asks for. Also returns the last write.
    fn step<T>(
        &self,
        broker: &Broker,
        fresh_id: Option<ProducerId>,
        change: impl FnOnce(&mut Loaded, &Context, &Image) -> T,
    ) -> Result<(T, Appended), ErrorCode> {
        self.with_tenant(broker, |loaded| {
            let (image, max_batch_bytes) = self.outlook(broker, loaded.last.leader_epoch)?;
            let context = context(broker, max_batch_bytes, fresh_id);
            let deadline = |shard: &Transactions| shard.next_deadline().unwrap_or(Duration::MAX);
            let old_deadline = deadline(&loaded.shard);
            let result = change(loaded, &context, &image);

            let output = loaded.shard.take_output();
            let batches = encode_batches(&output.records, context.unix_ms, max_batch_bytes)?;
            self.append(&mut loaded.last, batches, Serial::NONE)?;
            for id in output.timed_out {
                info!("aborting the transaction of {id:?}, which has outlasted its timeout");
            }
            if !output.decisions.is_empty() || deadline(&loaded.shard) < old_deadline {
                self.changed.notify_one();
            }
            loaded.undelivered.extend(output.decisions.into_iter().map(|it| (it, loaded.last)));
            Ok((result, loaded.last))
        })
    }
}
