//! TLS on a listener.

use std::sync::Arc;

use klamm_client::tls::{Material, Renewing, TlsError, TlsSettings, explain};
use rustls::ServerConfig;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use tokio_rustls::TlsAcceptor;

use super::Principal;
use super::subject::subject_of;
use crate::api::Hangup;
use crate::config::{ClientAuth, MappingRules, ServerTls};
use crate::env::Stream;

pub(crate) struct TlsGate {
    config: Arc<Renewing<ServerConfig>>,
    mapping: MappingRules,
}

impl TlsGate {
    pub fn new(tls: &ServerTls) -> Result<Self, TlsError> {
        let client_auth = tls.client_auth;
        let build = move |settings: &_, material: &_| configure(settings, material, client_auth);
        Ok(Self {
            config: Renewing::new(tls.settings.clone(), build)?,
            mapping: tls.mapping.clone(),
        })
    }

    pub async fn accept(&self, stream: Stream) -> Result<(Stream, Principal), Hangup> {
        let acceptor = TlsAcceptor::from(self.config.current().await);
        let stream = acceptor.accept(stream).await.map_err(|error| {
            match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(refusal) => Hangup::Tls(explain(refusal)),
                None => Hangup::Io(error),
            }
        })?;
        let principal = match stream.get_ref().1.peer_certificates().and_then(<[_]>::first) {
            Some(certificate) => self.principal_of(certificate).map_err(Hangup::Tls)?,
            None => Principal::anonymous(),
        };
        Ok((Box::new(stream), principal))
    }

    fn principal_of(&self, certificate: &[u8]) -> Result<Principal, String> {
        let subject = subject_of(certificate).ok_or("its certificate's subject cannot be read")?;
        let user = self.mapping.user_of(&subject);
        let user =
            user.ok_or_else(|| format!("none of ssl.principal.mapping.rules matches {subject:?}"))?;
        Ok(Principal::user(&user))
    }
}

fn configure(
    settings: &TlsSettings,
    material: &Material,
    client_auth: ClientAuth,
) -> Result<ServerConfig, TlsError> {
    let provider = settings.provider()?;
    let verifier = match (client_auth, material.authorities()?) {
        (ClientAuth::None, _) => WebPkiClientVerifier::no_client_auth(),
        (_, None) => return Err(TlsError("there is no authority for client certificates".into())),
        (_, Some(roots)) => {
            let builder =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            let builder = if client_auth == ClientAuth::Requested {
                builder.allow_unauthenticated()
            } else {
                builder
            };
            builder.build().map_err(|error| TlsError(error.to_string()))?
        }
    };
    let identity =
        material.identity(&provider)?.ok_or(TlsError("there is no certificate".into()))?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&settings.versions()?)?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    // A resumed session would outlive its client's certificate.
    config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}
