//! TLS from PEM, which is read again when its files change.

mod client;
mod material;
mod renewing;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_wire::sasl::Secret;
use rustls::crypto::{CryptoProvider, ring};
use rustls::{AlertDescription, CertificateError, SupportedProtocolVersion, version};

pub use self::client::Tls;
pub use self::material::Material;
pub use self::renewing::Renewing;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pem {
    File(PathBuf),
    Text(Secret),
}

impl fmt::Display for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Text(_) => f.write_str("the PEM text"),
        }
    }
}

/// Both parts may be the same file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The certificate, and then any intermediate ones.
    pub chain: Pem,
    pub key: Pem,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsSettings {
    /// The authorities that vouch for the other side. Without them a client takes the system's.
    pub trust: Option<Pem>,
    pub identity: Option<Identity>,
    /// Take a trusted certificate whichever host it is for.
    pub skips_host_check: bool,
    /// By Java's names, such as `TLSv1.3`. Empty for all.
    pub protocols: Vec<String>,
    /// By IANA's names. Empty for all.
    pub cipher_suites: Vec<String>,
}

/// It never quotes what it has read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(pub String);

impl From<rustls::Error> for TlsError {
    fn from(error: rustls::Error) -> Self {
        Self(error.to_string())
    }
}

impl TlsSettings {
    pub fn versions(&self) -> Result<Vec<&'static SupportedProtocolVersion>, TlsError> {
        let known = [("TLSv1.3", &version::TLS13), ("TLSv1.2", &version::TLS12)];
        chosen(&known, &self.protocols, "ssl.enabled.protocols")
    }

    pub fn provider(&self) -> Result<Arc<CryptoProvider>, TlsError> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is the one provider"
        )]
        let provider = ring::default_provider();
        let named = |suite: &rustls::SupportedCipherSuite| {
            (suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_"), *suite)
        };
        let known: Vec<_> = provider.cipher_suites.iter().map(named).collect();
        let cipher_suites = chosen(&known, &self.cipher_suites, "ssl.cipher.suites")?;
        Ok(Arc::new(CryptoProvider { cipher_suites, ..provider }))
    }
}

/// As in Java, a list may name more than is supported, as long as something is left.
fn chosen<T: Copy>(
    known: &[(impl AsRef<str>, T)],
    wanted: &[String],
    setting: &str,
) -> Result<Vec<T>, TlsError> {
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|it| it == name);
    let found = known.iter().filter(|(name, _)| is_wanted(name.as_ref()));
    let found: Vec<_> = found.map(|(_, it)| *it).collect();
    if found.is_empty() {
        let names: Vec<_> = known.iter().map(|(name, _)| name.as_ref()).collect();
        return Err(TlsError(format!("{setting} names none of {}", names.join(", "))));
    }
    Ok(found)
}

/// A failed handshake, with the remedy where that is not plain.
pub fn explain(error: &rustls::Error) -> String {
    use AlertDescription::{BadCertificate, CertificateRequired, DecryptError, UnknownCA};
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
    let cause = match error {
        InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            "the peer's certificate is from no authority in the trust store here"
        }
        AlertReceived(CertificateRequired) => "the peer asks for a client certificate",
        AlertReceived(UnknownCA | BadCertificate | DecryptError) => {
            "the peer does not trust the certificate from here"
        }
        InvalidMessage(_) => "the peer may not be speaking TLS",
        _ => return error.to_string(),
    };
    format!("{cause} ({error})")
}
