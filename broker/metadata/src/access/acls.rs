//! The cluster's ACLs, judged as Kafka's `StandardAuthorizer` judges them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::Bound;
use std::sync::Arc;

use klamm_wire::acl::{
    Acl, AclFilter, Operation, Pattern, PatternType, Permission, ResourceType, Rule, WILDCARD,
};

const EVERY_USER: &str = "User:*";

type Rules = Arc<BTreeSet<Rule>>;
type ByName = BTreeMap<Arc<str>, Rules>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acls {
    by_kind: BTreeMap<(ResourceType, PatternType), ByName>,
    count: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Requester<'a> {
    /// Such as `User:alice`.
    pub principal: &'a str,
    pub address: IpAddr,
}

impl Acls {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn contains(&self, Acl { pattern, rule }: &Acl) -> bool {
        let names = self.by_kind.get(&(pattern.resource_type, pattern.pattern_type));
        names.and_then(|it| it.get(pattern.name.as_str())).is_some_and(|it| it.contains(rule))
    }

    pub(crate) fn insert(&mut self, Acl { pattern, rule }: &Acl) {
        let names = self.by_kind.entry((pattern.resource_type, pattern.pattern_type)).or_default();
        let rules = Arc::make_mut(names.entry(pattern.name.as_str().into()).or_default());
        self.count += usize::from(rules.insert(rule.clone()));
    }

    pub(crate) fn remove(&mut self, Acl { pattern, rule }: &Acl) {
        let kind = (pattern.resource_type, pattern.pattern_type);
        let Some(names) = self.by_kind.get_mut(&kind) else { return };
        let Some(rules) = names.get_mut(pattern.name.as_str()) else { return };
        self.count -= usize::from(Arc::make_mut(rules).remove(rule));
        if rules.is_empty() {
            names.remove(pattern.name.as_str());
        }
        if names.is_empty() {
            self.by_kind.remove(&kind);
        }
    }

    /// In order, so that those of one pattern come together.
    pub fn matching(&self, filter: &AclFilter) -> Vec<Acl> {
        let mut found = Vec::new();
        // A filter for one name needs no look at the others.
        let bound = filter.exact_name().map_or(Bound::Unbounded, Bound::Included);
        for (&(resource_type, pattern_type), names) in &self.by_kind {
            for (name, rules) in names.range::<str, _>((bound, bound)) {
                let pattern = Pattern { resource_type, pattern_type, name: name.to_string() };
                if filter.matches_pattern(&pattern) {
                    let rules = rules.iter().filter(|rule| filter.matches_rule(rule)).cloned();
                    found.extend(rules.map(|rule| Acl { pattern: pattern.clone(), rule }));
                }
            }
        }
        found
    }

    /// `None` if no ACL is about the resource, for anyone.
    pub fn judge(
        &self,
        who: Requester,
        operation: Operation,
        (resource_type, name): (ResourceType, &str),
    ) -> Option<Permission> {
        let of = |pattern_type| self.by_kind.get(&(resource_type, pattern_type)).into_iter();
        let literal = of(PatternType::Literal).flat_map(|it| [it.get(name), it.get(WILDCARD)]);
        let prefixed = of(PatternType::Prefixed).flat_map(|it| prefixes_of(name, it));
        let (mut is_covered, mut is_allowed) = (false, false);
        for rule in literal.flatten().chain(prefixed).flat_map(|rules| rules.iter()) {
            is_covered = true;
            if applies(rule, who, operation) {
                match rule.permission {
                    Permission::Deny => return Some(Permission::Deny),
                    Permission::Allow => is_allowed = true,
                }
            }
        }
        is_covered.then_some(if is_allowed { Permission::Allow } else { Permission::Deny })
    }

    /// Whether an ACL lets `who` do this to some resource of the type, and no other forbids it.
    pub fn allows_some(&self, who: Requester, operation: Operation, kind: ResourceType) -> bool {
        let of_kind = self.by_kind.iter().filter(|((it, _), _)| *it == kind);
        of_kind.flat_map(|(_, names)| names).any(|(name, rules)| {
            rules.iter().any(|it| it.permission == Permission::Allow && applies(it, who, operation))
                && self.judge(who, operation, (kind, name)) == Some(Permission::Allow)
        })
    }
}

/// The rules under each prefix of `name`, found by skipping back through the sorted names.
fn prefixes_of<'a>(mut name: &'a str, names: &'a ByName) -> impl Iterator<Item = &'a Rules> {
    let mut end = Bound::Included(name);
    std::iter::from_fn(move || {
        loop {
            let (candidate, rules) = names.range::<str, _>((Bound::Unbounded, end)).next_back()?;
            let shared = name.bytes().zip(candidate.bytes()).take_while(|(a, b)| a == b).count();
            name = &name[..name.floor_char_boundary(shared)];
            if name.len() == candidate.len() {
                end = Bound::Excluded(name);
                return Some(rules);
            }
            end = Bound::Included(name);
        }
    })
}

fn applies(rule: &Rule, who: Requester, operation: Operation) -> bool {
    use Operation::{All, Alter, AlterConfigs, Delete, Describe, DescribeConfigs, Read, Write};
    let is_implied = rule.permission == Permission::Allow
        && matches!(
            (rule.operation, operation),
            (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
        );
    let is_host = || rule.host.parse().is_ok_and(|it: IpAddr| it.to_canonical() == who.address);
    (rule.operation == All || rule.operation == operation || is_implied)
        && (rule.principal == who.principal || rule.principal == EVERY_USER)
        && (rule.host == WILDCARD || is_host())
}
