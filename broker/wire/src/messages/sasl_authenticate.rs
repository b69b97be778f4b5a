//! Carries one token of a SASL exchange each way.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct SaslAuthenticateRequest [
        0..=2, flexible 2.., key ApiKey::SASL_AUTHENTICATE => SaslAuthenticateResponse
    ] {
        auth_bytes: Bytes,
    }

    pub struct SaslAuthenticateResponse [0..=2, flexible 2..] {
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        auth_bytes: Bytes,
        session_lifetime_ms: i64 [1..],
    }
}
