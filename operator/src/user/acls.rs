//! Which of the ACLs in a spec a user gets.
//!
//! A resource outside its cluster's namespace is allowed only names that begin with its own
//! namespace and a dot. That rests on no other resource, so no later change can make it unsafe.

use std::{collections::BTreeSet, net::IpAddr};

use klamm_crds::{AclOperation, AclPattern, AclPermission, AclResource, AclRule, User};
use klamm_wire::acl::{
    Acl, AclFilter, CLUSTER_NAME, Operation, Pattern, PatternType, Permission, ResourceType, Rule,
    WILDCARD,
};

use crate::report::Problem;

fn principal(user: &User) -> String {
    format!("User:{}", user.user_name())
}

/// Every ACL of the user, and none of another.
pub fn filter(user: &User) -> AclFilter {
    AclFilter { principal: Some(principal(user)), ..AclFilter::default() }
}

/// What the user should have, given what it has, and why that is not all that the spec says.
pub fn wanted(user: &User, live: &BTreeSet<Acl>) -> (BTreeSet<Acl>, Vec<Problem>) {
    let (mut acls, mut problems, mut lacks_a_denial) = (BTreeSet::new(), Vec::new(), false);
    for (index, rule) in user.spec.acls.iter().enumerate() {
        match check_reach(user, rule).and_then(|()| expand(user, rule)) {
            Ok(expanded) => acls.extend(expanded),
            Err(problem) => {
                lacks_a_denial |= rule.permission == AclPermission::Deny;
                let message = format!("spec.acls[{index}] {}", problem.message);
                problems.push(Problem { message, ..problem });
            }
        }
    }
    if lacks_a_denial {
        // Nothing may be opened that the faulty rule was to keep closed.
        acls.retain(|acl| acl.rule.permission == Permission::Deny || live.contains(acl));
        acls.extend(live.iter().filter(|acl| acl.rule.permission == Permission::Deny).cloned());
    }
    (acls, problems)
}

fn check_reach(user: &User, rule: &AclRule) -> Result<(), Problem> {
    let Some(home) = user.guest_namespace() else { return Ok(()) };
    let is_within = match &rule.name {
        _ if rule.permission == AclPermission::Deny => true,
        _ if rule.resource == AclResource::Cluster => {
            rule.operations.iter().all(|it| *it == AclOperation::IdempotentWrite)
        }
        name => name.as_ref().is_some_and(|name| name.starts_with(&format!("{home}."))),
    };
    let message = format!(
        "is left out: outside the cluster's namespace, a User is allowed only names that begin \
         with \"{home}.\", and only IdempotentWrite on the cluster"
    );
    if is_within { Ok(()) } else { Err(Problem::fault("AclNotAllowed", message)) }
}

fn expand(user: &User, rule: &AclRule) -> Result<Vec<Acl>, Problem> {
    let invalid = |message: String| Problem::fault("InvalidAcl", message);
    let resource_type = match rule.resource {
        AclResource::Topic => ResourceType::Topic,
        AclResource::Group => ResourceType::Group,
        AclResource::TransactionalId => ResourceType::TransactionalId,
        AclResource::Cluster => ResourceType::Cluster,
    };
    let pattern_type = match rule.pattern {
        AclPattern::Literal => PatternType::Literal,
        AclPattern::Prefixed => PatternType::Prefixed,
    };
    let permission = match rule.permission {
        AclPermission::Allow => Permission::Allow,
        AclPermission::Deny => Permission::Deny,
    };
    let host = match rule.host.as_deref() {
        None | Some(WILDCARD) => WILDCARD.to_owned(),
        Some(host) => {
            let address = host.parse::<IpAddr>();
            address
                .map_err(|_| invalid(format!("has the host {host:?}, which is no IP address")))?
                .to_string()
        }
    };
    let name = rule.name.clone().unwrap_or_else(|| CLUSTER_NAME.to_owned());
    let pattern = Pattern { resource_type, pattern_type, name };
    let acl = |wanted: &AclOperation| {
        let operation = operation(*wanted);
        if operation != Operation::All && !resource_type.operations().contains(&operation) {
            return Err(invalid(format!(
                "has {operation}, which means nothing for a {resource_type}"
            )));
        }
        let rule = Rule { principal: principal(user), host: host.clone(), operation, permission };
        Ok(Acl { pattern: pattern.clone(), rule })
    };
    rule.operations.iter().map(acl).collect()
}

fn operation(operation: AclOperation) -> Operation {
    match operation {
        AclOperation::All => Operation::All,
        AclOperation::Read => Operation::Read,
        AclOperation::Write => Operation::Write,
        AclOperation::Create => Operation::Create,
        AclOperation::Delete => Operation::Delete,
        AclOperation::Alter => Operation::Alter,
        AclOperation::Describe => Operation::Describe,
        AclOperation::ClusterAction => Operation::ClusterAction,
        AclOperation::DescribeConfigs => Operation::DescribeConfigs,
        AclOperation::AlterConfigs => Operation::AlterConfigs,
        AclOperation::IdempotentWrite => Operation::IdempotentWrite,
    }
}
