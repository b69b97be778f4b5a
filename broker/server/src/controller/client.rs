//! Sends a request to whichever node is the controller.

use std::sync::Arc;
use std::time::Duration;

use klamm_wire::{ErrorCode, Message, NodeId, Request};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::ActiveController;
use super::envelope::{EnvelopeRequest, EnvelopeResponse};
use crate::env::Address;
use crate::network::Peer;
use crate::quorum::Contacts;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const IDLE_CONNECTIONS: usize = 4;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ControllerError {
    /// The request may or may not have taken effect.
    #[error("no controller answered in time, which takes a majority of the voters ({0})")]
    Unavailable(String),
    #[error("the controller could not handle the request: {0}")]
    Failed(String),
}

impl ControllerError {
    pub fn error_code(&self) -> ErrorCode {
        match self {
            Self::Unavailable(_) => ErrorCode::REQUEST_TIMED_OUT,
            Self::Failed(_) => ErrorCode::UNKNOWN_SERVER_ERROR,
        }
    }
}

/// Its connections belong to the lane that made them, so each lane has a client of its own.
pub(crate) struct ControllerClient {
    node: NodeId,
    local: Arc<ActiveController>,
    idle: Mutex<Vec<Peer>>,
    /// Where the controller last was, for when this node's own Raft does not know.
    discovered: Mutex<Option<Address>>,
    /// Held during a search, so that there is one at a time however many requests wait.
    search: tokio::sync::Mutex<Contacts>,
}

impl ControllerClient {
    pub fn new(node: NodeId, local: Arc<ActiveController>) -> Self {
        Self {
            node,
            local,
            idle: Mutex::default(),
            discovered: Mutex::default(),
            search: Default::default(),
        }
    }

    pub async fn call<R: Request>(&self, request: &R) -> Result<R::Response, ControllerError> {
        self.call_within(request, DEFAULT_TIMEOUT).await
    }

    pub async fn call_within<R: Request>(
        &self,
        request: &R,
        limit: Duration,
    ) -> Result<R::Response, ControllerError> {
        Ok(self.forward(request, R::VERSIONS.max, limit).await?.0)
    }

    /// Also returns the metadata version that shows the request's effect.
    pub async fn forward<R: Request>(
        &self,
        request: &R,
        api_version: i16,
        limit: Duration,
    ) -> Result<(R::Response, u64), ControllerError> {
        let failed = |cause: &dyn std::fmt::Display| ControllerError::Failed(cause.to_string());
        let envelope = EnvelopeRequest {
            cluster: self.local.quorum.cluster_id().to_owned(),
            generation: self.local.quorum.generation(),
            sender: self.node,
            api_key: R::KEY,
            api_version,
            body: request.to_bytes(api_version).map_err(|error| failed(&error))?,
        };
        let mut trouble = String::from("the request is still under way");
        let Ok(mut answer) = timeout(limit, self.deliver(&envelope, limit, &mut trouble)).await
        else {
            // Whoever kept it waiting is not the first to try next time.
            self.discovered.lock().take();
            return Err(ControllerError::Unavailable(trouble));
        };
        if !answer.error_code.is_ok() {
            return Err(failed(&answer.error_code));
        }
        let response = R::Response::decode(&mut answer.body, api_version);
        Ok((response.map_err(|error| failed(&error))?, answer.image_version))
    }

    async fn deliver(
        &self,
        envelope: &EnvelopeRequest,
        limit: Duration,
        trouble: &mut String,
    ) -> EnvelopeResponse {
        let (quorum, mut pause) = (&self.local.quorum, FIRST_PAUSE);
        loop {
            // A node that has just joined knows who leads before it knows where that is.
            let (followed, leader) = (quorum.leader_node(), quorum.leader());
            let attempt = async {
                let answer = self.attempt(leader, envelope, limit).await;
                if answer.is_err() {
                    sleep(pause).await;
                }
                answer
            };
            // A frozen controller never answers, so the news of its successor ends the wait.
            let outcome = tokio::select! {
                biased;
                outcome = attempt => outcome,
                () = quorum.leader_other_than(followed) => Err("the controller has changed".into()),
            };
            match outcome {
                Ok(answer) => return answer,
                Err(reason) => *trouble = reason,
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn attempt(
        &self,
        leader: Option<(NodeId, Address)>,
        envelope: &EnvelopeRequest,
        limit: Duration,
    ) -> Result<EnvelopeResponse, String> {
        let known = match leader {
            Some((node, _)) if node == self.node && self.local.is_active() => {
                return from_controller(self.local.open_envelope(envelope).await);
            }
            Some((node, address)) if node != self.node => Some(address),
            _ => self.discovered.lock().clone(),
        };
        let mut trouble = String::from("no peer knows of a controller");
        if let Some(address) = &known {
            match self.send(address, envelope, limit).await {
                Ok(answer) => return Ok(answer),
                Err(reason) => trouble = reason,
            }
        }
        let Ok(contacts) = self.search.try_lock() else { return Err(trouble) };
        let found = self.local.quorum.discover_leader(known.as_ref(), &contacts).await;
        drop(contacts);
        self.discovered.lock().clone_from(&found);
        self.send(&found.ok_or(trouble)?, envelope, limit).await
    }

    async fn send(
        &self,
        to: &Address,
        envelope: &EnvelopeRequest,
        limit: Duration,
    ) -> Result<EnvelopeResponse, String> {
        let mut peer =
            self.idle.lock().pop().unwrap_or_else(|| self.local.quorum.dialers.controllers.peer());
        let answer = peer.call(to, envelope, limit).await.map_err(|error| error.to_string())?;
        let mut idle = self.idle.lock();
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(peer);
        }
        from_controller(answer)
    }
}

fn from_controller(answer: EnvelopeResponse) -> Result<EnvelopeResponse, String> {
    match answer.error_code {
        ErrorCode::NOT_CONTROLLER | ErrorCode::INCONSISTENT_CLUSTER_ID => {
            Err(format!("the last node tried said {}", answer.error_code))
        }
        _ => Ok(answer),
    }
}
