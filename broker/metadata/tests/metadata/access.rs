//! ACLs, passwords and quotas: how they are stored, and what they mean.

use klamm_metadata::Image;
use klamm_metadata::access::{Direction, Requester};
use klamm_metadata::record::{AclRecord, QuotaRecord};
use klamm_wire::ErrorCode;
use klamm_wire::acl::Operation::{self, *};
use klamm_wire::acl::PatternType::{self, Literal, Prefixed};
use klamm_wire::acl::Permission::{self, Allow, Deny};
use klamm_wire::acl::{Acl, AclFilter, Pattern, Patterns, ResourceType, Rule};
use klamm_wire::messages::alter_client_quotas::{AlterClientQuotasRequest, EntryData, OpData};
use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, ScramCredentialUpsertion,
};
use klamm_wire::messages::create_acls::{AclCreation, CreateAclsRequest};
use klamm_wire::messages::delete_acls::DeleteAclsRequest;
use klamm_wire::quota::{Entity, Party, Rates};
use proptest::prelude::*;

use crate::cluster::Cluster;

const ALICE: Requester = Requester {
    principal: "User:alice",
    address: std::net::IpAddr::V4(std::net::Ipv4Addr::new(10, 0, 0, 1)),
};

pub fn acl(
    permission: Permission,
    operation: Operation,
    pattern_type: PatternType,
    name: &str,
) -> Acl {
    Acl {
        pattern: Pattern { resource_type: ResourceType::Topic, pattern_type, name: name.into() },
        rule: Rule { principal: "User:alice".into(), host: "*".into(), operation, permission },
    }
}

fn image_of(acls: &[Acl]) -> Image {
    let mut image = Image::default();
    image.apply(&Vec::from_iter(
        acls.iter().map(|acl| AclRecord { acl: acl.clone(), exists: true }.into()),
    ));
    image
}

#[test]
fn acls_are_judged_as_kafka_judges_them() {
    let read = acl(Allow, Read, Literal, "orders");
    let of = |principal: &str, host: &str| Acl {
        rule: Rule { principal: principal.into(), host: host.into(), ..read.rule.clone() },
        ..read.clone()
    };
    for (acls, operation, expected) in [
        (vec![], Read, None),
        (vec![acl(Allow, Read, Literal, "order")], Read, None),
        (vec![read.clone()], Read, Some(Allow)),
        (vec![read.clone()], Write, Some(Deny)),
        (vec![read.clone()], Describe, Some(Allow)),
        (vec![read.clone()], DescribeConfigs, Some(Deny)),
        (vec![acl(Allow, AlterConfigs, Literal, "*")], DescribeConfigs, Some(Allow)),
        (vec![acl(Allow, Create, Literal, "*")], Describe, Some(Deny)),
        (vec![read.clone(), acl(Deny, All, Prefixed, "o")], Read, Some(Deny)),
        (
            vec![acl(Allow, All, Prefixed, "ord"), acl(Deny, Read, Literal, "*")],
            Describe,
            Some(Allow),
        ),
        (vec![of("User:bob", "*")], Read, Some(Deny)),
        (vec![of("User:*", "10.0.0.1")], Read, Some(Allow)),
        (vec![of("User:alice", "::ffff:10.0.0.1")], Read, Some(Allow)),
        (vec![of("User:alice", "10.0.0.2")], Read, Some(Deny)),
    ] {
        let verdict =
            image_of(&acls).acls().judge(ALICE, operation, (ResourceType::Topic, "orders"));
        assert_eq!(verdict, expected, "{operation} under {acls:?}");
    }
    assert_eq!(image_of(&[read]).acls().judge(ALICE, Read, (ResourceType::Group, "orders")), None);
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn the_search_finds_what_a_look_at_every_acl_finds(
        acls in prop::collection::vec((any::<[bool; 2]>(), "[abéè]{1,3}"), 0..8),
        name in "[abéè]{0,4}",
    ) {
        let make = |([denies, is_prefix], name): &([bool; 2], String)| {
            acl(if *denies { Deny } else { Allow }, Read, if *is_prefix { Prefixed } else { Literal }, name)
        };
        let acls: Vec<_> = acls.iter().map(make).collect();
        let (image, covering) = (image_of(&acls), acls.iter().filter(|it| it.pattern.covers(&name)));
        let expected = covering.clone().map(|it| it.rule.permission).min();
        prop_assert_eq!(image.acls().judge(ALICE, Read, (ResourceType::Topic, &name)), expected);
        let filter = AclFilter { name: Some(name.clone()), patterns: Patterns::Covering, ..Default::default() };
        let expected = Vec::from_iter(covering.cloned().collect::<std::collections::BTreeSet<_>>());
        prop_assert_eq!(image.acls().matching(&filter), expected);
    }
}

