//! Finds the broker to ask, and keeps connections for the next call.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use klamm_wire::{Request, TopicId};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::error::Answer;
use crate::link::Link;
use crate::metadata::Metadata;
use crate::retry::{after, retry};
use crate::{Address, ClientConfig, Error, Result};

const MAX_IDLE_LINKS: usize = 16;

/// A handle on one cluster. Its calls make one attempt each; `retry` makes more.
#[derive(Clone)]
pub(crate) struct Cluster {
    config: Arc<ClientConfig>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    idle: VecDeque<Link>,
    /// From the last metadata.
    brokers: Vec<Address>,
    /// Counts through the bootstrap list and `brokers`. It moves only after a failure, so that
    /// a read normally goes to the broker that took the write before it.
    turn: usize,
    /// The turn in which a broker last answered.
    answered_turn: Option<usize>,
}

impl State {
    /// Failures that come together move on by one broker, so that none is ever skipped.
    fn end_turn(&mut self, turn: usize) {
        if self.turn == turn {
            self.turn = turn.wrapping_add(1);
        }
    }
}

impl Cluster {
    pub fn new(config: ClientConfig) -> Self {
        Self { config: Arc::new(config), state: Arc::default() }
    }

    pub fn config(&self) -> &ClientConfig {
        &self.config
    }

    /// A link for the caller's own use.
    pub fn link(&self, address: Address) -> Link {
        Link::new(Arc::clone(&self.config), address)
    }

    /// When a request that is sent now is given up on.
    pub fn request_deadline(&self) -> Instant {
        after(self.config.request_timeout)
    }

    /// Repeats `attempt` within the configured deadline, with another broker's view each time.
    pub async fn retry<T, F>(&self, mut attempt: impl FnMut(Instant) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        retry(self.config.deadline, |deadline| {
            let outcome = attempt(deadline);
            async {
                outcome.await.inspect_err(|error| {
                    if error.is_retriable() {
                        self.try_another_broker();
                    }
                })
            }
        })
        .await
    }

    /// For when the last answer turned out to be stale: that broker may be cut off from the rest.
    pub fn try_another_broker(&self) {
        let mut state = self.state.lock();
        if let Some(turn) = state.answered_turn {
            state.end_turn(turn);
        }
    }

    pub async fn call<R: Request + Sync>(
        &self,
        address: &Address,
        request: &R,
        deadline: Instant,
    ) -> Result<Answer<R::Response>> {
        self.call_patiently(address, request, deadline.min(self.request_deadline())).await
    }

    /// Like `call`, for a request that a broker may hold for longer than the request timeout.
    pub async fn call_patiently<R: Request + Sync>(
        &self,
        address: &Address,
        request: &R,
        deadline: Instant,
    ) -> Result<Answer<R::Response>> {
        let mut link = self.idle_link(address).unwrap_or_else(|| self.link(address.clone()));
        let outcome = link.call(request, deadline).await;
        let mut state = self.state.lock();
        if link.is_open() {
            if state.idle.len() == MAX_IDLE_LINKS {
                state.idle.pop_front();
            }
            state.idle.push_back(link);
        } else {
            // The other connections to that broker have most likely gone the same way.
            state.idle.retain(|idle| idle.address() != address);
        }
        outcome
    }

    fn idle_link(&self, address: &Address) -> Option<Link> {
        let idle = &mut self.state.lock().idle;
        idle.remove(idle.iter().rposition(|link| link.address() == address)?)
    }

    /// Sends a request that any broker can answer.
    pub async fn call_any<R: Request + Sync>(
        &self,
        request: &R,
        deadline: Instant,
    ) -> Result<Answer<R::Response>> {
        let (turn, address) = self.current_broker()?;
        let outcome = self.call(&address, request, deadline).await;
        let mut state = self.state.lock();
        match outcome {
            Ok(_) => state.answered_turn = Some(turn),
            Err(_) => state.end_turn(turn),
        }
        outcome
    }

    fn current_broker(&self) -> Result<(usize, Address)> {
        let state = self.state.lock();
        let bootstrap = &self.config.bootstrap;
        let learned = state.brokers.iter().filter(|broker| !bootstrap.contains(broker));
        let candidates: Vec<_> = bootstrap.iter().chain(learned).collect();
        let position = state.turn.checked_rem(candidates.len());
        let position = position.ok_or_else(|| Error::Invalid("no bootstrap address".into()))?;
        Ok((state.turn, candidates[position].clone()))
    }

    pub async fn metadata(&self, topics: Topics<'_>, deadline: Instant) -> Result<Metadata> {
        let request = topics.request();
        let answer = self.call_any(&request, deadline).await?;
        let metadata = Metadata::from_answer(&answer, request.allow_auto_topic_creation)?;
        if !metadata.brokers.is_empty() {
            self.state.lock().brokers = metadata.brokers.values().cloned().collect();
        }
        Ok(metadata)
    }

    pub async fn coordinator(&self, group: &str, deadline: Instant) -> Result<Address> {
        self.find_coordinator((0, "group"), group, deadline).await
    }

    pub async fn transaction_coordinator(&self, id: &str, deadline: Instant) -> Result<Address> {
        self.find_coordinator((1, "transactional id"), id, deadline).await
    }

    async fn find_coordinator(
        &self,
        (key_type, kind): (i8, &str),
        key: &str,
        deadline: Instant,
    ) -> Result<Address> {
        let request = FindCoordinatorRequest {
            key_type,
            coordinator_keys: vec![key.to_owned()],
            ..Default::default()
        };
        let answer = self.call_any(&request, deadline).await?;
        let found = answer.only(&answer.body.coordinators)?;
        let subject = format!("the coordinator of {kind} {key}");
        answer.check(&subject, found.error_code, found.error_message.as_deref())?;
        Address::reported(&found.host, found.port)
            .ok_or_else(|| answer.unusable(format_args!("no address for {subject}")))
    }
}

/// The topics that a metadata request is about.
#[derive(Clone, Copy)]
pub(crate) enum Topics<'a> {
    All,
    Named(&'a [String]),
    WithId(TopicId),
    /// The one choice that lets a broker create the topic, if it is set up to.
    CreatedIfMissing(&'a str),
}

impl Topics<'_> {
    fn request(self) -> MetadataRequest {
        let named = |name: &str| MetadataRequestTopic {
            name: Some(name.to_owned()),
            topic_id: TopicId::ZERO,
        };
        let topics = match self {
            Self::All => None,
            Self::Named(names) => Some(names.iter().map(|name| named(name)).collect()),
            Self::WithId(topic_id) => Some(vec![MetadataRequestTopic { name: None, topic_id }]),
            Self::CreatedIfMissing(name) => Some(vec![named(name)]),
        };
        let allow_auto_topic_creation = matches!(self, Self::CreatedIfMissing(_));
        MetadataRequest { topics, allow_auto_topic_creation, ..Default::default() }
    }
}
