//! Spares the passes of a cluster's many resources the wait for brokers that do not answer.
//!
//! Each would hold one of the few places for seconds, and so stall the other clusters' resources.

use std::{collections::BTreeMap, time::Duration};

use klamm_client::{Admin, Error};
use klamm_crds::KafkaCluster;
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{context::Context, report::Problem, runner::RETRY};

/// A shorter outage changes no status.
const GRACE: Duration = Duration::from_secs(10);
/// Nobody has asked for a cluster that has not been probed by then.
const FORGET_AFTER: Duration = Duration::from_secs(600);

/// `None` if there is nothing to say yet, and the caller should try again soon.
pub type Reply<T> = Option<Result<T, Problem>>;

/// The clusters in which no broker answers, by UID.
#[derive(Default)]
pub struct Outages(Mutex<BTreeMap<String, Outage>>);

struct Outage {
    since: Instant,
    probed: Instant,
    /// The first failure. Later ones name other addresses, which would rewrite every status.
    problem: Problem,
}

impl Outage {
    fn reply<T>(&self) -> Reply<T> {
        (self.since.elapsed() >= GRACE).then(|| Err(self.problem.clone()))
    }
}

impl Outages {
    /// Makes a call, which must be safe to repeat, unless the cluster is known not to answer.
    pub async fn call<T, F: Future<Output = Result<T, Error>>>(
        &self,
        context: &Context,
        cluster: &KafkaCluster,
        call: impl Fn(Admin) -> F,
    ) -> Reply<(T, Admin)> {
        let admin = match context.admin(cluster).await {
            Ok(admin) => admin,
            Err(problem) => return Some(Err(problem)),
        };
        let (uid, probe) = (cluster.uid().unwrap_or_default(), || admin.describe_cluster());
        let reply = self.guard(&uid, probe, || call(admin.clone())).await;
        reply.map(|outcome| outcome.map(|value| (value, admin)))
    }

    /// A call may fail for the want of one broker, so only `probe`, which any can answer, decides.
    async fn guard<T, U, F, P>(
        &self,
        uid: &str,
        probe: impl Fn() -> P,
        call: impl Fn() -> F,
    ) -> Reply<T>
    where
        F: Future<Output = Result<T, Error>>,
        P: Future<Output = Result<U, Error>>,
    {
        let is_out = match self.0.lock().get_mut(uid) {
            Some(outage) if outage.probed.elapsed() < RETRY => return outage.reply(),
            Some(outage) => {
                outage.probed = Instant::now();
                true
            }
            None => false,
        };
        if !is_out {
            match call().await {
                Err(error) if error.is_unreachable() => {}
                outcome => return Some(outcome.map_err(|error| Problem::from_kafka(&error))),
            }
        }
        if let Some(error) = probe().await.err().filter(Error::is_unreachable) {
            let (mut outages, now) = (self.0.lock(), Instant::now());
            outages.retain(|_, outage| now - outage.probed < FORGET_AFTER);
            let outage = Outage { since: now, probed: now, problem: Problem::from_kafka(&error) };
            return outages.entry(uid.to_owned()).or_insert(outage).reply();
        }
        self.0.lock().remove(uid);
        Some(call().await.map_err(|error| Problem::from_kafka(&error)))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::{FutureExt, future};
    use klamm_client::Address;
    use klamm_wire::ApiKey;
    use tokio::time::{advance, sleep};

    use super::*;

    async fn answer() -> Result<(), Error> {
        Ok(())
    }

    async fn silence() -> Result<(), Error> {
        sleep(Duration::from_secs(3)).await;
        let address = Address::parse_list("broker:9092").unwrap().remove(0);
        Err(Error::NoAnswer { address, api: ApiKey::METADATA })
    }

    fn reason(reply: Reply<()>) -> Option<&'static str> {
        reply.map(|outcome| outcome.map_or_else(|problem| problem.reason, |()| "Answered"))
    }

    #[tokio::test(start_paused = true)]
    async fn a_cluster_that_does_not_answer_keeps_one_pass_waiting_and_no_more() {
        let outages = Outages::default();
        let dead = || outages.guard("dead", silence, silence);
        assert_eq!(dead().await, None, "a short outage is no news");
        assert_eq!(dead().now_or_never(), Some(None));

        advance(GRACE).await;
        let mut passes: Vec<_> = (0..100).map(|_| Box::pin(dead())).collect();
        passes.retain_mut(|pass| pass.now_or_never().is_none());
        let replies = future::join_all(passes).await;
        assert_eq!(Vec::from_iter(replies.into_iter().map(reason)), [Some("ClusterUnreachable")]);
        assert_eq!(reason(outages.guard("other", answer, answer).await), Some("Answered"));

        advance(RETRY).await;
        for _ in 0..2 {
            assert_eq!(reason(outages.guard("dead", answer, answer).await), Some("Answered"));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn one_silent_broker_is_no_outage() {
        let (outages, has_restarted) = (Outages::default(), Cell::new(false));
        let restarting =
            async || if has_restarted.replace(true) { Ok(()) } else { silence().await };
        assert_eq!(reason(outages.guard("c", answer, restarting).await), Some("Answered"));
        assert_eq!(reason(outages.guard("c", answer, silence).await), Some("ClusterUnreachable"));
        assert_eq!(reason(outages.guard("c", answer, answer).await), Some("Answered"));
    }
}
