//! Holds each request to its caller's rights before its handler sees it.
//!
//! Which right that is comes from [`rights`](crate::security::rights). Here is where each message
//! names its resources, and how it says no, which follows Kafka.

mod cluster;
mod groups;
mod topics;
mod transactions;

use klamm_wire::{ErrorCode, Request};

use crate::security::Access;

pub(super) trait Guarded: Request {
    /// Takes out of the request what the caller may not do.
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response>;
}

pub(super) enum Verdict<'a, R> {
    Serve,
    /// Serve what is left. This then adds the refusals, and takes out what the caller may not see.
    Amend(Box<dyn FnOnce(&mut R) + Send + 'a>),
    Refuse(R),
}

impl<'a, R: 'a> Verdict<'a, R> {
    pub fn amend(self, mut response: R) -> R {
        if let Self::Amend(amend) = self {
            amend(&mut response);
        }
        response
    }

    fn unless(outcome: Result<(), ErrorCode>, refusal: impl FnOnce(ErrorCode) -> R) -> Self {
        outcome.map_or_else(|error| Self::Refuse(refusal(error)), |()| Self::Serve)
    }

    /// Also has `censor` look at what the handler answers.
    fn censoring(self, access: &Access, censor: impl FnOnce(&mut R) + Send + 'a) -> Self {
        match self {
            Self::Serve if access.is_restricted() => Self::Amend(Box::new(censor)),
            Self::Amend(amend) => Self::Amend(Box::new(|response| {
                censor(response);
                amend(response);
            })),
            verdict => verdict,
        }
    }
}

/// Takes the `items` that fail `check` out of a request, and answers them in the response's `list`.
fn withhold<'a, T, R: Default + 'a, A: Send + 'a>(
    items: &mut Vec<T>,
    check: impl Fn(&T) -> Result<(), ErrorCode>,
    refusal: impl Fn(&T, ErrorCode) -> A,
    list: fn(&mut R) -> &mut Vec<A>,
) -> Verdict<'a, R> {
    let mut refusals = Vec::new();
    items.retain(|item| check(item).map_err(|error| refusals.push(refusal(item, error))).is_ok());
    if refusals.is_empty() {
        return Verdict::Serve;
    }
    let verdict = Verdict::Amend(Box::new(move |response| list(response).append(&mut refusals)));
    if items.is_empty() { Verdict::Refuse(verdict.amend(R::default())) } else { verdict }
}
