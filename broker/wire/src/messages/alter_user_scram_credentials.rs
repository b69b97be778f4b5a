//! Sets and removes SCRAM passwords.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct AlterUserScramCredentialsRequest [
        0..=0, flexible 0..,
        key ApiKey::ALTER_USER_SCRAM_CREDENTIALS => AlterUserScramCredentialsResponse
    ] {
        deletions: Vec<ScramCredentialDeletion>,
        upsertions: Vec<ScramCredentialUpsertion>,
    }

    pub struct ScramCredentialDeletion {
        name: String,
        mechanism: i8,
    }

    pub struct ScramCredentialUpsertion {
        name: String,
        mechanism: i8,
        iterations: i32,
        salt: Bytes,
        salted_password: Bytes,
    }

    pub struct AlterUserScramCredentialsResponse [0..=0, flexible 0..] {
        throttle_time_ms: i32,
        results: Vec<AlterUserScramCredentialsResult>,
    }

    pub struct AlterUserScramCredentialsResult {
        user: String,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
    }
}
