//! Chooses a SASL mechanism. After version 0, the tokens follow as bare frames.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct SaslHandshakeRequest [0..=1, key ApiKey::SASL_HANDSHAKE => SaslHandshakeResponse] {
        mechanism: String,
    }

    pub struct SaslHandshakeResponse [0..=1] {
        error_code: ErrorCode,
        mechanisms: Vec<String>,
    }
}
