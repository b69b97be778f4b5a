//! The APIs for ACLs, which a cluster with no authorizer refuses.

use std::sync::Arc;

use klamm_metadata::view;
use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_acls::{DescribeAclsRequest, DescribeAclsResponse};

use super::RequestContext;
use super::admin::{Forwarded, forward};
use super::refusal::Refusable;
use crate::broker::Broker;

const NO_AUTHORIZER: &str = "No authorizer is configured, so ACLs would have no effect. Set \
    authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer.";

fn disabled<R: Refusable>(request: &R) -> R::Response {
    request.refuse(ErrorCode::SECURITY_DISABLED, Some(NO_AUTHORIZER.to_owned()))
}

pub(super) fn describe(broker: &Broker, request: &DescribeAclsRequest) -> DescribeAclsResponse {
    match broker.config.security.authorizer {
        Some(_) => view::describe_acls(&broker.image(), request),
        None => disabled(request),
    }
}

pub(super) async fn alter<R: Forwarded>(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: R,
) -> R::Response {
    match broker.config.security.authorizer {
        Some(_) => forward(broker, context, request).await,
        None => disabled(&request),
    }
}
