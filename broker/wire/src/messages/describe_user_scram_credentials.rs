//! Lists the users that have SCRAM passwords.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct DescribeUserScramCredentialsRequest [
        0..=0, flexible 0..,
        key ApiKey::DESCRIBE_USER_SCRAM_CREDENTIALS => DescribeUserScramCredentialsResponse
    ] {
        users: Option<Vec<UserName>> = Some(Vec::new()),
    }

    pub struct UserName {
        name: String,
    }

    pub struct DescribeUserScramCredentialsResponse [0..=0, flexible 0..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        results: Vec<DescribeUserScramCredentialsResult>,
    }

    pub struct DescribeUserScramCredentialsResult {
        user: String,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        credential_infos: Vec<CredentialInfo>,
    }

    pub struct CredentialInfo {
        mechanism: i8,
        iterations: i32,
    }
}
