//! A broker's standing with the controller: registration, heartbeats, readiness and the handover
//! before it stops.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::messages::{BrokerHeartbeatRequest, RegisterBrokerRequest};
use klamm_metadata::{Endpoint, Image};
use klamm_wire::{BrokerEpoch, ErrorCode, NodeId, Uuid};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use crate::broker::Broker;
use crate::controller::{ControllerClient, ControllerError};
use crate::error::Error;

const REGISTRATION_RETRY: Duration = Duration::from_millis(250);
const REJOIN_EVERY: Duration = Duration::from_secs(2);
const COMPLAIN_EVERY: Duration = Duration::from_secs(15);

pub(crate) struct Lifecycle {
    node: NodeId,
    /// Names this run of the process.
    incarnation: Uuid,
    standing: watch::Sender<Standing>,
    wants_stop: watch::Sender<bool>,
    heard_from_controller_at: Mutex<Duration>,
}

#[derive(Clone, Copy)]
struct Standing {
    epoch: BrokerEpoch,
    /// Has been unfenced once, so its metadata is fit for clients.
    is_serving: bool,
    /// Has been in all of its ISRs once. Trouble elsewhere does not take this back.
    is_ready: bool,
    /// The metadata version from which it leads nothing.
    released_at: Option<u64>,
}

impl Lifecycle {
    pub fn new(node: NodeId, incarnation: Uuid) -> Self {
        let standing = Standing {
            epoch: BrokerEpoch::NONE,
            is_serving: false,
            is_ready: false,
            released_at: None,
        };
        Self {
            node,
            incarnation,
            standing: watch::Sender::new(standing),
            wants_stop: watch::Sender::new(false),
            heard_from_controller_at: Mutex::default(),
        }
    }

    /// `NONE` until the broker has registered.
    pub fn epoch(&self) -> BrokerEpoch {
        self.standing.borrow().epoch
    }

    /// The registration of this very process, if `image` holds it.
    pub fn registration_in<'a>(&self, image: &'a Image) -> Option<&'a klamm_metadata::Broker> {
        image.broker(self.node).filter(|broker| broker.incarnation == self.incarnation)
    }

    pub fn is_serving(&self) -> bool {
        self.standing.borrow().is_serving
    }

    pub fn is_ready(&self) -> bool {
        self.standing.borrow().is_ready && !*self.wants_stop.borrow()
    }

    pub async fn until_serving(&self) {
        self.until(|standing| standing.is_serving).await;
    }

    pub async fn until_ready(&self) {
        self.until(|standing| standing.is_ready).await;
    }

    async fn until(&self, condition: impl Fn(&Standing) -> bool) {
        // The sender is `self`'s own, so the wait cannot fail.
        let _ = self.standing.subscribe().wait_for(condition).await;
    }
}

/// Whether the controller has been silent for so long that it may have replaced this broker.
pub(crate) fn is_cut_off(broker: &Broker) -> bool {
    let heard_at = *broker.lifecycle.heard_from_controller_at.lock();
    broker.env.now().saturating_sub(heard_at) > broker.config.quorum.session_timeout
}

/// Asks the controller to move all leadership away, and returns once this broker has seen that.
pub(crate) async fn hand_over(broker: &Broker) {
    let lifecycle = &broker.lifecycle;
    lifecycle.wants_stop.send_replace(true);
    if !lifecycle.standing.borrow().is_serving {
        return;
    }
    lifecycle.until(|standing| standing.released_at.is_some()).await;
    let released_at = lifecycle.standing.borrow().released_at;
    let _ = broker.replicas.applied().wait_for(|image| Some(image.version()) >= released_at).await;
}

pub(crate) async fn watch_readiness(broker: Arc<Broker>) {
    let (lifecycle, mut images) = (&broker.lifecycle, broker.replicas.applied());
    let is_unfenced =
        |image: &Arc<Image>| lifecycle.registration_in(image).is_some_and(|it| !it.fenced);
    let _ = images.wait_for(is_unfenced).await;
    lifecycle.standing.send_modify(|standing| standing.is_serving = true);
    let me = lifecycle.node;
    let _ = images.wait_for(|image| is_unfenced(image) && !image.lags(me)).await;
    lifecycle.standing.send_modify(|standing| standing.is_ready = true);
    info!("broker {me} is ready");
}

