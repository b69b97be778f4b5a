//! The task that keeps a consumer in its group.
//!
//! Each round joins, reads until something ends the assignment, waits for the delivery that is
//! out, and commits. An orderly rebalance therefore repeats no record.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::chunk::Chunk;
use super::fetcher::Fetcher;
use super::ledger::{Ledger, Tenure};
use super::session::{Assignment, Session, Setback, outdated};
use crate::cluster::Cluster;
use crate::error::joined;
use crate::metadata::by_topic;
use crate::retry::{Backoff, Trouble, after};
use crate::{Admin, Error, GroupConfig, ReadConfig, Result, TopicPartition};

/// How often a member heartbeats, and commits if it has moved on. Brokers allow no session that
/// is shorter than several of these, unless they are set up to.
const CHECK_IN_INTERVAL: Duration = Duration::from_secs(1);
/// Leaving only spares the group a session timeout, so it is not worth a long wait.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Member {
    cluster: Cluster,
    read: ReadConfig,
    session: Session,
    ledger: watch::Sender<Ledger>,
    outbox: mpsc::Sender<(Tenure, Chunk)>,
    next_check_in: Instant,
    trouble: Trouble,
}

impl Member {
    pub fn new(
        cluster: Cluster,
        read: ReadConfig,
        group: GroupConfig,
        ledger: watch::Sender<Ledger>,
        outbox: mpsc::Sender<(Tenure, Chunk)>,
    ) -> Self {
        let session = Session::new(cluster.clone(), group, read.rack.clone());
        let (next_check_in, trouble) = (Instant::now(), Trouble::default());
        Self { cluster, read, session, ledger, outbox, next_check_in, trouble }
    }

    pub async fn run(mut self, stop: CancellationToken) -> Result<()> {
        let outcome = self.take_part(&stop).await;
        if timeout(LEAVE_TIMEOUT, self.leave()).await.is_err() {
            tracing::warn!("could not leave the group, which will wait out the session timeout");
        }
        outcome
    }

