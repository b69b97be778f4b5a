//! Starts a broker's parts, and stops them in order.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::BrokerEpoch;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::api::FetchSessionRoom;
use crate::broker::Broker;
use crate::config::Config;
use crate::controller::{ActiveController, ControllerClient};
use crate::data_dir::{DataDir, Identity};
use crate::env::{Env, Lane};
use crate::error::Error;
use crate::lifecycle::{self, Lifecycle};
use crate::network::{Complaints, Dialers, Door, Memory, Slots};
use crate::quorum::Quorum;
use crate::replicas::Replicas;
use crate::security::Passwords;
use crate::{groups, http, lag, network, transactions};

const HANDOVER_TIMEOUT: Duration = Duration::from_secs(5);
const RESIGN_TIMEOUT: Duration = Duration::from_secs(1);
/// Lets the answers that name the new leaders reach their clients.
const FAREWELL: Duration = Duration::from_millis(100);
/// For each listener that nodes have to themselves, so that clients cannot crowd them out.
const MAX_NODE_CONNECTIONS: usize = 32_768;
const MAX_NODE_CONNECTIONS_PER_ADDRESS: usize = 4096;
const COMPLAINTS_PER_PERIOD: usize = 100;

/// Runs one broker on the real operating system until `stop`, and then shuts it down.
pub async fn run(config: Config, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let mut stop = std::pin::pin!(stop);
    loop {
        match run_once(config.clone(), &mut stop).await {
            Err(Error::Superseded) => info!("starting again, to join the recovered quorum"),
            outcome => return outcome,
        }
    }
}

async fn run_once(config: Config, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let mut server = Server::start(config, Env::system().map_err(Error::Threads)?).await?;
    let outcome = tokio::select! {
        biased;
        error = server.failed() => Err(error),
        () = stop => Ok(()),
    };
    outcome.and(server.shutdown().await)
}

/// A running broker. Dropping it ends its tasks with no handover, as a crash would.
pub struct Server {
    broker: Arc<Broker>,
    dir: Arc<DataDir>,
    failures: mpsc::Receiver<Error>,
}

impl Server {
    /// Opens the data directory and the listeners. Joining the cluster goes on in the background.
    pub async fn start(config: Config, env: Env) -> Result<Self, Error> {
        let dialers = Arc::new(Dialers::new(&env, &config)?);
        let (dir, identity) = DataDir::open(&env, &config).await?;
        let (config, dir) = (Arc::new(config), Arc::new(dir));
        let quorum =
            Quorum::open(&env, &config, dialers.clone(), &dir.metadata(), &identity).await?;
        let quorum = Arc::new(quorum);
        let active_controller = Arc::new(ActiveController::new(&env, &config, quorum.clone()));
        let broker = Arc::new(Broker {
            controller: ControllerClient::new(config.node_id, active_controller.clone()),
            lifecycle: Lifecycle::new(config.node_id, env.random_uuid()),
            replicas: Replicas::new(&env, config.clone(), dialers.brokers.clone(), &dir),
            groups: Default::default(),
            transactions: Default::default(),
            topic_creation: Default::default(),
            lag: Default::default(),
            producer_ids: Default::default(),
            fetch_session_room: FetchSessionRoom::new(config.limits.fetch_session_slots),
            memory: Memory::new(config.limits.memory_bytes),
            passwords: Passwords::new(&env, &config.security),
            quota_usage: Default::default(),
            complaints: Complaints::new(COMPLAINTS_PER_PERIOD),
            dialers,
            active_controller,
            quorum,
            config,
            env,
        });
        let (fail, failures) = mpsc::channel(1);
        let server = Self { broker, dir, failures };
        if let Err(error) = server.listen().await {
            server.broker.quorum.shutdown().await;
            return Err(error);
        }
        server.spawn_tasks(identity, fail);
        Ok(server)
    }

    async fn listen(&self) -> Result<(), Error> {
        let (broker, env) = (&self.broker, &self.broker.env);
        let client_slots = Slots::for_clients(broker);
        let data_listeners = broker.config.listeners.iter().filter(|it| !it.is_controller).count();
        for listener in &broker.config.listeners {
            // As in Kafka, clients cannot crowd out followers that have a listener of their own.
            let is_for_followers =
                data_listeners > 1 && listener.name == broker.config.inter_broker_listener;
            let slots = match listener.is_controller || is_for_followers {
                true => Slots::fixed(MAX_NODE_CONNECTIONS, MAX_NODE_CONNECTIONS_PER_ADDRESS),
                false => client_slots.clone(),
            };
            let lane = if listener.is_controller { Lane::Control } else { Lane::Data };
            let door = Door::new(broker, listener)?;
            let acceptor = network::bind(env, &listener.bind, lane).await?;
            info!(
                "listening for {} on {}, as {}",
                listener.name, listener.bind, listener.advertised
            );
            env.spawn_on(lane, network::serve(broker.clone(), door, acceptor, slots, lane));
        }
        if let Some(address) = &broker.config.metrics_listener {
            let acceptor = network::bind(env, address, Lane::Control).await?;
            env.spawn_on(Lane::Control, http::serve(broker.clone(), acceptor));
        }
        Ok(())
    }

    fn spawn_tasks(&self, identity: Identity, fail: mpsc::Sender<Error>) {
        let (broker, dir, env) = (self.broker.clone(), self.dir.clone(), &self.broker.env);
        Replicas::spawn_tasks(&broker);
        env.spawn(groups::run(broker.clone()));
        env.spawn(transactions::run(broker.clone()));
        env.spawn(lag::run(broker.clone()));
        env.spawn(lifecycle::watch_readiness(broker.clone()));
        env.spawn_on(Lane::Control, broker.active_controller.clone().run());
        env.spawn_on(Lane::Control, async move {
            let take_part = async {
                if let Err(error) = broker.quorum.enter_cluster(&dir, identity).await {
                    return error;
                }
                lifecycle::stay_registered(broker.clone(), dir.clean_shutdown_epoch().await).await
            };
            let error = tokio::select! {
                biased;
                error = broker.quorum.failure() => error,
                error = broker.quorum.superseded(&dir) => error,
                error = take_part => error,
            };
            let _ = fail.send(error).await;
        });
    }

    /// Returns once the broker has caught up with the metadata and is in all of its ISRs.
    pub async fn ready(&self) {
        self.broker.lifecycle.until_ready().await;
    }

    /// Returns if the broker cannot go on. [`Self::shutdown`] still syncs its logs.
    pub async fn failed(&mut self) -> Error {
        match self.failures.recv().await {
            Some(error) => error,
            None => std::future::pending().await,
        }
    }

    /// Hands over what the broker leads, as far as the cluster can take it, and syncs every log.
    pub async fn shutdown(self) -> Result<(), Error> {
        let broker = &self.broker;
        info!("shutting down");
        let is_taking_part = !self.failures.is_closed();
        if is_taking_part {
            if timeout(HANDOVER_TIMEOUT, lifecycle::hand_over(broker)).await.is_err() {
                warn!("stopping with no handover, since no controller answers");
            }
            let _ = timeout(RESIGN_TIMEOUT, broker.quorum.resign()).await;
            sleep(FAREWELL).await;
        }
        broker.quorum.shutdown().await;
        broker.env.stop_tasks().await;
        let (is_whole, epoch) = (broker.replicas.close().await, broker.lifecycle.epoch());
        if is_whole && epoch != BrokerEpoch::NONE {
            self.dir.mark_clean_shutdown(epoch).await?;
        }
        info!("stopped");
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.broker.env.cancel_tasks();
    }
}
