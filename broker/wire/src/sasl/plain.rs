//! PLAIN: one token, which holds the password.

use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use super::{SaslError, Secret, check_identity};

pub fn token(user: &str, password: &Secret) -> String {
    format!("\0{user}\0{}", password.expose())
}

/// The user and the password.
pub fn read(token: &[u8]) -> Result<(&str, Secret), SaslError> {
    let mut parts = str::from_utf8(token).map_err(|_| SaslError::Malformed)?.split('\0');
    match [parts.next(), parts.next(), parts.next(), parts.next()] {
        [Some(acts_as), Some(user), Some(password), None] if !password.is_empty() => {
            check_identity(acts_as, user).map(|()| (user, Secret::new(password)))
        }
        _ => Err(SaslError::Malformed),
    }
}

/// Its time tells nothing of where two passwords differ.
pub fn is_same(given: &Secret, known: &Secret) -> bool {
    let [given, known] = [given, known].map(|it| digest(&SHA256, it.expose().as_bytes()));
    given.as_ref().ct_eq(known.as_ref()).into()
}