#[test]
fn an_acl_is_stored_once_a_bad_one_is_refused_alone_and_deleting_all_leaves_nothing() {
    let mut cluster = Cluster::new(1, &[]);
    let (empty, good) =
        (cluster.image.acls().clone(), AclCreation::from(acl(Allow, Read, Literal, "t")));
    let creations = vec![
        good.clone(),
        good.clone(),
        AclCreation { principal: "alice".into(), ..good.clone() },
        AclCreation { resource_name: String::new(), ..good.clone() },
        AclCreation { resource_type: ResourceType::Cluster as i8, ..good.clone() },
        AclCreation { operation: 1, ..good.clone() },
        acl(Deny, Read, Prefixed, "*").into(),
    ];
    let results = cluster.call(&CreateAclsRequest { creations }).results;
    let (stored, refused) = results.split_at(2);
    assert!(stored.iter().all(|it| it.error_code.is_ok()));
    assert!(refused.iter().all(|it| it.error_code == ErrorCode::INVALID_REQUEST), "{refused:?}");
    assert_eq!(cluster.image.acls().count(), 1);

    let filters = vec![AclFilter::default().into(); 2];
    let results = cluster.call(&DeleteAclsRequest { filters }).filter_results;
    assert!(results.iter().all(|it| it.matching_acls.len() == 1));
    assert_eq!(*cluster.image.acls(), empty);
}

pub fn password(name: &str) -> ScramCredentialUpsertion {
    ScramCredentialUpsertion {
        name: name.into(),
        mechanism: 1,
        iterations: 4096,
        salt: "s".into(),
        salted_password: vec![1; 32].into(),
    }
}

#[test]
fn a_weak_or_malformed_password_is_refused() {
    let mut cluster = Cluster::new(1, &[]);
    let upsertions = vec![
        password("good"),
        ScramCredentialUpsertion { iterations: 4095, ..password("weak") },
        ScramCredentialUpsertion { mechanism: 2, ..password("short") },
        ScramCredentialUpsertion { mechanism: 3, ..password("unknown") },
        password(""),
        password("twice"),
        password("twice"),
    ];
    let results =
        cluster.call(&AlterUserScramCredentialsRequest { upsertions, deletions: vec![] }).results;
    let unacceptable = ErrorCode::UNACCEPTABLE_CREDENTIAL;
    let expected = [
        ErrorCode::NONE,
        unacceptable,
        unacceptable,
        ErrorCode::UNSUPPORTED_SASL_MECHANISM,
        unacceptable,
        ErrorCode::DUPLICATE_RESOURCE,
    ];
    assert_eq!(Vec::from_iter(results.iter().map(|it| it.error_code)), expected);
    assert_eq!(Vec::from_iter(cluster.image.users().map(|(user, _)| user)), ["good"]);
}

#[test]
fn a_quota_that_would_not_be_kept_is_refused() {
    let mut cluster = Cluster::new(1, &[]);
    for (key, value, is_taken) in [
        ("producer_byte_rate", 0.0, false),
        ("producer_byte_rate", 1.5, false),
        ("producer_byte_rate", f64::NAN, false),
        ("request_percentage", 50.0, false),
        ("consumer_byte_rate", 50.0, true),
    ] {
        let ops = vec![OpData { key: key.into(), value, remove: false }];
        let entries = vec![EntryData { entity: Entity::user("a").to_wire(), ops }];
        let result = cluster
            .call(&AlterClientQuotasRequest { entries, validate_only: false })
            .entries
            .remove(0);
        assert_eq!(result.error_code.is_ok(), is_taken, "{key}={value}");
    }
    assert_eq!(
        cluster.image.quotas().of(&Entity::user("a")),
        Rates { produce: None, fetch: Some(50) }
    );
}

#[test]
fn the_most_specific_quota_applies_in_kafkas_order() {
    let (user, id, default) =
        (Some(Party::named("u")), Some(Party::named("c")), Some(Party::DEFAULT));
    let weakest_first = [
        (&None, &default),
        (&None, &id),
        (&default, &None),
        (&default, &default),
        (&default, &id),
        (&user, &None),
        (&user, &default),
        (&user, &id),
    ];
    let mut image = Image::default();
    for (rate, (of_user, of_id)) in (1..).zip(weakest_first) {
        let entity = Entity { user: of_user.clone(), client_id: of_id.clone() };
        image.apply(&[
            QuotaRecord { entity, rates: Rates { produce: Some(rate), fetch: None } }.into()
        ]);
        let quota = image.quotas().find("u", "c", Direction::Produce).unwrap();
        let sharers = Entity {
            user: of_user.as_ref().and(user.clone()),
            client_id: of_id.as_ref().and(id.clone()),
        };
        assert_eq!((quota.bytes_per_second, quota.sharers), (rate, sharers));
    }
    assert_eq!(image.quotas().find("u", "c", Direction::Fetch), None);
}
