//! A certificate authority for one test.

use std::fs;
use std::path::PathBuf;

use klamm_client::tls::{Identity, Pem, Tls, TlsSettings};
use klamm_local_tests::Scratch;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
};

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: Scratch,
}

/// A key and its certificate, in one file and in two.
pub struct Issued {
    pub both: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

fn params(name: &str, hosts: &[&str]) -> CertificateParams {
    let mut params =
        CertificateParams::new(Vec::from_iter(hosts.iter().map(|it| it.to_string()))).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = params(name, &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, dir: Scratch::new("authority") };
        fs::write(authority.path(), authority.issuer.pem()).unwrap();
        authority
    }

    pub fn path(&self) -> PathBuf {
        self.dir.path().join("ca.crt")
    }

    pub fn issue(&self, name: &str) -> Issued {
        self.sign(name, params(name, &["127.0.0.1", "localhost"]))
    }

    pub fn issue_for_host(&self, name: &str, host: &str) -> Issued {
        self.sign(name, params(name, &[host]))
    }

    pub fn issue_expired(&self, name: &str) -> Issued {
        let mut params = params(name, &[]);
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
        self.sign(name, params)
    }

    fn sign(&self, name: &str, params: CertificateParams) -> Issued {
        let key = KeyPair::generate().unwrap();
        let (certificate, key) =
            (params.signed_by(&key, &self.issuer).unwrap().pem(), key.serialize_pem());
        let write = |suffix, text: &str| {
            let path = self.dir.path().join(format!("{name}.{suffix}"));
            fs::write(&path, text).unwrap();
            path
        };
        Issued {
            both: write("pem", &format!("{key}{certificate}")),
            certificate: write("crt", &certificate),
            key: write("key", &key),
        }
    }

    /// The settings of a client that trusts this authority alone.
    pub fn trusted(&self, own: Option<&Issued>) -> TlsSettings {
        let identity = own.map(|it| Identity {
            chain: Pem::File(it.certificate.clone()),
            key: Pem::File(it.key.clone()),
        });
        TlsSettings { trust: Some(Pem::File(self.path())), identity, ..Default::default() }
    }

    pub fn tls(&self, own: Option<&Issued>) -> Option<Tls> {
        Some(Tls::new(self.trusted(own)).unwrap())
    }
}
