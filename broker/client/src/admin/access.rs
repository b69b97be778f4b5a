//! ACLs, passwords and quotas.

use std::collections::BTreeMap;

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::acl::{Acl, AclFilter};
use klamm_wire::messages::alter_client_quotas::{AlterClientQuotasRequest, EntryData, OpData};
use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::delete_acls::DeleteAclsRequest;
use klamm_wire::messages::describe_acls::DescribeAclsRequest;
use klamm_wire::messages::describe_client_quotas::DescribeClientQuotasRequest;
use klamm_wire::messages::describe_user_scram_credentials::DescribeUserScramCredentialsRequest;
use klamm_wire::quota::{Entity, Rates, whole_rate};
use klamm_wire::sasl::{Credential, Hash, SALT_BYTES, Secret};

use crate::{Admin, Result};

impl Admin {
    /// In order. ACLs of a kind that this release does not know are left out.
    pub async fn acls(&self, filter: &AclFilter) -> Result<Vec<Acl>> {
        let request = &DescribeAclsRequest::from(filter.clone());
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            answer.check(
                "the ACLs",
                answer.body.error_code,
                answer.body.error_message.as_deref(),
            )?;
            Ok(answer.body.resources)
        };
        let resources = self.cluster.retry(attempt).await?;
        let found = resources.into_iter().flat_map(|resource| {
            resource.acls.into_iter().map(move |it| AclCreation {
                resource_type: resource.resource_type,
                resource_name: resource.resource_name.clone(),
                resource_pattern_type: resource.pattern_type,
                principal: it.principal,
                host: it.host,
                operation: it.operation,
                permission_type: it.permission_type,
            })
        });
        Ok(sorted(found))
    }

    /// Whether every live broker has an authorizer. The `filter` only keeps their answers small.
    pub async fn all_enforce(&self, filter: &AclFilter) -> Result<bool> {
        let request = &DescribeAclsRequest::from(filter.clone());
        let attempt = |deadline| async move {
            let answers = self.call_every_broker(request, deadline).await?;
            Ok(answers.iter().all(|it| it.body.error_code != ErrorCode::SECURITY_DISABLED))
        };
        self.cluster.retry(attempt).await
    }

    /// One that exists is no error.
    pub async fn create_acls(&self, acls: &[Acl]) -> Result<()> {
        let request =
            &CreateAclsRequest { creations: acls.iter().cloned().map(Into::into).collect() };
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            acls.iter().zip(&answer.body.results).try_for_each(|(acl, result)| {
                answer.check(acl, result.error_code, result.error_message.as_deref())
            })
        };
        self.cluster.retry(attempt).await
    }

    /// Returns those that matched.
    pub async fn delete_acls(&self, filters: &[AclFilter]) -> Result<Vec<Acl>> {
        let request =
            &DeleteAclsRequest { filters: filters.iter().cloned().map(Into::into).collect() };
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            for result in &answer.body.filter_results {
                answer.check("the ACLs", result.error_code, result.error_message.as_deref())?;
                for it in &result.matching_acls {
                    answer.check(&it.resource_name, it.error_code, it.error_message.as_deref())?;
                }
            }
            Ok(answer.body.filter_results)
        };
        let results = self.cluster.retry(attempt).await?;
        Ok(sorted(results.into_iter().flat_map(|it| it.matching_acls).map(|it| AclCreation {
            resource_type: it.resource_type,
            resource_name: it.resource_name,
            resource_pattern_type: it.pattern_type,
            principal: it.principal,
            host: it.host,
            operation: it.operation,
            permission_type: it.permission_type,
        })))
    }

    /// Every user that has a password, with the mechanisms that it is for.
    pub async fn scram_users(&self) -> Result<BTreeMap<String, Vec<Hash>>> {
        let attempt = |deadline| async move {
            let request = DescribeUserScramCredentialsRequest { users: None };
            let answer = self.cluster.call_any(&request, deadline).await?;
            answer.check(
                "the users",
                answer.body.error_code,
                answer.body.error_message.as_deref(),
            )?;
            Ok(answer.body.results)
        };
        let users = self.cluster.retry(attempt).await?.into_iter().map(|it| {
            let hashes = it.credential_infos.iter().filter_map(|it| Hash::from_code(it.mechanism));
            (it.user, hashes.collect())
        });
        Ok(users.collect())
    }

    pub async fn set_password(&self, user: &str, hash: Hash, password: &Secret) -> Result<()> {
        let (salt, iterations) =
            (rand::random::<[u8; SALT_BYTES]>(), Credential::DEFAULT_ITERATIONS);
        let upsertions = vec![ScramCredentialUpsertion {
            name: user.to_owned(),
            mechanism: hash as i8,
            iterations: iterations.cast_signed(),
            salted_password: hash.salt_password(password, &salt, iterations),
            salt: Bytes::copy_from_slice(&salt),
        }];
        self.alter_password(&AlterUserScramCredentialsRequest { upsertions, deletions: vec![] })
            .await
    }

    /// Succeeds if there is none.
    pub async fn delete_password(&self, user: &str, hash: Hash) -> Result<()> {
        let deletions =
            vec![ScramCredentialDeletion { name: user.to_owned(), mechanism: hash as i8 }];
        let request = AlterUserScramCredentialsRequest { deletions, upsertions: vec![] };
        match self.alter_password(&request).await {
            Err(error) if error.code() == Some(ErrorCode::RESOURCE_NOT_FOUND) => Ok(()),
            outcome => outcome,
        }
    }

    async fn alter_password(&self, request: &AlterUserScramCredentialsRequest) -> Result<()> {
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            let result = answer.only(&answer.body.results)?;
            let subject = format!("user {}", result.user);
            answer.check(subject, result.error_code, result.error_message.as_deref())
        };
        self.cluster.retry(attempt).await
    }

    /// The quotas on bytes, of users and client ids.
    pub async fn quotas(&self) -> Result<BTreeMap<Entity, Rates>> {
        let attempt = |deadline| async move {
            let answer =
                self.cluster.call_any(&DescribeClientQuotasRequest::default(), deadline).await?;
            answer.check(
                "the quotas",
                answer.body.error_code,
                answer.body.error_message.as_deref(),
            )?;
            Ok(answer.body.entries.unwrap_or_default())
        };
        let quotas = self.cluster.retry(attempt).await?.into_iter().filter_map(|entry| {
            let mut rates = Rates::default();
            for it in entry.values {
                if let Some(slot) = rates.slot(&it.key) {
                    *slot = whole_rate(it.value);
                }
            }
            Some((Entity::from_wire(&entry.entity).ok()?, rates))
        });
        Ok(quotas.filter(|(_, rates)| !rates.is_empty()).collect())
    }

    /// A rate that is `None` is removed.
    pub async fn set_quota(&self, entity: &Entity, rates: Rates) -> Result<()> {
        let ops = rates.by_key().map(|(key, rate)| OpData {
            key: key.to_owned(),
            value: rate.unwrap_or(0) as f64,
            remove: rate.is_none(),
        });
        let entries = vec![EntryData { entity: entity.to_wire(), ops: ops.into() }];
        let request = &AlterClientQuotasRequest { entries, validate_only: false };
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            let result = answer.only(&answer.body.entries)?;
            let subject = format!("the quota of {entity}");
            answer.check(subject, result.error_code, result.error_message.as_deref())
        };
        self.cluster.retry(attempt).await
    }
}

fn sorted(described: impl Iterator<Item = AclCreation>) -> Vec<Acl> {
    let mut acls: Vec<Acl> = described.filter_map(|it| it.try_into().ok()).collect();
    acls.sort();
    acls.dedup();
    acls
}
