//! Reads a user from Kubernetes and from the brokers. The reads are live.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use klamm_client::Admin;
use klamm_crds::{Credentials, KafkaCluster, User};
use klamm_wire::{
    ErrorCode,
    acl::Acl,
    quota::{Entity, Rates},
    sasl::Hash,
};
use kube::ResourceExt;

use super::{Users, acls};
use crate::{
    cluster::{Authorities, Names},
    error::{Error, WhileTrying},
    outage::Reply,
    pki::{Bundle, CA, Credential},
    report::Problem,
    secrets::Sealed,
};

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The Secret of the credentials' name, whoever owns it.
    pub secret: Option<Sealed>,
    pub password_secret: Option<Sealed>,
    /// What clients have to trust.
    pub trust: Bundle,
    /// Read only for a user that has a certificate.
    pub authority: Option<Credential>,
    pub live: Live,
}

/// A user as Kafka has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Live {
    /// `None` if the broker that was asked has no authorizer.
    pub acls: Option<BTreeSet<Acl>>,
    pub hashes: Vec<Hash>,
    pub rates: Rates,
}

pub async fn ask_brokers(user: &User, admin: &Admin) -> klamm_client::Result<Live> {
    let name = user.user_name();
    let acls = match admin.acls(&acls::filter(user)).await {
        Err(error) if error.code() == Some(ErrorCode::SECURITY_DISABLED) => None,
        acls => Some(acls?.into_iter().collect()),
    };
    let hashes = admin.scram_users().await?.remove(&name).unwrap_or_default();
    let rates = admin.quotas().await?.remove(&Entity::user(&name)).unwrap_or_default();
    Ok(Live { acls, hashes, rates })
}

impl Users {
    pub(super) async fn observe(
        &self,
        user: &User,
        cluster: &KafkaCluster,
    ) -> Reply<(Observed, Admin)> {
        let is_new = user.status.as_ref().is_none_or(|status| status.secret_revision.is_none());
        let ask = |admin: Admin| async move {
            let mut live = ask_brokers(user, &admin).await?;
            // In the roll that turns authorization on, one broker does not speak for all.
            if is_new && live.acls.is_some() && !admin.all_enforce(&acls::filter(user)).await? {
                live.acls = None;
            }
            Ok(live)
        };
        Some(match self.outages.call(&self.context, cluster, ask).await? {
            Ok((live, admin)) => self.read(user, cluster, live).await.map(|it| (it, admin)),
            Err(problem) => Err(problem),
        })
    }

    /// Only the user's own namespace is read for a Secret that the spec names.
    async fn read(
        &self,
        user: &User,
        cluster: &KafkaCluster,
        live: Live,
    ) -> Result<Observed, Problem> {
        let (context, names) = (&*self.context, Names::of(cluster));
        let home = &user.namespace().unwrap_or_default();
        let failed = |error: Error| Problem::fault("ReconcileFailed", error.to_string());
        let mut observed = Observed { live, ..Observed::default() };
        observed.secret = Sealed::read(context, home, &user.secret_name()).await.map_err(failed)?;
        if let Some(source) = &user.spec.password_secret {
            observed.password_secret =
                Sealed::read(context, home, &source.name).await.map_err(failed)?;
        }
        if user.spec.authentication == Credentials::Certificate {
            let secret = Sealed::read(context, &names.namespace, &names.authorities()).await;
            let secret = secret.map_err(failed)?.filter(|it| names.has_our_label(&it.metadata));
            observed.authority =
                secret.map(|it| Authorities::read(&it)).transpose()?.map(|it| it.clients);
        }
        let published = context.api::<ConfigMap>(cluster).get(&names.clients_ca()).await;
        let published = published.trying_to(format!("read ConfigMap {}", names.clients_ca()));
        let published = published.map_err(failed)?.data.unwrap_or_default();
        observed.trust = Bundle::or_empty(published.get(CA).map(String::as_str));
        Ok(observed)
    }
}
