//! SCRAM: each side proves that it knows the password, and neither sends it.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use subtle::ConstantTimeEq;

use super::SaslError::{Malformed, Unsupported};
use super::{Credential, Hash, SaslError, Secret, check_identity};

/// No channel binding, and no other identity.
const PLAIN_HEADER: &str = "n,,";

pub fn nonce(random: [u8; 24]) -> String {
    URL_SAFE_NO_PAD.encode(random)
}

/// The client, after its first token.
pub struct Client {
    hash: Hash,
    nonce: String,
    first: String,
}

/// The signature with which a broker that knows the password ends the exchange.
pub struct ExpectedSignature(String);

impl Client {
    pub fn start(hash: Hash, user: &str, nonce: String) -> (Self, String) {
        let first = format!("n={},r={nonce}", user.replace('=', "=3D").replace(',', "=2C"));
        let token = format!("{PLAIN_HEADER}{first}");
        (Self { hash, nonce, first }, token)
    }

    /// Answers the broker's challenge, as slowly as [`Hash::salt_password`].
    pub fn prove(
        self,
        password: &Secret,
        challenge: &[u8],
    ) -> Result<(ExpectedSignature, String), SaslError> {
        let (hash, challenge) = (self.hash, text(challenge)?);
        let mut parts = challenge.split(',');
        let nonce = attribute(&mut parts, "r=")?;
        let salt = decode(attribute(&mut parts, "s=")?)?;
        let iterations = attribute(&mut parts, "i=")?.parse().map_err(|_| Malformed)?;
        if !nonce.starts_with(&self.nonce) {
            return Err(SaslError::WrongServer);
        }
        // Fewer would make the proof cheap to attack, and more would hold this client up.
        if !Credential::ITERATIONS.contains(&iterations) {
            return Err(Unsupported("a number of iterations outside 4096 to 16384"));
        }
        let salted = hash.salt_password(password, &salt, iterations);
        let credential = Credential::new(hash, iterations, &salt, &salted);
        let last = format!("c={},r={nonce}", STANDARD.encode(PLAIN_HEADER));
        let transcript = format!("{},{challenge},{last}", self.first);
        let proof = mask(&hash.client_key(&salted), &credential, &transcript);
        let expected = ExpectedSignature(signature(&credential, &transcript));
        Ok((expected, format!("{last},p={}", STANDARD.encode(proof))))
    }
}

impl ExpectedSignature {
    pub fn check(&self, token: &[u8]) -> Result<(), SaslError> {
        let given = token.split(|byte| *byte == b',').next().unwrap_or_default();
        if given.ct_eq(self.0.as_bytes()).into() { Ok(()) } else { Err(SaslError::WrongServer) }
    }
}

/// A client's first token.
pub struct Greeting {
    pub user: String,
    header: String,
    nonce: String,
    bare: String,
}

impl Greeting {
    pub fn read(token: &[u8]) -> Result<Self, SaslError> {
        let token = text(token)?;
        let (binding, rest) = token.split_once(',').ok_or(Malformed)?;
        let (acts_as, bare) = rest.split_once(',').ok_or(Malformed)?;
        if binding != "n" && binding != "y" {
            return Err(if binding.starts_with("p=") {
                Unsupported("channel binding")
            } else {
                Malformed
            });
        }
        let mut parts = bare.split(',');
        let user = unescape(attribute(&mut parts, "n=")?)?;
        let nonce = attribute(&mut parts, "r=")?.to_owned();
        if parts.any(|extension| extension.eq_ignore_ascii_case("tokenauth=true")) {
            return Err(Unsupported("a delegation token"));
        }
        let acts_as =
            if acts_as.is_empty() { "" } else { acts_as.strip_prefix("a=").ok_or(Malformed)? };
        check_identity(&unescape(acts_as)?, &user)?;
        let header = token[..token.len() - bare.len()].to_owned();
        Ok(Self { user, header, nonce, bare: bare.to_owned() })
    }

    pub fn challenge(self, credential: Credential, own_nonce: &str) -> (Challenge, String) {
        let nonce = format!("{}{own_nonce}", self.nonce);
        let (salt, iterations) = (STANDARD.encode(&credential.salt), credential.iterations);
        let token = format!("r={nonce},s={salt},i={iterations}");
        let transcript = format!("{},{token}", self.bare);
        let binding = STANDARD.encode(self.header);
        (Challenge { user: self.user, credential, binding, nonce, transcript }, token)
    }
}

/// The broker, while it waits for the proof.
pub struct Challenge {
    pub user: String,
    credential: Credential,
    binding: String,
    nonce: String,
    transcript: String,
}

impl Challenge {
    /// Returns the broker's last token.
    pub fn verify(&self, token: &[u8]) -> Result<String, SaslError> {
        let (last, proof) = text(token)?.rsplit_once(",p=").ok_or(Malformed)?;
        let (mut parts, proof) = (last.split(','), decode(proof)?);
        // librdkafka before 2.6.1 puts its own nonce in front a second time.
        if attribute(&mut parts, "c=")? != self.binding
            || !attribute(&mut parts, "r=")?.ends_with(&self.nonce)
            || proof.len() != self.credential.hash.output_bytes()
        {
            return Err(Malformed);
        }
        let transcript = format!("{},{last}", self.transcript);
        if !self.credential.accepts(&mask(&proof, &self.credential, &transcript)) {
            return Err(SaslError::WrongCredentials);
        }
        Ok(signature(&self.credential, &transcript))
    }
}

/// Turns the client key into the proof, and the proof back into the key.
fn mask(bytes: &[u8], credential: &Credential, transcript: &str) -> Vec<u8> {
    let signature = credential.hash.sign(&credential.stored_key, transcript.as_bytes());
    bytes.iter().zip(&signature).map(|(byte, mask)| byte ^ mask).collect()
}

fn signature(credential: &Credential, transcript: &str) -> String {
    let signature = credential.hash.sign(&credential.server_key, transcript.as_bytes());
    format!("v={}", STANDARD.encode(signature))
}

fn text(token: &[u8]) -> Result<&str, SaslError> {
    str::from_utf8(token).map_err(|_| Malformed)
}

fn decode(text: &str) -> Result<Vec<u8>, SaslError> {
    STANDARD.decode(text).map_err(|_| Malformed)
}

fn attribute<'a>(
    parts: &mut impl Iterator<Item = &'a str>,
    prefix: &str,
) -> Result<&'a str, SaslError> {
    parts.next().and_then(|it| it.strip_prefix(prefix)).filter(|it| !it.is_empty()).ok_or(Malformed)
}

fn unescape(name: &str) -> Result<String, SaslError> {
    if !name.split('=').skip(1).all(|rest| rest.starts_with("2C") || rest.starts_with("3D")) {
        return Err(Malformed);
    }
    Ok(name.replace("=2C", ",").replace("=3D", "="))
}