    async fn take_part(&mut self, stop: &CancellationToken) -> Result<()> {
        while let Some(assignment) = stop.run_until_cancelled(self.join()).await {
            let reading = self.read(&assignment?, stop).await;
            self.ledger.send_modify(Ledger::close);
            let draining = self.drain().await;
            let committed = self.commit_in_time().await;
            reading.and(draining)?;
            match committed {
                Err(error) if stop.is_cancelled() => return Err(error),
                Err(error) => tracing::warn!("some records will be delivered again: {error}"),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    async fn join(&mut self) -> Result<Assignment> {
        let mut backoff = Backoff::default();
        loop {
            match self.session.join().await {
                Ok(assignment) => {
                    let group = &self.session.config().group_id;
                    tracing::info!("group {group} assigned {}", summary(&assignment.partitions));
                    self.schedule_check_in();
                    return Ok(assignment);
                }
                Err(error) => self.suffer(error)?,
            };
            sleep(backoff.next_pause()).await;
        }
    }

    /// Returns when the assignment is over.
    async fn read(&mut self, assignment: &Assignment, stop: &CancellationToken) -> Result<()> {
        let mut tenure = Tenure::default();
        self.ledger.send_modify(|ledger| tenure = ledger.open());
        let fetching = fetch_from_commits(
            self.cluster.clone(),
            self.read.clone(),
            self.session.config().group_id.clone(),
            assignment.partitions.clone(),
            tenure,
            self.outbox.clone(),
        );
        let fetching = AbortOnDropHandle::new(tokio::spawn(fetching));
        let cluster = self.cluster.clone();
        let end = async {
            tokio::select! {
                () = stop.cancelled() => Ok(()),
                () = outdated(&cluster, assignment.basis.as_ref()) => Ok(()),
                failure = fetching => Err(joined(failure)?),
            }
        };
        self.attend(end).await?.unwrap_or(Ok(()))
    }

    /// Waits for the delivery that is out, and stays in the group meanwhile.
    async fn drain(&mut self) -> Result<()> {
        let mut ledger = self.ledger.subscribe();
        let mut returned =
            pin!(async { drop(ledger.wait_for(|ledger| !ledger.is_delivering()).await) });
        while self.attend(&mut returned).await?.is_none() {}
        Ok(())
    }

    /// Checks in with the coordinator until `end` comes, or with `None` until it says to join again.
    ///
    /// A commit is never abandoned for `end`: it could then land after a later one, and undo it.
    async fn attend<T>(&mut self, end: impl Future<Output = T>) -> Result<Option<T>> {
        let mut end = pin!(end);
        loop {
            tokio::select! {
                biased;
                value = &mut end => return Ok(Some(value)),
                () = sleep_until(self.next_check_in), if self.session.is_current() => {}
            }
            let outcome = self.check_in().await;
            self.schedule_check_in();
            if let Err(error) = outcome
                && self.suffer(error)? != Setback::Passing
            {
                return Ok(None);
            }
        }
    }

    async fn check_in(&mut self) -> Result<()> {
        self.session.heartbeat().await?;
        self.commit().await
    }

    fn schedule_check_in(&mut self) {
        self.next_check_in =
            after(CHECK_IN_INTERVAL.min(self.session.config().session_timeout / 3));
    }

    async fn commit(&mut self) -> Result<()> {
        let offsets = self.ledger.borrow().uncommitted().clone();
        if !offsets.is_empty() {
            self.session.commit(&offsets).await?;
            self.ledger.send_modify(|ledger| ledger.committed(&offsets));
        }
        Ok(())
    }

    /// The last commit of an assignment, which is worth waiting out a failover for.
    async fn commit_in_time(&mut self) -> Result<()> {
        let deadline = self.cluster.config().deadline;
        let (end, mut backoff) = (after(deadline), Backoff::default());
        while let Err(error) = self.commit().await {
            if self.session.suffer(&error) != Setback::Passing {
                return Err(error);
            }
            if Instant::now() >= end {
                return Err(Error::DeadlineExceeded { deadline, last: Box::new(error) });
            }
            sleep(backoff.next_pause()).await;
        }
        Ok(())
    }

    async fn leave(&mut self) {
        let mut backoff = Backoff::default();
        while self
            .session
            .leave()
            .await
            .is_err_and(|error| self.session.suffer(&error) == Setback::Passing)
        {
            sleep(backoff.next_pause()).await;
        }
    }

    fn suffer(&mut self, error: Error) -> Result<Setback> {
        let setback = self.session.suffer(&error);
        match setback {
            Setback::Fatal => return Err(error),
            Setback::Passing => self.trouble.report(&error),
            _ => tracing::debug!("joining again: {error}"),
        }
        Ok(setback)
    }
}

/// Runs apart from the member, whose heartbeats must not wait for it.
async fn fetch_from_commits(
    cluster: Cluster,
    read: ReadConfig,
    group: String,
    partitions: Vec<TopicPartition>,
    tenure: Tenure,
    outbox: mpsc::Sender<(Tenure, Chunk)>,
) -> Error {
    let admin = Admin::over(cluster.clone());
    let mut backoff = Backoff::default();
    let commits = loop {
        match admin.committed_offsets(&group).await {
            Ok(commits) => break commits,
            Err(error) if error.is_retriable() => tracing::warn!("still trying: {}", error.cause()),
            Err(error) => return error,
        }
        sleep(backoff.next_pause()).await;
    };
    Fetcher::new(cluster, read, &partitions, &commits, tenure, outbox).run().await
}

fn summary(partitions: &[TopicPartition]) -> String {
    if partitions.is_empty() {
        return "no partitions".to_owned();
    }
    let topics = by_topic(partitions.iter().map(|partition| (partition, partition.partition)));
    let topics: Vec<_> =
        topics.iter().map(|(topic, indexes)| format!("{topic} {indexes:?}")).collect();
    topics.join(", ")
}
