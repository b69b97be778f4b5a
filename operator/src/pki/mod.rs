//! Certificates: reading, checking and issuing them. No I/O, and no error quotes a key.

mod certificate;
mod credential;
mod issue;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::rand::SystemRandom;

pub use self::{
    certificate::{Bundle, Certificate},
    credential::{Credential, Usage},
    issue::Request,
};
use crate::report::Problem;

/// The keys in a Secret of cert-manager's, and in the operator's own. `TLS` is a stem.
pub const TLS: &str = "tls";
pub const CA: &str = "ca.crt";

/// 192 random bits, in characters that need no quoting.
pub fn random_text() -> Result<String, Problem> {
    let bytes = ring::rand::generate::<[u8; 24]>(&SystemRandom::new());
    let bytes =
        bytes.map_err(|_| Problem::fault("ReconcileFailed", "The system gives no randomness"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes.expose()))
}
