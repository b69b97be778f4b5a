//! Kafka's ACLs, and the filters that find them.

use std::fmt;

use crate::messages::create_acls::AclCreation;
use crate::{DecodeError, Decoder, EncodeError, Encoder, Field, Format};

/// As a resource's name, a principal's name or a host: every one.
pub const WILDCARD: &str = "*";
/// The name of the one resource of type [`ResourceType::Cluster`].
pub const CLUSTER_NAME: &str = "kafka-cluster";
/// In a filter, for each kind of code.
pub const ANY: i8 = 1;
/// In a filter, for the patterns that apply to a name.
const MATCH: i8 = 2;

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident { $($(#[$mark:meta])* $variant:ident = $code:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(i8)]
        pub enum $name {
            $($(#[$mark])* $variant = $code,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn from_code(code: i8) -> Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|it| *it as i8 == code);
                found.ok_or_else(|| format!("{code} is not the code of a known {}", stringify!($name)))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self, f)
            }
        }

        impl Field for $name {
            fn read_from(input: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
                Self::from_code(i8::read_from(input, format)?).map_err(DecodeError::invalid)
            }

            fn write_to(&self, out: &mut Encoder, format: Format) -> Result<(), EncodeError> {
                (*self as i8).write_to(out, format)
            }
        }
    )*};
}

codes! {
    ResourceType {
        #[default]
        Topic = 2,
        Group = 3,
        Cluster = 4,
        TransactionalId = 5,
        DelegationToken = 6,
        User = 7,
    }

    PatternType {
        #[default]
        Literal = 3,
        Prefixed = 4,
    }

    Operation {
        All = 2,
        #[default]
        Read = 3,
        Write = 4,
        Create = 5,
        Delete = 6,
        Alter = 7,
        Describe = 8,
        ClusterAction = 9,
        DescribeConfigs = 10,
        AlterConfigs = 11,
        IdempotentWrite = 12,
        CreateTokens = 13,
        DescribeTokens = 14,
        TwoPhaseCommit = 15,
    }

    Permission {
        #[default]
        Deny = 2,
        Allow = 3,
    }
}

impl ResourceType {
    /// As a response lists [`Self::operations`].
    pub fn operation_bits(self) -> i32 {
        self.operations().iter().map(|it| it.bit()).sum()
    }

    /// Those that mean something for a resource of this type.
    pub fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            Self::Topic => {
                &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs]
            }
            Self::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::Cluster => &[
                Create,
                Alter,
                Describe,
                ClusterAction,
                DescribeConfigs,
                AlterConfigs,
                IdempotentWrite,
            ],
            Self::TransactionalId => &[Write, Describe, TwoPhaseCommit],
            Self::DelegationToken => &[Describe],
            Self::User => &[CreateTokens, DescribeTokens],
        }
    }
}

impl Operation {
    /// As responses list the operations that a caller may perform.
    pub fn bit(self) -> i32 {
        1 << (self as i8)
    }
}

crate::messages! {
    #[derive(Eq, PartialOrd, Ord)]
    pub struct Acl {
        pattern: Pattern,
        rule: Rule,
    }

    /// The resources that an ACL is about.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct Pattern {
        resource_type: ResourceType,
        pattern_type: PatternType,
        name: String,
    }

    /// What an ACL says of them.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct Rule {
        /// Such as `User:alice`.
        principal: String,
        host: String,
        operation: Operation,
        permission: Permission,
    }
}

impl Pattern {
    pub fn covers(&self, name: &str) -> bool {
        match self.pattern_type {
            PatternType::Literal => self.name == name || self.name == WILDCARD,
            PatternType::Prefixed => name.starts_with(&self.name),
        }
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Pattern { resource_type, pattern_type, name } = &self.pattern;
        let Rule { principal, host, operation, permission } = &self.rule;
        let star = if *pattern_type == PatternType::Prefixed { "*" } else { "" };
        write!(
            f,
            "{permission} {principal} from {host} to {operation} {resource_type} {name}{star}"
        )
    }
}

impl From<Acl> for AclCreation {
    fn from(Acl { pattern, rule }: Acl) -> Self {
        Self {
            resource_type: pattern.resource_type as i8,
            resource_name: pattern.name,
            resource_pattern_type: pattern.pattern_type as i8,
            principal: rule.principal,
            host: rule.host,
            operation: rule.operation as i8,
            permission_type: rule.permission as i8,
        }
    }
}

