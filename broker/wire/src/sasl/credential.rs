//! What a broker keeps of a password.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use bytes::Bytes;
use ring::{digest, hmac, pbkdf2};
use subtle::ConstantTimeEq;

use super::Secret;
use crate::{DecodeError, Decoder, EncodeError, Encoder, Field, Format};

/// Numbered as in `AlterUserScramCredentials`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(i8)]
pub enum Hash {
    Sha256 = 1,
    #[default]
    Sha512 = 2,
}

impl Hash {
    pub const ALL: [Self; 2] = [Self::Sha256, Self::Sha512];

    pub fn from_code(code: i8) -> Option<Self> {
        Self::ALL.into_iter().find(|it| *it as i8 == code)
    }

    fn algorithms(self) -> (hmac::Algorithm, pbkdf2::Algorithm) {
        match self {
            Self::Sha256 => (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
            Self::Sha512 => (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
        }
    }

    pub fn output_bytes(self) -> usize {
        self.algorithms().0.digest_algorithm().output_len()
    }

    pub(super) fn digest(self, data: &[u8]) -> Bytes {
        let digest = digest::digest(self.algorithms().0.digest_algorithm(), data);
        Bytes::copy_from_slice(digest.as_ref())
    }

    pub(super) fn sign(self, key: &[u8], data: &[u8]) -> Bytes {
        Bytes::copy_from_slice(hmac::sign(&hmac::Key::new(self.algorithms().0, key), data).as_ref())
    }

    /// Takes milliseconds, on purpose.
    pub fn salt_password(self, password: &Secret, salt: &[u8], iterations: u32) -> Bytes {
        let (mut salted, password) = (vec![0; self.output_bytes()], password.expose().as_bytes());
        let iterations = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
        pbkdf2::derive(self.algorithms().1, iterations, salt, password, &mut salted);
        salted.into()
    }

    pub(super) fn client_key(self, salted_password: &[u8]) -> Bytes {
        self.sign(salted_password, b"Client Key")
    }
}

impl Field for Hash {
    fn read_from(input: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
        let hash = Self::from_code(i8::read_from(input, format)?);
        hash.ok_or_else(|| DecodeError::invalid("the SCRAM mechanism is not known"))
    }

    fn write_to(&self, out: &mut Encoder, format: Format) -> Result<(), EncodeError> {
        (*self as i8).write_to(out, format)
    }
}

/// Enough to check a password, and not enough to log in.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credential {
    pub hash: Hash,
    pub iterations: u32,
    pub(super) salt: Bytes,
    pub(super) stored_key: Bytes,
    pub(super) server_key: Bytes,
}

impl Credential {
    /// Kafka's bounds.
    pub const ITERATIONS: RangeInclusive<u32> = 4096..=16384;
    pub const DEFAULT_ITERATIONS: u32 = *Self::ITERATIONS.start();

    pub fn new(hash: Hash, iterations: u32, salt: &[u8], salted_password: &[u8]) -> Self {
        Self {
            hash,
            iterations,
            salt: Bytes::copy_from_slice(salt),
            stored_key: hash.digest(&hash.client_key(salted_password)),
            server_key: hash.sign(salted_password, b"Server Key"),
        }
    }

    pub fn of_password(hash: Hash, password: &Secret, salt: &[u8]) -> Self {
        let salted = hash.salt_password(password, salt, Self::DEFAULT_ITERATIONS);
        Self::new(hash, Self::DEFAULT_ITERATIONS, salt, &salted)
    }

    /// For a user that does not exist, so that its exchange fails like that of a wrong password.
    /// No password matches it.
    pub fn decoy(hash: Hash, user: &str, seed: &[u8]) -> Self {
        let salt = hash.sign(seed, user.as_bytes()).slice(..SALT_BYTES);
        Self { hash, iterations: Self::DEFAULT_ITERATIONS, salt, ..Self::default() }
    }

    /// As slow as [`Hash::salt_password`].
    pub fn is_of(&self, password: &Secret) -> bool {
        let salted = self.hash.salt_password(password, &self.salt, self.iterations);
        self.accepts(&self.hash.client_key(&salted))
    }

    pub(super) fn accepts(&self, client_key: &[u8]) -> bool {
        self.hash.digest(client_key).ct_eq(&self.stored_key).into()
    }
}

/// Of the salts that Klamm makes.
pub const SALT_BYTES: usize = 24;

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("hash", &self.hash).finish_non_exhaustive()
    }
}

impl Field for Credential {
    fn read_from(input: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
        let (hash, iterations) = (Hash::read_from(input, format)?, u32::read_from(input, format)?);
        // A copy, or one credential would keep a whole snapshot in memory.
        let mut bytes = || Bytes::read_from(input, format).map(|it| Bytes::copy_from_slice(&it));
        Ok(Self { hash, iterations, salt: bytes()?, stored_key: bytes()?, server_key: bytes()? })
    }

    fn write_to(&self, out: &mut Encoder, format: Format) -> Result<(), EncodeError> {
        self.hash.write_to(out, format)?;
        self.iterations.write_to(out, format)?;
        let parts = [&self.salt, &self.stored_key, &self.server_key];
        parts.into_iter().try_for_each(|part| part.write_to(out, format))
    }
}
