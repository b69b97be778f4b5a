//! A connection's login: the SASL exchange, and what may be asked before and after it.

use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use klamm_wire::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use klamm_wire::messages::sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};
use klamm_wire::sasl::{Mechanism, SaslError, plain, scram};
use klamm_wire::{ApiKey, ErrorCode};
use parking_lot::Mutex;
use rand::RngExt;
use tokio::time::sleep;
use tracing::info;

use super::{Principal, passwords};
use crate::api::Hangup;
use crate::broker::Broker;
use crate::config::Sasl;
use crate::network::ConnectionInfo;

/// A challenge keeps copies of a token, which no pool counts.
const MAX_TOKEN_BYTES: usize = 8 << 10;

pub(crate) struct Session(Mutex<State>);

struct State {
    /// It stays through a repeated login, which has to be of the same user (KIP-368).
    principal: Option<Principal>,
    expires_at: Option<Duration>,
    exchange: Exchange,
}

#[derive(Default)]
enum Exchange {
    Idle,
    /// After version 0 of the handshake, tokens come as bare frames.
    Awaiting {
        mechanism: Mechanism,
        is_bare: bool,
        challenge: Option<Box<scram::Challenge>>,
    },
    /// Also while a token is being checked.
    #[default]
    Closed,
}

impl Session {
    /// With no principal, the client has yet to log in.
    pub fn new(principal: Option<Principal>) -> Self {
        Self(Mutex::new(State { principal, expires_at: None, exchange: Exchange::Idle }))
    }

    pub fn has_logged_in(&self) -> bool {
        self.0.lock().principal.is_some()
    }

    pub fn expects_bare_token(&self) -> bool {
        matches!(self.0.lock().exchange, Exchange::Awaiting { is_bare: true, .. })
    }

    /// Who asks, if the request may be made now. What comes before a login is anonymous.
    pub fn admit(&self, key: ApiKey, now: Duration) -> Result<Principal, Hangup> {
        let state = self.0.lock();
        let is_login = matches!(key, ApiKey::SASL_HANDSHAKE | ApiKey::SASL_AUTHENTICATE);
        match (&state.exchange, &state.principal) {
            (Exchange::Closed, _) => Err(Hangup::Dismissed),
            _ if is_login => Ok(Principal::anonymous()),
            (Exchange::Idle, None) if key == ApiKey::API_VERSIONS => Ok(Principal::anonymous()),
            (Exchange::Idle, Some(_)) if state.expires_at.is_some_and(|at| at <= now) => {
                Err(Hangup::LoginExpired)
            }
            (Exchange::Idle, Some(principal)) => Ok(principal.clone()),
            _ => Err(Hangup::NotLoggedIn(key)),
        }
    }
}

pub(crate) fn handshake(
    connection: &ConnectionInfo,
    request: &SaslHandshakeRequest,
    version: i16,
) -> SaslHandshakeResponse {
    let Some(sasl) = &connection.door.sasl else {
        return SaslHandshakeResponse {
            error_code: ErrorCode::ILLEGAL_SASL_STATE,
            mechanisms: vec![],
        };
    };
    let mechanism =
        Mechanism::named(&request.mechanism).filter(|it| sasl.mechanisms.contains_key(it));
    let mut state = connection.session.0.lock();
    let error_code = match (std::mem::take(&mut state.exchange), mechanism) {
        (Exchange::Idle, Some(mechanism)) => {
            state.exchange =
                Exchange::Awaiting { mechanism, is_bare: version == 0, challenge: None };
            ErrorCode::NONE
        }
        (_, None) => ErrorCode::UNSUPPORTED_SASL_MECHANISM,
        (_, Some(_)) => ErrorCode::ILLEGAL_SASL_STATE,
    };
    connection.close_after_reply.fetch_or(!error_code.is_ok(), Ordering::Relaxed);
    SaslHandshakeResponse {
        error_code,
        mechanisms: sasl.mechanisms.keys().map(|it| it.name().to_owned()).collect(),
    }
}

pub(crate) async fn authenticate(
    broker: &Broker,
    connection: &ConnectionInfo,
    request: SaslAuthenticateRequest,
) -> Result<SaslAuthenticateResponse, Hangup> {
    let refusal = |error_code, message: String| SaslAuthenticateResponse {
        error_code,
        error_message: Some(message),
        ..Default::default()
    };
    let Some(sasl) = &connection.door.sasl else {
        return Ok(refusal(ErrorCode::ILLEGAL_SASL_STATE, "This listener takes no SASL.".into()));
    };
    let exchange = std::mem::take(&mut connection.session.0.lock().exchange);
    let response = match exchange {
        Exchange::Awaiting { mechanism, is_bare, challenge } => {
            let step = Step { broker, connection, sasl, mechanism, is_bare };
            match step.take(challenge, &request.auth_bytes).await {
                Ok(response) => return Ok(response),
                Err(Failure::Hangup(reason)) => return Err(reason),
                Err(Failure::Refused(error, user)) => {
                    step.report(error, user.as_deref());
                    sleep(broker.config.security.failed_login_delay).await;
                    let message = format!("Authentication with {mechanism} failed: {error}");
                    refusal(ErrorCode::SASL_AUTHENTICATION_FAILED, message)
                }
            }
        }
        _ => refusal(ErrorCode::ILLEGAL_SASL_STATE, "SaslHandshake has to come first.".into()),
    };
    connection.close_after_reply.store(true, Ordering::Relaxed);
    Ok(response)
}

