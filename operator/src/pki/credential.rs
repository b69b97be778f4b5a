//! A certificate with its key.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use klamm_client::tls::{Identity, Pem, Tls, TlsSettings};
use klamm_wire::sasl::Secret;
use rustls::{
    RootCertStore,
    client::verify_server_cert_signed_by_trust_anchor,
    crypto::CryptoProvider,
    pki_types::{PrivateKeyDer, UnixTime, pem::PemObject},
    server::{ParsedCertificate, WebPkiClientVerifier},
    sign::CertifiedKey,
};

use super::{Bundle, Certificate};
use crate::secrets::Entries;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Server,
    Client,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Credential {
    pub certificate: Certificate,
    pub intermediates: Bundle,
    pub key: Secret,
}

impl Credential {
    /// From the entries `STEM.crt` and `STEM.key`. An error is a clause.
    pub fn read(entries: &Entries, stem: &str) -> Result<Self, String> {
        let entry =
            |end| entries.get(&format!("{stem}.{end}")).ok_or(format!("it has no {stem}.{end}"));
        let chain = Bundle::parse(entry("crt")?).map_err(|fault| format!("{stem}.crt {fault}"))?;
        let certificate = chain.iter().next().cloned();
        let certificate = certificate.ok_or(format!("{stem}.crt has no certificate in PEM"))?;
        let key = PrivateKeyDer::from_pem_slice(entry("key")?.as_bytes());
        let key = key.map_err(|_| format!("{stem}.key has no unencrypted key in PEM"))?;
        CertifiedKey::from_der(vec![certificate.der.clone()], key, &*provider()?)
            .map_err(|error| format!("{stem}.key does not go with {stem}.crt: {error}"))?;
        let intermediates = chain.iter().skip(1).collect();
        Ok(Self { certificate, intermediates, key: Secret::new(entry("key")?) })
    }

    pub fn write(&self, entries: &mut Entries, stem: &str) {
        entries.set(format!("{stem}.crt"), self.chain().pem());
        entries.set(format!("{stem}.key"), self.key.expose());
    }

    pub fn chain(&self) -> Bundle {
        [&self.certificate].into_iter().chain(self.intermediates.iter()).collect()
    }

    /// As a peer that trusts `authorities` would, but for the host's name.
    pub fn verify(&self, authorities: &Bundle, usage: Usage, now: Timestamp) -> Result<(), String> {
        let (provider, mut roots) = (provider()?, RootCertStore::empty());
        roots.add_parsable_certificates(authorities.iter().map(|it| it.der.clone()));
        let between: Vec<_> = self.intermediates.iter().map(|it| it.der.clone()).collect();
        let now = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
        let der = &self.certificate.der;
        let verified = match usage {
            Usage::Server => ParsedCertificate::try_from(der).and_then(|parsed| {
                let algorithms = provider.signature_verification_algorithms.all;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed, &roots, &between, now, algorithms,
                )
            }),
            Usage::Client => {
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                let verifier = verifier.build().map_err(|error| error.to_string())?;
                verifier.verify_client_cert(der, &between, now).map(drop)
            }
        };
        verified.map_err(|error| self.explain(&error))
    }

    /// rustls tells the time in its words, which would change a status with every pass.
    fn explain(&self, error: &rustls::Error) -> String {
        use rustls::{CertificateError::*, Error::InvalidCertificate};
        match error {
            InvalidCertificate(ExpiredContext { .. }) => {
                format!(
                    "it or its issuer has expired (it lasts until {})",
                    self.certificate.expires
                )
            }
            InvalidCertificate(NotValidYetContext { .. }) => "it is not valid yet".into(),
            InvalidCertificate(UnknownIssuer | BadSignature) => "ca.crt has not issued it".into(),
            other => other.to_string(),
        }
    }

    /// A client that presents `identity`, and takes any host that `trust` vouches for.
    pub fn client(identity: Option<&Self>, trust: &Bundle) -> Result<Tls, String> {
        let text = |bundle: &Bundle| Pem::Text(Secret::new(bundle.pem()));
        let identity = identity
            .map(|it| Identity { chain: text(&it.chain()), key: Pem::Text(it.key.clone()) });
        let trust = Some(text(trust));
        let settings =
            TlsSettings { trust, identity, skips_host_check: true, ..Default::default() };
        Tls::new(settings).map_err(|error| error.to_string())
    }
}

fn provider() -> Result<Arc<CryptoProvider>, String> {
    TlsSettings::default().provider().map_err(|error| error.to_string())
}
