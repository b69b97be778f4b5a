//! Questions about what no Klamm cluster has: ACLs, SCRAM users and quotas.
//!
//! Kafka's tools ask them in passing, and get the answers of a Kafka that has none of these.

use std::collections::BTreeSet;

use klamm_wire::ErrorCode;
use klamm_wire::messages::create_acls::{AclCreationResult, CreateAclsRequest, CreateAclsResponse};
use klamm_wire::messages::delete_acls::{
    DeleteAclsFilterResult, DeleteAclsRequest, DeleteAclsResponse,
};
use klamm_wire::messages::describe_acls::DescribeAclsResponse;
use klamm_wire::messages::describe_client_quotas::{
    DescribeClientQuotasRequest, DescribeClientQuotasResponse,
};
use klamm_wire::messages::describe_user_scram_credentials::{
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
    DescribeUserScramCredentialsResult,
};

const NO_AUTHORIZER: &str = "No authorizer is configured: ACLs are not built yet.";
const NO_SUCH_USER: &str = "This user has no credential: SASL is not built yet.";
const QUOTA_ENTITY_TYPES: [&str; 3] = ["user", "client-id", "ip"];

pub(super) fn describe_acls() -> DescribeAclsResponse {
    DescribeAclsResponse {
        error_code: ErrorCode::SECURITY_DISABLED,
        error_message: Some(NO_AUTHORIZER.to_owned()),
        ..Default::default()
    }
}

pub(super) fn create_acls(request: &CreateAclsRequest) -> CreateAclsResponse {
    let refusal = AclCreationResult {
        error_code: ErrorCode::SECURITY_DISABLED,
        error_message: Some(NO_AUTHORIZER.to_owned()),
    };
    CreateAclsResponse { results: vec![refusal; request.creations.len()], ..Default::default() }
}

pub(super) fn delete_acls(request: &DeleteAclsRequest) -> DeleteAclsResponse {
    let refusal = DeleteAclsFilterResult {
        error_code: ErrorCode::SECURITY_DISABLED,
        error_message: Some(NO_AUTHORIZER.to_owned()),
        matching_acls: Vec::new(),
    };
    let filter_results = vec![refusal; request.filters.len()];
    DeleteAclsResponse { filter_results, ..Default::default() }
}

pub(super) fn describe_scram_users(
    request: DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    let users: BTreeSet<_> = request.users.into_iter().flatten().map(|user| user.name).collect();
    let results = users.into_iter().map(|user| DescribeUserScramCredentialsResult {
        user,
        error_code: ErrorCode::RESOURCE_NOT_FOUND,
        error_message: Some(NO_SUCH_USER.to_owned()),
        credential_infos: Vec::new(),
    });
    DescribeUserScramCredentialsResponse {
        error_message: None,
        results: results.collect(),
        ..Default::default()
    }
}

pub(super) fn describe_quotas(
    request: &DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    if request.components.iter().all(|it| QUOTA_ENTITY_TYPES.contains(&it.entity_type.as_str())) {
        return DescribeClientQuotasResponse { error_message: None, ..Default::default() };
    }
    DescribeClientQuotasResponse {
        error_code: ErrorCode::UNSUPPORTED_VERSION,
        error_message: Some(format!("The entity types are {}.", QUOTA_ENTITY_TYPES.join(", "))),
        entries: None,
        ..Default::default()
    }
}
