//! Certificates, and lists of them.

use std::{collections::BTreeSet, fmt, net::IpAddr, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::jiff::Timestamp;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_parser::{
    extensions::{GeneralName, ParsedExtension},
    parse_x509_certificate,
};

/// A certificate is valid from this long before it was issued, since clocks differ.
pub(super) const BACKDATING_SECONDS: i64 = 300;
const MAX_IN_BUNDLE: usize = 256;

#[derive(Clone, PartialEq)]
pub struct Certificate {
    pub(super) der: CertificateDer<'static>,
    starts: Timestamp,
    pub expires: Timestamp,
    pub common_name: Option<String>,
    /// Host names in lower case, and addresses as Rust prints them.
    pub hosts: BTreeSet<String>,
    key_id: Option<Vec<u8>>,
    issuer_key_id: Option<Vec<u8>>,
}

impl Certificate {
    pub(super) fn parse(der: CertificateDer<'static>) -> Option<Self> {
        let (_, parsed) = parse_x509_certificate(&der).ok()?;
        let (mut hosts, mut key_id, mut issuer_key_id) = (BTreeSet::new(), None, None);
        for extension in parsed.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::SubjectKeyIdentifier(id) => key_id = Some(id.0.to_vec()),
                ParsedExtension::AuthorityKeyIdentifier(id) => {
                    issuer_key_id = id.key_identifier.as_ref().map(|id| id.0.to_vec());
                }
                ParsedExtension::SubjectAlternativeName(names) => {
                    hosts.extend(names.general_names.iter().filter_map(host));
                }
                _ => {}
            }
        }
        let common_name = parsed.subject().iter_common_name().next();
        let common_name = common_name.and_then(|name| name.as_str().ok()).map(str::to_owned);
        // "No expiry" is the last second of the year 9999, which is more than a timestamp holds.
        let [starts, expires] = [parsed.validity().not_before, parsed.validity().not_after]
            .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX));
        Some(Self { der, starts, expires, common_name, hosts, key_id, issuer_key_id })
    }

    /// By the keys' identifiers, which tells the operator's own certificates apart. It is no proof.
    pub fn is_issued_by(&self, authority: &Self) -> bool {
        self.issuer_key_id.is_some() && self.issuer_key_id == authority.key_id
    }

    pub fn has_the_issuer_of(&self, other: &Self) -> bool {
        self.issuer_key_id.is_some() && self.issuer_key_id == other.issuer_key_id
    }

    /// Whether `percent` of its life has passed, or of `validity` if that is shorter.
    pub fn has_used(&self, percent: i32, validity: Duration, now: Timestamp) -> bool {
        let issued = self.starts.as_second() + BACKDATING_SECONDS;
        let validity = i64::try_from(validity.as_secs()).unwrap_or(i64::MAX);
        let life = (self.expires.as_second() - issued).min(validity);
        now >= self.expires || (now.as_second() - issued) * 100 > life * i64::from(percent)
    }

    fn pem(&self) -> String {
        let lines: Vec<_> = self.der.chunks(48).map(|it| BASE64_STANDARD.encode(it)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} until {}", self.common_name, self.expires)
    }
}

fn host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_ascii_lowercase()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            Some(v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    }
}

/// Certificates in order, each once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bundle(Vec<Certificate>);

impl Bundle {
    /// Whatever else is in the text, such as a key, is dropped.
    pub fn parse(pem: &str) -> Result<Self, &'static str> {
        let all = CertificateDer::pem_slice_iter(pem.as_bytes()).take(MAX_IN_BUNDLE + 1);
        let all: Option<Vec<_>> = all.map(|der| Certificate::parse(der.ok()?)).collect();
        match all.ok_or("has a damaged certificate")? {
            all if all.len() > MAX_IN_BUNDLE => Err("has too many certificates"),
            all => Ok(all.iter().collect()),
        }
    }

    /// For text of the operator's own, which is written again if it is of no use.
    pub fn or_empty(pem: Option<&str>) -> Self {
        pem.and_then(|pem| Self::parse(pem).ok()).unwrap_or_default()
    }

    pub fn pem(&self) -> String {
        self.iter().map(Certificate::pem).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Certificate> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.iter().all(|it| self.0.contains(it))
    }

    pub fn and(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }
}

impl<'a> FromIterator<&'a Certificate> for Bundle {
    fn from_iter<I: IntoIterator<Item = &'a Certificate>>(certificates: I) -> Self {
        let mut all = Vec::new();
        for certificate in certificates {
            if !all.contains(certificate) {
                all.push(certificate.clone());
            }
        }
        Self(all)
    }
}
