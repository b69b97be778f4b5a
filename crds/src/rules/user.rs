//! The rules of `User`.

use kube::core::Rule;

use super::field_or;

pub const MAX_NAME_LENGTH: usize = 64;
/// Nothing that has a meaning in a principal, a subject or a list of super users. The brokers' own
/// name has a colon, so no user can have it.
pub const NAME_PATTERN: &str = "^[a-zA-Z0-9][a-zA-Z0-9._@-]*$";

pub fn name_fits() -> Rule {
    Rule::new(format!("size(self.metadata.name) <= {MAX_NAME_LENGTH}"))
        .message(format!("metadata.name has at most {MAX_NAME_LENGTH} characters").as_str())
}

pub fn name_is_not_reserved() -> Rule {
    Rule::new("!has(self.userName) || self.userName != 'ANONYMOUS'")
        .field_path(".userName")
        .message("userName cannot be ANONYMOUS, which stands for clients that do not authenticate")
}

pub fn password_goes_with_scram() -> Rule {
    let authentication = field_or("self", "authentication", "'Scram'");
    Rule::new(format!("!has(self.passwordSecret) || {authentication} == 'Scram'"))
        .field_path(".passwordSecret")
        .message("passwordSecret needs authentication: Scram")
}

pub fn only_the_cluster_has_no_name() -> Rule {
    Rule::new("self.resource == 'Cluster' ? !has(self.name) && !has(self.pattern) : has(self.name)")
        .message("an ACL needs a name, except for the Cluster, which takes no name and no pattern")
}

/// Kafka would take the star as part of the name.
pub fn a_star_stands_alone() -> Rule {
    let pattern = field_or("self", "pattern", "'Literal'");
    Rule::new(format!(
        "!has(self.name) || !self.name.endsWith('*') || (self.name == '*' && {pattern} == 'Literal')"
    ))
    .field_path(".name")
    .message("name can be * alone; for a prefix, leave the * out and set pattern: Prefixed")
}

pub fn rate_is_no_typo(field: &str) -> Rule {
    Rule::new(format!(
        "!has(self.{field}) || !quantity(string(self.{field})).isLessThan(quantity('1Ki'))"
    ))
    .field_path(format!(".{field}"))
    .message(
        format!("quotas.{field} must be at least 1Ki (bytes a second); check its unit").as_str(),
    )
}
