//! Certificates and keys, as they were when they were read.

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::{Pem, TlsError, TlsSettings};
use crate::properties::read_small_file;

const BEGIN: &str = "-----BEGIN ";
const DASHES: &str = "-----";

#[derive(PartialEq, Eq)]
pub struct Material {
    trust: Option<Text>,
    /// The chain and the key.
    identity: Option<(Text, Text)>,
}

#[derive(PartialEq, Eq)]
struct Text {
    origin: String,
    pem: String,
}

impl Material {
    pub(super) fn read(settings: &TlsSettings) -> Result<Self, TlsError> {
        let identity = match &settings.identity {
            Some(it) => Some((Text::read(&it.chain)?, Text::read(&it.key)?)),
            None => None,
        };
        Ok(Self { trust: settings.trust.as_ref().map(Text::read).transpose()?, identity })
    }

    pub fn authorities(&self) -> Result<Option<RootCertStore>, TlsError> {
        let Some(trust) = &self.trust else { return Ok(None) };
        let mut roots = RootCertStore::empty();
        for certificate in trust.certificates()? {
            roots.add(certificate).map_err(|error| trust.fault(error))?;
        }
        Ok(Some(roots))
    }

    /// Fails if the key is not the certificate's, as when only one of them has been renewed yet.
    pub fn identity(&self, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, TlsError> {
        let Some((chain, key)) = &self.identity else { return Ok(None) };
        let identity = CertifiedKey::from_der(chain.certificates()?, key.key()?, provider);
        identity.map(Some).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => key.fault(format_args!(
                "the key is not that of the first certificate in {}",
                chain.origin
            )),
            rustls::Error::InvalidCertificate(_) => chain.fault(error),
            _ => key.fault(error),
        })
    }
}

impl Text {
    fn read(source: &Pem) -> Result<Self, TlsError> {
        let text = match source {
            Pem::Text(text) => text.expose().to_owned(),
            Pem::File(path) => {
                let bytes = read_small_file(path);
                let bytes =
                    bytes.map_err(|error| TlsError(format!("cannot read {source}: {error}")))?;
                encoding_rs::UTF_8.decode(&bytes).0.into_owned()
            }
        };
        if !text.contains(BEGIN) {
            return Err(TlsError(format!(
                "{source} is not PEM; convert a PKCS12 store with `openssl pkcs12 -nodes`, \
                 and a JKS store to PKCS12 first"
            )));
        }
        Ok(Self { origin: source.to_string(), pem: unfolded(&text) })
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, TlsError> {
        match CertificateDer::pem_slice_iter(self.pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(all) if all.is_empty() => Err(self.fault("there is no certificate in it")),
            Ok(all) => Ok(all),
            Err(_) => Err(self.fault("it is cut short or damaged")),
        }
    }

    fn key(&self) -> Result<PrivateKeyDer<'static>, TlsError> {
        if self.pem.contains("ENCRYPTED") {
            return Err(self.fault("the key is encrypted; decrypt it with `openssl pkey`"));
        }
        PrivateKeyDer::from_pem_slice(self.pem.as_bytes())
            .map_err(|_| self.fault("there is no whole private key in it"))
    }

    fn fault(&self, problem: impl std::fmt::Display) -> TlsError {
        TlsError(format!("cannot use {}: {problem}", self.origin))
    }
}

/// Puts each marker on a line of its own. In a properties file the lines of PEM are joined.
fn unfolded(text: &str) -> String {
    let mut pem = String::with_capacity(text.len());
    for part in text.split(DASHES) {
        if part.starts_with("BEGIN ") || part.starts_with("END ") {
            pem.extend([DASHES, part, DASHES]);
        } else {
            pem.extend(part.split_ascii_whitespace());
        }
        pem.push('\n');
    }
    pem
}
