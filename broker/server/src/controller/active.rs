//! Runs the controller while this node leads the quorum: decide, commit, and only then reply.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::messages::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};
use klamm_metadata::{
    Broker, Context, Controller, ControllerRequest, ControllerSettings, Decision, Image, Record,
};
use klamm_wire::{ErrorCode, Message};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{error, info};

use super::probes::Probes;
use crate::config::Config;
use crate::env::Env;
use crate::quorum::{CommitError, Quorum, Term};

const TICK: Duration = Duration::from_millis(50);

pub(crate) struct ActiveController {
    pub(super) env: Env,
    pub(super) quorum: Arc<Quorum>,
    pub(super) probes: Probes,
    pub(super) inter_broker_listener: String,
    /// A preview holds a copy of every partition's replicas and size.
    pub(super) preview_turn: tokio::sync::Mutex<()>,
    /// A description of the permits holds an entry for every replica.
    pub(super) census_turn: tokio::sync::Mutex<()>,
    settings: ControllerSettings,
    /// `None` while another node is the controller, or none is.
    soft_state: Mutex<Option<(Controller, StdRng)>>,
    is_active: watch::Sender<bool>,
    /// Held from a decision until it is applied, so that each is made on the one before.
    turn: tokio::sync::Mutex<()>,
}

impl ActiveController {
    pub fn new(env: &Env, config: &Config, quorum: Arc<Quorum>) -> Self {
        Self {
            env: env.clone(),
            quorum,
            probes: Probes::new(config.quorum.heartbeat_interval),
            inter_broker_listener: config.inter_broker_listener.clone(),
            preview_turn: tokio::sync::Mutex::default(),
            census_turn: tokio::sync::Mutex::default(),
            settings: ControllerSettings {
                session_timeout: config.quorum.session_timeout,
                file: config.file.clone(),
            },
            soft_state: Mutex::default(),
            is_active: watch::Sender::new(false),
            turn: tokio::sync::Mutex::default(),
        }
    }

    pub fn is_active(&self) -> bool {
        *self.is_active.borrow()
    }

    pub(super) fn check_active(&self) -> Result<(), ErrorCode> {
        if self.is_active() { Ok(()) } else { Err(ErrorCode::NOT_CONTROLLER) }
    }

    pub async fn run(self: Arc<Self>) {
        loop {
            let (term, predecessor) = self.quorum.next_term().await;
            let mut controller =
                Controller::new(self.settings.clone(), &self.quorum.image(), self.env.now());
            if let Some(predecessor) = predecessor {
                controller.count_silence(predecessor, self.quorum.lease());
            }
            *self.soft_state.lock() = Some((controller, self.env.random()));
            self.is_active.send_replace(true);
            info!("this node is the active controller");
            tokio::select! {
                biased;
                () = self.until_lost(term) => {}
                () = self.keep_ticking() => {}
                () = self.keep_probing() => {}
                () = self.keep_planning() => {}
                () = self.keep_measuring() => {}
                () = self.quorum.maintain_membership() => {}
            }
            self.is_active.send_replace(false);
            *self.soft_state.lock() = None;
            info!("this node is no longer the active controller");
        }
    }

    async fn until_lost(&self, term: Term) {
        while self.quorum.holds(term) {
            sleep(TICK).await;
        }
    }

    async fn keep_ticking(&self) {
        loop {
            // A failed tick is made good by the next one.
            let _ = self.tick().await;
            sleep(TICK).await;
        }
    }

    pub(super) async fn tick(&self) -> Result<(), ErrorCode> {
        self.in_turn(|controller, image, _| Decision {
            records: controller.tick(image, self.env.now()),
            reply: (),
        })
        .await
    }

    pub(super) async fn execute<R: ControllerRequest>(
        &self,
        request: R,
        version: i16,
    ) -> Result<R::Response, ErrorCode> {
        let decide = move |controller: &mut Controller, image: &Image, random: &mut StdRng| {
            request.decide(controller, image, &mut Context { now: self.env.now(), version, random })
        };
        self.in_turn(decide).await
    }

