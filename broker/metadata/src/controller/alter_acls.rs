//! Creates and deletes ACLs.

use klamm_wire::ErrorCode;
use klamm_wire::acl::{Acl, AclFilter, CLUSTER_NAME, PatternType, ResourceType, WILDCARD};
use klamm_wire::messages::create_acls::{
    AclCreation, AclCreationResult, CreateAclsRequest, CreateAclsResponse,
};
use klamm_wire::messages::delete_acls::{
    DeleteAclsFilter, DeleteAclsFilterResult, DeleteAclsMatchingAcl, DeleteAclsRequest,
    DeleteAclsResponse,
};

use super::draft::Draft;
use super::limits::{MAX_ACLS, MAX_CHANGES_PER_REQUEST, MAX_SWEEPING_FILTERS};
use super::refusal::{Refusal, code_and_message};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::Image;
use crate::record::AclRecord;

impl ControllerRequest for CreateAclsRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<CreateAclsResponse> {
        let admission =
            Refusal::unless_within(self.creations.len(), MAX_CHANGES_PER_REQUEST, "ACLs");
        let mut draft = Draft::new(image);
        let results = self.creations.iter().map(|wanted| {
            let (error_code, error_message) =
                code_and_message(admission.clone().and_then(|()| create(wanted, &mut draft)));
            AclCreationResult { error_code, error_message }
        });
        let results = results.collect();
        draft.decide(CreateAclsResponse { results, throttle_time_ms: 0 })
    }
}

fn create(wanted: &AclCreation, draft: &mut Draft) -> Result<(), Refusal> {
    let acl = Acl::try_from(wanted.clone()).map_err(Refusal::invalid_request)?;
    validate(&acl)?;
    if !draft.image().acls().contains(&acl) {
        Refusal::unless_below(draft.image().acls().count(), MAX_ACLS, "ACLs")?;
        draft.push(AclRecord { acl, exists: true });
    }
    Ok(())
}

fn validate(Acl { pattern, rule }: &Acl) -> Result<(), Refusal> {
    Refusal::unless_named(&pattern.name, "resource's name")?;
    Refusal::unless_named(&rule.principal, "principal")?;
    Refusal::unless_named(&rule.host, "host")?;
    let fault = if pattern.resource_type == ResourceType::Cluster && pattern.name != CLUSTER_NAME {
        "The name of the cluster resource is kafka-cluster."
    } else if pattern.pattern_type == PatternType::Prefixed && pattern.name == WILDCARD {
        "A prefix of * matches only names that start with a star. Use a literal * for all."
    } else if !rule.principal.contains(':') {
        "A principal has a type and a name, as in User:alice."
    } else {
        return Ok(());
    };
    Err(Refusal::invalid_request(fault))
}

impl ControllerRequest for DeleteAclsRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<DeleteAclsResponse> {
        let read = self.filters.iter().filter_map(|it| AclFilter::try_from(it).ok());
        let sweeping = read.filter(|it| it.exact_name().is_none()).count();
        let admission =
            Refusal::unless_within(self.filters.len(), MAX_CHANGES_PER_REQUEST, "filters").and(
                Refusal::unless_within(
                    sweeping,
                    MAX_SWEEPING_FILTERS,
                    "filters with no exact name",
                ),
            );
        let (mut draft, mut matched) = (Draft::new(image), 0);
        let results = self.filters.iter().map(|filter| {
            match admission.clone().and_then(|()| delete(filter, image, &mut draft, &mut matched)) {
                Ok(matching_acls) => DeleteAclsFilterResult {
                    matching_acls,
                    error_code: ErrorCode::NONE,
                    error_message: None,
                },
                Err(Refusal { code, message }) => DeleteAclsFilterResult {
                    error_code: code,
                    error_message: Some(message),
                    matching_acls: Vec::new(),
                },
            }
        });
        let filter_results = results.collect();
        draft.decide(DeleteAclsResponse { filter_results, throttle_time_ms: 0 })
    }
}

/// As in Kafka, each filter lists what it matches in `image`, even if an earlier one took it.
fn delete(
    filter: &DeleteAclsFilter,
    image: &Image,
    draft: &mut Draft,
    matched: &mut usize,
) -> Result<Vec<DeleteAclsMatchingAcl>, Refusal> {
    let within_limit =
        |count| Refusal::unless_within(count, MAX_CHANGES_PER_REQUEST, "matching ACLs");
    within_limit(*matched)?;
    let found = image.acls().matching(&filter.try_into().map_err(Refusal::invalid_request)?);
    *matched += found.len();
    within_limit(*matched)?;
    let deleted = found.into_iter().map(|acl| {
        if draft.image().acls().contains(&acl) {
            draft.push(AclRecord { acl: acl.clone(), exists: false });
        }
        DeleteAclsMatchingAcl {
            error_code: ErrorCode::NONE,
            error_message: None,
            resource_type: acl.pattern.resource_type as i8,
            resource_name: acl.pattern.name,
            pattern_type: acl.pattern.pattern_type as i8,
            principal: acl.rule.principal,
            host: acl.rule.host,
            operation: acl.rule.operation as i8,
            permission_type: acl.rule.permission as i8,
        }
    });
    Ok(deleted.collect())
}