/// Keeps the broker registered. Returns only if the controller will never accept it.
pub(crate) async fn stay_registered(
    broker: Arc<Broker>,
    clean_shutdown_epoch: BrokerEpoch,
) -> Error {
    let client = ControllerClient::new(broker.config.node_id, broker.active_controller.clone());
    let mut session = Session { broker: &broker, client: &client, complain_at: Duration::ZERO };
    loop {
        let epoch = match session.register(clean_shutdown_epoch).await {
            Ok(epoch) => epoch,
            Err(error) => return error,
        };
        broker.lifecycle.standing.send_modify(|standing| standing.epoch = epoch);
        tokio::select! {
            biased;
            () = session.keep_beating(epoch) => warn!("another process has registered with this node.id"),
            () = stay_in_quorum(&broker, &client) => {}
        }
        sleep(REGISTRATION_RETRY).await;
    }
}

/// A broker gets the metadata only as a member of the quorum, voting or not.
///
/// One that was removed, or added by an entry that never committed, is not told. So it goes on asking.
async fn stay_in_quorum(broker: &Broker, client: &ControllerClient) {
    let mut due_at = Duration::ZERO;
    loop {
        if !broker.quorum.lists_this_node() || broker.env.now() >= due_at {
            // Whether it worked shows in the membership.
            let _ = client.call(&broker.quorum.join_request()).await;
            due_at = broker.env.now() + REJOIN_EVERY;
        }
        sleep(broker.config.quorum.heartbeat_interval).await;
    }
}

struct Session<'a> {
    broker: &'a Broker,
    client: &'a ControllerClient,
    complain_at: Duration,
}

impl Session<'_> {
    async fn register(&mut self, clean_shutdown_epoch: BrokerEpoch) -> Result<BrokerEpoch, Error> {
        let config = &self.broker.config;
        let endpoints = config.listeners.iter().filter(|it| !it.is_controller).map(|it| Endpoint {
            listener: it.name.clone(),
            host: it.advertised.host.clone(),
            port: it.advertised.port,
        });
        let request = RegisterBrokerRequest {
            node: config.node_id,
            incarnation: self.broker.lifecycle.incarnation,
            directory: self.broker.quorum.directory(),
            rack: config.rack.clone(),
            endpoints: endpoints.collect(),
            clean_shutdown_epoch,
            ..RegisterBrokerRequest::default()
        };
        let has_registered = self.broker.lifecycle.epoch() != BrokerEpoch::NONE;
        loop {
            match self.client.call(&request).await {
                Ok(response) => {
                    let reason =
                        response.error_message.unwrap_or_else(|| response.error_code.to_string());
                    match response.error_code {
                        ErrorCode::NONE => return Ok(response.epoch),
                        // Going on would make two leaders of what this process still leads.
                        ErrorCode::DUPLICATE_BROKER_REGISTRATION if has_registered => {
                            return Err(Error::Refused(reason));
                        }
                        // The other disk's session may be about to end.
                        ErrorCode::DUPLICATE_BROKER_REGISTRATION => {
                            self.complain("cannot register yet", reason)
                        }
                        code if code.is_retriable() => self.complain("cannot register yet", reason),
                        _ => return Err(Error::Refused(reason)),
                    }
                }
                Err(error) => self.complain("cannot register yet", error),
            }
            sleep(REGISTRATION_RETRY).await;
        }
    }

    /// Returns when the controller no longer knows `epoch`.
    async fn keep_beating(&mut self, epoch: BrokerEpoch) {
        let Broker { lifecycle, replicas, config, .. } = self.broker;
        let mut wants_stop = lifecycle.wants_stop.subscribe();
        loop {
            let request = BrokerHeartbeatRequest {
                node: config.node_id,
                epoch,
                image_version: replicas.applied_image().version(),
                want_stop: *wants_stop.borrow_and_update(),
                failed_partitions: replicas.failed(),
                log_ends: replicas.log_ends(),
            };
            let answer = self.client.call_within(&request, config.quorum.session_timeout / 2).await;
            if answer.is_ok() {
                *lifecycle.heard_from_controller_at.lock() = self.broker.env.now();
            }
            match answer {
                Ok(response) if response.error_code == ErrorCode::STALE_BROKER_EPOCH => return,
                Ok(response) if response.may_stop => lifecycle.standing.send_modify(|standing| {
                    standing.released_at.get_or_insert(response.image_version);
                }),
                Ok(_) => {}
                Err(error) => {
                    self.complain("a heartbeat failed", &error);
                    if matches!(error, ControllerError::Unavailable(_)) {
                        continue;
                    }
                }
            }
            tokio::select! {
                biased;
                _ = wants_stop.changed() => {}
                () = replicas.news_for_controller() => {}
                () = sleep(config.quorum.heartbeat_interval) => {}
            }
        }
    }

    fn complain(&mut self, what: &str, why: impl std::fmt::Display) {
        let now = self.broker.env.now();
        if now >= self.complain_at {
            warn!("{what}: {why}");
            self.complain_at = now + COMPLAIN_EVERY;
        }
    }
}