/// Such a token's answer has no room for an error.
pub(crate) async fn bare_token(
    broker: &Broker,
    connection: &ConnectionInfo,
    token: Bytes,
) -> Result<Bytes, Hangup> {
    let response =
        authenticate(broker, connection, SaslAuthenticateRequest { auth_bytes: token }).await?;
    if response.error_code.is_ok() { Ok(response.auth_bytes) } else { Err(Hangup::Dismissed) }
}

enum Failure {
    /// With the user that was claimed, if the token got that far.
    Refused(SaslError, Option<String>),
    Hangup(Hangup),
}

impl From<SaslError> for Failure {
    fn from(error: SaslError) -> Self {
        Self::Refused(error, None)
    }
}

impl From<Hangup> for Failure {
    fn from(reason: Hangup) -> Self {
        Self::Hangup(reason)
    }
}

struct Step<'a> {
    broker: &'a Broker,
    connection: &'a ConnectionInfo,
    sasl: &'a Sasl,
    mechanism: Mechanism,
    is_bare: bool,
}

impl Step<'_> {
    async fn take(
        &self,
        challenge: Option<Box<scram::Challenge>>,
        token: &[u8],
    ) -> Result<SaslAuthenticateResponse, Failure> {
        let &Self { broker, connection, sasl, mechanism, is_bare } = self;
        if token.len() > MAX_TOKEN_BYTES {
            return Err(SaslError::Malformed.into());
        }
        let (user, verdict) = match (mechanism, challenge) {
            (Mechanism::Plain, _) => {
                let (user, password) = plain::read(token)?;
                let is_right = passwords::check_plain(broker, sasl, user, password).await?;
                (user.to_owned(), is_right.then(String::new).ok_or(SaslError::WrongCredentials))
            }
            (Mechanism::Scram(_), Some(challenge)) => {
                (challenge.user.clone(), challenge.verify(token))
            }
            (Mechanism::Scram(hash), None) => {
                let (greeting, listener) =
                    (scram::Greeting::read(token)?, &*connection.door.listener.name);
                let credential =
                    passwords::credential(broker, (listener, sasl), hash, &greeting.user).await?;
                let nonce = scram::nonce(broker.env.random().random());
                let (challenge, token) = greeting.challenge(credential, &nonce);
                let challenge = Some(Box::new(challenge));
                connection.session.0.lock().exchange =
                    Exchange::Awaiting { mechanism, is_bare, challenge };
                return Ok(answer(token, None));
            }
        };
        let outcome = verdict.and_then(|token| Ok(answer(token, self.log_in(&user)?)));
        outcome.map_err(|error| Failure::Refused(error, Some(user)))
    }

    /// Returns how long the login lasts.
    fn log_in(&self, user: &str) -> Result<Option<Duration>, SaslError> {
        let (principal, mut state) = (Principal::user(user), self.connection.session.0.lock());
        if state.principal.as_ref().is_some_and(|before| *before != principal) {
            return Err(SaslError::Unsupported("another user on the same connection"));
        }
        // A node's password changes only with a restart.
        let lifetime = self.sasl.mechanisms.get(&self.mechanism).copied().flatten();
        let lifetime =
            lifetime.filter(|_| self.sasl.login_of_nodes(self.mechanism, user).is_none());
        let expires_at = lifetime.map(|it| self.broker.env.now().saturating_add(it));
        *state = State { principal: Some(principal), expires_at, exchange: Exchange::Idle };
        Ok(lifetime)
    }

    /// A name that no user has may be a password that was typed in its place.
    fn report(&self, error: SaslError, user: Option<&str>) {
        let is_known = |user: &&str| {
            self.broker.image().passwords_of(user).is_some()
                || self.sasl.plain_users.contains_key(*user)
                || self.sasl.login_of_nodes(self.mechanism, user).is_some()
        };
        if self.broker.complaints.has_room() {
            let who =
                user.filter(is_known).map_or("an unknown user".into(), |it| format!("user {it:?}"));
            info!(
                "{who} failed to log in from {} with {}: {error}",
                self.connection.peer, self.mechanism
            );
        }
    }
}

fn answer(token: String, lifetime: Option<Duration>) -> SaslAuthenticateResponse {
    SaslAuthenticateResponse {
        auth_bytes: token.into(),
        error_message: None,
        session_lifetime_ms: lifetime.map_or(0, |it| it.as_millis().try_into().unwrap_or(i64::MAX)),
        ..Default::default()
    }
}
