//! `ListTransactions` and `DescribeTransactions` (KIP-664).

use std::collections::BTreeSet;

use klamm_wire::messages::describe_transactions::{self as describe, TopicData};
use klamm_wire::messages::list_transactions::{self as list, ListTransactionsRequest};
use klamm_wire::{ErrorCode, ProducerId};
use regex::bytes::Regex;

use super::Transactions;
use super::record::{State, Transaction};
use crate::pattern;

/// What a `ListTransactions` request asks for.
#[derive(Debug)]
pub struct Filter {
    /// The names in the request that no state has.
    pub unknown_states: Vec<String>,
    states: Option<Vec<State>>,
    producers: BTreeSet<ProducerId>,
    started_before_ms: Option<i64>,
    pattern: Option<Regex>,
}

impl Filter {
    pub fn new(request: &ListTransactionsRequest, unix_ms: i64) -> Result<Self, ErrorCode> {
        let names = &request.state_filters;
        let states = State::ALL.into_iter().filter(|(_, name)| names.iter().any(|it| it == name));
        // Kafka has two more states, which are never stored.
        let is_known = |name: &str| {
            State::ALL.iter().any(|it| it.1 == name)
                || ["Dead", "PrepareEpochFence"].contains(&name)
        };
        let pattern = request.transactional_id_pattern.as_deref().filter(|it| !it.is_empty());
        let pattern = pattern.map(pattern::compile).transpose();
        let duration = request.duration_filter;
        Ok(Self {
            unknown_states: names.iter().filter(|name| !is_known(name)).cloned().collect(),
            states: (!names.is_empty()).then(|| states.map(|(state, _)| state).collect()),
            producers: request.producer_id_filters.iter().copied().collect(),
            started_before_ms: (duration >= 0).then(|| unix_ms.saturating_sub(duration)),
            pattern: pattern.map_err(|_| ErrorCode::INVALID_REGULAR_EXPRESSION)?,
        })
    }

    fn passes(&self, id: &str, transaction: &Transaction) -> bool {
        self.states.as_ref().is_none_or(|states| states.contains(&transaction.state()))
            && (self.producers.is_empty() || self.producers.contains(&transaction.producer_id))
            && self.started_before_ms.is_none_or(|time| transaction.start_ms < time)
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(id.as_bytes()))
    }
}

impl Transactions {
    pub fn list(&self, filter: &Filter) -> Vec<list::TransactionState> {
        let wanted = self.all.iter().filter(|(id, transaction)| filter.passes(id, transaction));
        let listed = wanted.map(|(id, transaction)| list::TransactionState {
            transactional_id: id.to_string(),
            producer_id: transaction.producer_id,
            transaction_state: transaction.state().name().to_owned(),
        });
        listed.collect()
    }

    pub fn describe(&self, id: &str) -> Result<describe::TransactionState, ErrorCode> {
        let transaction = self.all.get(id).ok_or(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND)?;
        let topics = transaction.topics.iter().flatten().cloned();
        Ok(describe::TransactionState {
            error_code: ErrorCode::NONE,
            transactional_id: id.to_owned(),
            transaction_state: transaction.state().name().to_owned(),
            transaction_timeout_ms: transaction.timeout_ms,
            transaction_start_time_ms: transaction.start_ms,
            producer_id: transaction.producer_id,
            producer_epoch: transaction.epoch,
            topics: topics
                .map(|it| TopicData { topic: it.name, partitions: it.partitions })
                .collect(),
        })
    }
}