impl TryFrom<AclCreation> for Acl {
    type Error = String;

    fn try_from(it: AclCreation) -> Result<Self, String> {
        let pattern = Pattern {
            resource_type: ResourceType::from_code(it.resource_type)?,
            pattern_type: PatternType::from_code(it.resource_pattern_type)?,
            name: it.resource_name,
        };
        let rule = Rule {
            principal: it.principal,
            host: it.host,
            operation: Operation::from_code(it.operation)?,
            permission: Permission::from_code(it.permission_type)?,
        };
        Ok(Self { pattern, rule })
    }
}

/// Each part that is `None` matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AclFilter {
    pub resource_type: Option<ResourceType>,
    pub name: Option<String>,
    pub patterns: Patterns,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub permission: Option<Permission>,
}

/// How a filter's name is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Patterns {
    #[default]
    OfAnyType,
    Of(PatternType),
    /// Those that apply to a resource of that name.
    Covering,
}

impl AclFilter {
    /// Matches `acl` alone.
    pub fn exactly(Acl { pattern, rule }: Acl) -> Self {
        Self {
            resource_type: Some(pattern.resource_type),
            name: Some(pattern.name),
            patterns: Patterns::Of(pattern.pattern_type),
            principal: Some(rule.principal),
            host: Some(rule.host),
            operation: Some(rule.operation),
            permission: Some(rule.permission),
        }
    }

    /// The name that every matching pattern has, if there is one.
    pub fn exact_name(&self) -> Option<&str> {
        self.name.as_deref().filter(|_| self.patterns != Patterns::Covering)
    }

    pub fn matches_pattern(&self, pattern: &Pattern) -> bool {
        let has_the_name = self.name.as_ref().is_none_or(|name| match self.patterns {
            Patterns::Covering => pattern.covers(name),
            _ => *name == pattern.name,
        });
        has_the_name
            && self.resource_type.is_none_or(|it| it == pattern.resource_type)
            && !matches!(self.patterns, Patterns::Of(other) if other != pattern.pattern_type)
    }

    pub fn matches_rule(&self, rule: &Rule) -> bool {
        self.principal.as_ref().is_none_or(|it| *it == rule.principal)
            && self.host.as_ref().is_none_or(|it| *it == rule.host)
            && self.operation.is_none_or(|it| it == rule.operation)
            && self.permission.is_none_or(|it| it == rule.permission)
    }
}

fn unless_any<T>(code: i8, read: fn(i8) -> Result<T, String>) -> Result<Option<T>, String> {
    (code != ANY).then(|| read(code)).transpose()
}

/// Two messages spell a filter out, with the same fields.
macro_rules! filter_messages {
    ($($message:ty),*) => {$(
        impl TryFrom<&$message> for AclFilter {
            type Error = String;

            fn try_from(it: &$message) -> Result<Self, String> {
                Ok(Self {
                    resource_type: unless_any(it.resource_type_filter, ResourceType::from_code)?,
                    name: it.resource_name_filter.clone(),
                    patterns: match it.pattern_type_filter {
                        ANY => Patterns::OfAnyType,
                        MATCH => Patterns::Covering,
                        code => Patterns::Of(PatternType::from_code(code)?),
                    },
                    principal: it.principal_filter.clone(),
                    host: it.host_filter.clone(),
                    operation: unless_any(it.operation, Operation::from_code)?,
                    permission: unless_any(it.permission_type, Permission::from_code)?,
                })
            }
        }

        impl From<AclFilter> for $message {
            fn from(it: AclFilter) -> Self {
                Self {
                    resource_type_filter: it.resource_type.map_or(ANY, |it| it as i8),
                    resource_name_filter: it.name,
                    pattern_type_filter: match it.patterns {
                        Patterns::OfAnyType => ANY,
                        Patterns::Covering => MATCH,
                        Patterns::Of(pattern_type) => pattern_type as i8,
                    },
                    principal_filter: it.principal,
                    host_filter: it.host,
                    operation: it.operation.map_or(ANY, |it| it as i8),
                    permission_type: it.permission.map_or(ANY, |it| it as i8),
                }
            }
        }
    )*};
}

filter_messages!(
    crate::messages::describe_acls::DescribeAclsRequest,
    crate::messages::delete_acls::DeleteAclsFilter
);
