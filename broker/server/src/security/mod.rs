//! Who is on a connection, what they may do, and how fast.

mod access;
mod passwords;
mod quotas;
pub(crate) mod rights;
mod session;
mod subject;
mod tls;

use std::sync::Arc;

pub(crate) use self::access::{Access, may_describe};
pub(crate) use self::passwords::Passwords;
pub(crate) use self::quotas::Usage;
pub(crate) use self::session::{Session, authenticate, bare_token, handshake};
pub(crate) use self::tls::TlsGate;

/// Whom ACLs know a client as, such as `User:alice`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Principal(Arc<str>);

impl Principal {
    const PREFIX: &str = "User:";

    pub fn user(name: &str) -> Self {
        Self(format!("{}{name}", Self::PREFIX).into())
    }

    pub fn anonymous() -> Self {
        Self::user("ANONYMOUS")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// As quotas know it.
    pub fn name(&self) -> &str {
        &self.0[Self::PREFIX.len()..]
    }
}