    /// A heartbeat that changes nothing does not wait its turn, or a slow commit would end sessions.
    pub(super) async fn heartbeat(
        &self,
        request: BrokerHeartbeatRequest,
    ) -> Result<BrokerHeartbeatResponse, ErrorCode> {
        let (now, version) = (self.env.now(), BrokerHeartbeatRequest::VERSIONS.max);
        self.probes.heard_from(request.node, now);
        let (_, decision) = self.consult(|controller, image, random| {
            request.decide(controller, image, &mut Context { now, version, random })
        })?;
        if decision.records.is_empty() {
            Ok(decision.reply)
        } else {
            self.execute(request, version).await
        }
    }

    /// Returns what `ask` does, with the version of the image that it saw.
    pub(super) fn consult<T>(
        &self,
        ask: impl FnOnce(&mut Controller, &Image, &mut StdRng) -> T,
    ) -> Result<(u64, T), ErrorCode> {
        let mut soft_state = self.soft_state.lock();
        let (controller, random) = soft_state.as_mut().ok_or(ErrorCode::NOT_CONTROLLER)?;
        let image = self.quorum.image();
        Ok((image.version(), ask(controller, &image, random)))
    }

    pub(super) async fn in_turn<T>(
        &self,
        decide: impl Fn(&mut Controller, &Image, &mut StdRng) -> Decision<T>,
    ) -> Result<T, ErrorCode> {
        let _turn = self.turn.lock().await;
        loop {
            let (based_on, decision) = self.consult(&decide)?;
            if decision.records.is_empty() {
                return Ok(decision.reply);
            }
            match self.commit(based_on, &decision.records).await {
                Ok(()) => return Ok(decision.reply),
                // The batch of a caller that gave up got in first.
                Err(CommitError::Stale) => {}
                Err(CommitError::NotLeader) => return Err(ErrorCode::NOT_CONTROLLER),
                Err(CommitError::Format(cause)) => {
                    error!("a decision cannot be stored: {cause}");
                    return Err(ErrorCode::UNKNOWN_SERVER_ERROR);
                }
            }
        }
    }

    async fn commit(&self, based_on: u64, records: &[Record]) -> Result<(), CommitError> {
        let (before, mut is_active) = (self.quorum.image(), self.is_active.subscribe());
        tokio::select! {
            biased;
            _ = is_active.wait_for(|is_active| !is_active) => return Err(CommitError::NotLeader),
            committed = self.quorum.commit(based_on, records) => committed?,
        }
        log_changes(&before, &self.quorum.image());
        Ok(())
    }
}

fn log_changes(before: &Image, after: &Image) {
    match (before.rebalance(), after.rebalance()) {
        (None, Some(_)) => info!("a rebalance has started"),
        (Some(_), None) => info!("the rebalance has ended"),
        _ => {}
    }
    if before.feature_level() != after.feature_level() {
        info!("the feature level is now {}", after.feature_level());
    }
    for node in after.draining().difference(before.draining()) {
        info!("broker {node} is draining");
    }
    for broker in before.brokers().filter(|broker| after.broker(broker.id).is_none()) {
        info!("broker {} has been unregistered", broker.id);
    }
    for broker in after.brokers() {
        match before.broker(broker.id).filter(|old| old.epoch == broker.epoch) {
            None => info!("broker {} has registered", broker.id),
            Some(old) if old.fenced && !broker.fenced => info!("broker {} is up", broker.id),
            Some(old) if !old.fenced && broker.fenced => info!("broker {} is down", broker.id),
            Some(_) => {}
        }
        if let Some(old) = before.broker(broker.id) {
            log_restart(old, broker);
        }
    }
}

fn log_restart(before: &Broker, after: &Broker) {
    let id = after.id;
    match (&before.permit_holder, &after.permit_holder) {
        (None, Some(holder)) => info!("{holder} has a permit to stop broker {id}"),
        (Some(_), None) => info!("the permit to stop broker {id} has ended"),
        _ => {}
    }
    match (before.is_refilling, after.is_refilling) {
        (false, true) => info!("broker {id} is on an empty disk, and refills it"),
        (true, false) => info!("broker {id} has refilled its disk"),
        _ => {}
    }
}
