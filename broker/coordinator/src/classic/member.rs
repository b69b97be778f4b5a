//! One member of a classic group.

use std::time::Duration;

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::join_group::JoinGroupRequestProtocol;

use crate::{Output, Ticket};

#[derive(Debug)]
pub(super) struct Member {
    pub instance: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    /// In order of preference.
    pub protocols: Vec<JoinGroupRequestProtocol>,
    pub assignment: Bytes,
    pub parked: Option<Parked>,
    /// It has not been part of any generation yet.
    pub is_new: bool,
    /// It has not asked for this generation's assignment yet.
    pub owes_sync: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Parked {
    Join(Ticket),
    Sync(Ticket),
}

impl Member {
    pub fn has_joined(&self) -> bool {
        matches!(self.parked, Some(Parked::Join(_)))
    }

    /// It cannot heartbeat behind a parked request, so it does not count as silent.
    pub fn is_waiting(&self) -> bool {
        self.parked.is_some()
    }

    pub fn session_timeout(&self) -> Duration {
        millis(self.session_timeout_ms)
    }

    /// `JoinGroup` 0 has no rebalance timeout, and uses the session's.
    pub fn rebalance_timeout(&self) -> Duration {
        if self.rebalance_timeout_ms < 0 {
            self.session_timeout()
        } else {
            millis(self.rebalance_timeout_ms)
        }
    }

    pub fn supports(&self, protocol: &str) -> bool {
        self.protocols.iter().any(|own| own.name == protocol)
    }

    pub fn metadata(&self, protocol: Option<&str>) -> Bytes {
        let own = self.protocols.iter().find(|own| Some(own.name.as_str()) == protocol);
        own.map(|own| own.metadata.clone()).unwrap_or_default()
    }

    pub fn refuse_parked(&mut self, error: ErrorCode, output: &mut Output) {
        match self.parked.take() {
            Some(Parked::Join(ticket)) => output.joins.push((ticket, Err(error))),
            Some(Parked::Sync(ticket)) => output.syncs.push((ticket, Err(error))),
            None => {}
        }
    }

    /// A request that is still parked was given up by its client, but is owed an answer.
    pub fn park(&mut self, request: Parked, output: &mut Output) {
        self.refuse_parked(ErrorCode::REBALANCE_IN_PROGRESS, output);
        self.parked = Some(request);
    }
}

pub(crate) fn millis(ms: i32) -> Duration {
    Duration::from_millis(u64::try_from(ms).unwrap_or(0))
}
