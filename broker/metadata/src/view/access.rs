//! The answers to `DescribeAcls`, `DescribeUserScramCredentials` and `DescribeClientQuotas`.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::ErrorCode;
use klamm_wire::acl::AclFilter;
use klamm_wire::messages::describe_acls::{
    AclDescription, DescribeAclsRequest, DescribeAclsResource, DescribeAclsResponse,
};
use klamm_wire::messages::describe_client_quotas::{
    ComponentData, DescribeClientQuotasRequest, DescribeClientQuotasResponse, EntryData, ValueData,
};
use klamm_wire::messages::describe_user_scram_credentials::{
    CredentialInfo, DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
    DescribeUserScramCredentialsResult,
};
use klamm_wire::quota::{CLIENT_ID, Entity, IP, USER, match_type};

use crate::Image;

pub fn describe_acls(image: &Image, request: &DescribeAclsRequest) -> DescribeAclsResponse {
    let acls = match AclFilter::try_from(request) {
        Ok(filter) => image.acls().matching(&filter),
        Err(fault) => {
            let (error_code, error_message) = (ErrorCode::INVALID_REQUEST, Some(fault));
            return DescribeAclsResponse { error_code, error_message, ..Default::default() };
        }
    };
    let resources = acls.chunk_by(|a, b| a.pattern == b.pattern).map(|same| {
        let acls = same.iter().map(|acl| AclDescription {
            principal: acl.rule.principal.clone(),
            host: acl.rule.host.clone(),
            operation: acl.rule.operation as i8,
            permission_type: acl.rule.permission as i8,
        });
        DescribeAclsResource {
            resource_type: same[0].pattern.resource_type as i8,
            resource_name: same[0].pattern.name.clone(),
            pattern_type: same[0].pattern.pattern_type as i8,
            acls: acls.collect(),
        }
    });
    DescribeAclsResponse {
        resources: resources.collect(),
        error_message: None,
        ..Default::default()
    }
}

pub fn describe_users(
    image: &Image,
    request: &DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    let mut mentions = BTreeMap::<&str, usize>::new();
    for user in request.users.iter().flatten() {
        *mentions.entry(&user.name).or_default() += 1;
    }
    if mentions.is_empty() {
        mentions.extend(image.users().map(|(user, _)| (user, 1)));
    }
    let results = mentions.into_iter().map(|(user, mentions)| {
        let passwords = image.passwords_of(user).filter(|_| mentions == 1);
        let (error_code, message) = match passwords {
            Some(_) => (ErrorCode::NONE, None),
            None if mentions > 1 => {
                (ErrorCode::DUPLICATE_RESOURCE, Some("The user is named twice."))
            }
            None => (ErrorCode::RESOURCE_NOT_FOUND, Some("The user has no password.")),
        };
        let infos = passwords.into_iter().flatten().map(|(&hash, credential)| CredentialInfo {
            mechanism: hash as i8,
            iterations: credential.iterations.cast_signed(),
        });
        DescribeUserScramCredentialsResult {
            user: user.to_owned(),
            error_code,
            error_message: message.map(str::to_owned),
            credential_infos: infos.collect(),
        }
    });
    DescribeUserScramCredentialsResponse {
        results: results.collect(),
        error_message: None,
        ..Default::default()
    }
}

pub fn describe_quotas(
    image: &Image,
    request: &DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    if let Err((error_code, message)) = check_filter(&request.components) {
        let error_message = Some(message.to_owned());
        return DescribeClientQuotasResponse {
            error_code,
            error_message,
            entries: None,
            throttle_time_ms: 0,
        };
    }
    let found = image.quotas().iter().filter(|(entity, _)| matches(request, entity));
    let entries = found.map(|(entity, rates)| {
        let values = rates
            .by_key()
            .into_iter()
            .filter_map(|(key, rate)| Some(ValueData { key: key.to_owned(), value: rate? as f64 }));
        EntryData { entity: entity.to_wire(), values: values.collect() }
    });
    DescribeClientQuotasResponse {
        entries: Some(entries.collect()),
        error_message: None,
        ..Default::default()
    }
}

fn check_filter(components: &[ComponentData]) -> Result<(), (ErrorCode, &'static str)> {
    let mut seen = BTreeSet::new();
    for it in components {
        if ![USER, CLIENT_ID, IP].contains(&it.entity_type.as_str()) {
            return Err((
                ErrorCode::UNSUPPORTED_VERSION,
                "The entity types are user, client-id, ip.",
            ));
        }
        let is_coherent = matches!(
            (it.match_type, &it._match),
            (match_type::EXACT, Some(_)) | (match_type::DEFAULT | match_type::ANY, None)
        );
        if !is_coherent || !seen.insert(&it.entity_type) {
            let message = "Name each entity type once, with a name only for an exact match.";
            return Err((ErrorCode::INVALID_REQUEST, message));
        }
    }
    Ok(())
}

fn matches(request: &DescribeClientQuotasRequest, entity: &Entity) -> bool {
    let has = |wanted: &ComponentData| {
        entity.parts().any(|(kind, party)| {
            kind == wanted.entity_type
                && (wanted.match_type == match_type::ANY || party.name == wanted._match)
        })
    };
    request.components.iter().all(has)
        && (!request.strict || entity.parts().count() == request.components.len())
}
