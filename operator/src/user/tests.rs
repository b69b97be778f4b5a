use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_client::security::settings::ClientProperties;
use klamm_crds::{KafkaCluster, User};
use klamm_wire::sasl::{Hash, Secret};
use serde_json::{Value, from_value, json};

use super::{
    CLIENT_PROPERTIES, LIBRDKAFKA_PROPERTIES,
    finalize::deletion_of,
    observe::{Live, Observed},
    plan::{Step, admit, plan, removal},
};
use crate::{
    cluster_ref::Referent,
    deletion::Deletion,
    directory::Standing,
    pki::{Credential, TLS, Usage},
    report::Problem,
    rivalry::conflict,
    secrets::{Entries, Sealed},
};

struct World {
    user: User,
    cluster: KafkaCluster,
    observed: Observed,
    password: Option<Secret>,
    problems: Vec<Problem>,
    now: Timestamp,
}

impl World {
    fn new(namespace: &str, mut spec: Value) -> Self {
        spec["clusterRef"] = json!({"name": "main", "namespace": "kafka"});
        let metadata = json!({"name": "app", "namespace": namespace, "uid": "app"});
        let listener = |name: &str, type_: &str, authentication: &str| json!({"name": name, "type": type_, "tls": true, "authentication": authentication, "bootstrapServers": name});
        let listeners = [
            listener("out", "NodePort", "Scram"),
            listener("in", "Internal", "Scram"),
            listener("mutual", "Internal", "Certificate"),
        ];
        let cluster = json!({
            "metadata": {"name": "main", "namespace": "kafka"},
            "spec": {"replicas": 1, "authorization": {"enabled": true}},
            "status": {"listeners": listeners},
        });
        let mut world = Self {
            user: from_value(json!({"metadata": metadata, "spec": spec})).unwrap(),
            cluster: from_value(cluster).unwrap(),
            observed: Observed::default(),
            password: None,
            problems: Vec::new(),
            now: Timestamp::from_second(1_000_000).unwrap(),
        };
        world.observed.live.acls = Some(BTreeSet::new());
        world.replace_authority();
        world
    }

    fn replace_authority(&mut self) {
        let authority =
            Credential::new_authority("CA", Duration::from_hours(100_000), self.now).unwrap();
        (self.observed.trust, self.observed.authority) = (authority.chain(), Some(authority));
    }

    fn pass(&mut self) -> Vec<Step> {
        let plan = plan(&self.user, &self.cluster, &self.observed, self.now);
        self.take(&plan.steps);
        (self.user.status, self.problems) = (Some(plan.status), plan.problems);
        plan.steps
    }

    fn take(&mut self, steps: &[Step]) {
        for step in steps.iter().cloned() {
            let live = &mut self.observed.live;
            match step {
                Step::CreateAcls(acls) => live.acls.as_mut().unwrap().extend(acls),
                Step::DeleteAcls(acls) => {
                    live.acls.as_mut().unwrap().retain(|it| !acls.contains(it))
                }
                Step::SetQuota(rates) => live.rates = rates,
                Step::Store(secret) => self.observed.secret = Some(*secret),
                Step::SetPassword(it) => {
                    (live.hashes, self.password) = (Hash::ALL.into(), Some(it))
                }
                Step::DeletePassword => (live.hashes, self.password) = (Vec::new(), None),
            }
        }
    }

    fn secret(&self) -> &Entries {
        &self.observed.secret.as_ref().unwrap().data
    }

    fn acls(&self) -> Vec<String> {
        self.observed.live.acls.iter().flatten().map(ToString::to_string).collect()
    }

    fn reasons(&self) -> Vec<&str> {
        self.problems.iter().map(|problem| problem.reason).collect()
    }

    fn bring(&mut self, password: &str) {
        self.observed.password_secret.get_or_insert_default().data.set("password", password);
    }
}

fn rule(resource: &str, name: &str, operation: &str) -> Value {
    json!({"resource": resource, "name": name, "operations": [operation]})
}

#[test]
fn limits_come_before_the_password_and_then_nothing_is_written() {
    let quotas = json!({"produce": "50Mi", "fetch": 50_000_000});
    let mut world =
        World::new("kafka", json!({"acls": [rule("Topic", "t", "Read")], "quotas": quotas}));
    let steps = world.pass();
    assert!(matches!(
        steps[..],
        [Step::CreateAcls(_), Step::SetQuota(_), Step::Store(_), Step::SetPassword(_)]
    ));
    assert_eq!(world.acls(), ["Allow User:app from * to Read Topic t"]);
    assert_eq!(
        world.observed.live.rates.by_key().map(|it| it.1),
        [Some(50 << 20), Some(50_000_000)]
    );
    let (status, password) = (world.user.status.clone().unwrap(), world.password.clone().unwrap());
    assert_eq!(
        (status.bootstrap_servers.as_deref(), world.secret().get("password")),
        (Some("in"), Some(password.expose()))
    );
    assert!(!format!("{steps:?}{status:?}").contains(password.expose()));
    assert_eq!((world.pass(), world.reasons()), (vec![], vec![]));

    world.take(&removal(&world.observed.live));
    assert_eq!(world.observed.live, Live { acls: Some(BTreeSet::new()), ..Live::default() });
    world.pass();
    assert_eq!(
        (world.password.clone(), world.acls().len()),
        (Some(password), 1),
        "drift is undone"
    );
}

#[test]
fn a_password_stays_text_and_reaches_kafka_even_if_the_operator_dies_in_between() {
    let mut world = World::new("kafka", json!({"passwordSecret": {"name": "own"}}));
    world.pass();
    assert_eq!((world.reasons(), &world.observed.secret), (vec!["PasswordNotFound"], &None));
    world.bring("first");
    world.pass();

    let password = r#"a"; b\n='é\1 $(x)"#;
    world.bring(password);
    world.take(&plan(&world.user, &world.cluster, &world.observed, world.now).steps[..1]);
    assert_eq!(world.pass(), [Step::SetPassword(Secret::new(password))]);
    let file =
        ClientProperties::parse(world.secret().get(CLIENT_PROPERTIES).unwrap().as_bytes()).unwrap();
    assert_eq!((file.security.login.unwrap().password.expose(), file.unused), (password, vec![]));
    assert!(
        world
            .secret()
            .get(LIBRDKAFKA_PROPERTIES)
            .unwrap()
            .ends_with(&format!("sasl.password={password}\n"))
    );

    for bad in ["hunter2\n", "", "hunter2\nssl.ca.location=x"] {
        world.bring(bad);
        assert_eq!((world.pass(), world.reasons()), (vec![], vec!["InvalidPassword"]));
        assert!(!world.problems[0].message.contains("hunter2"));
    }
}

#[test]
fn a_certificate_replaces_the_password_and_follows_time_and_its_authority() {
    let mut world = World::new("kafka", json!({}));
    world.pass();
    world.user.spec.authentication = klamm_crds::Credentials::Certificate;
    let changes: [fn(&mut World); 3] =
        [|_| {}, |it| it.now += Duration::from_hours(6000), World::replace_authority];
    for change in changes {
        change(&mut world);
        assert!(matches!(world.pass().last(), Some(Step::Store(_))));
        let held = Credential::read(world.secret(), TLS).unwrap();
        assert_eq!(held.verify(&world.observed.trust, Usage::Client, world.now), Ok(()));
        assert_eq!((held.certificate.common_name.as_deref(), world.pass()), (Some("app"), vec![]));
    }
    assert_eq!((&world.password, world.secret().get("password")), (&None, None));
    let file = ClientProperties::parse(world.secret().get(CLIENT_PROPERTIES).unwrap().as_bytes());
    assert!(file.unwrap().security.tls.is_some());
}

#[test]
fn another_namespace_gets_only_names_of_its_own() {
    let prefixed = |name| json!({"resource": "Topic", "name": name, "pattern": "Prefixed", "operations": ["All"]});
    let on_cluster = |operation| json!({"resource": "Cluster", "operations": [operation]});
    let mut denial = rule("Topic", "*", "Delete");
    denial["permission"] = json!("Deny");
    for (acl, is_allowed) in [
        (rule("Topic", "shop.orders", "Write"), true),
        (prefixed("shop."), true),
        (on_cluster("IdempotentWrite"), true),
        (denial, true),
        (rule("Topic", "payments", "Read"), false),
        (rule("Topic", "*", "Read"), false),
        (rule("Group", "shopping.app", "Read"), false),
        (rule("TransactionalId", "bank.x", "Write"), false),
        (prefixed("shop"), false),
        (on_cluster("Alter"), false),
        (on_cluster("All"), false),
    ] {
        let mut world = World::new("shop", json!({"acls": [acl]}));
        world.pass();
        assert_eq!(
            world.acls().iter().filter(|it| it.contains("User:shop.app ")).count(),
            usize::from(is_allowed),
            "{acl}"
        );
        assert_eq!(world.reasons(), if is_allowed { vec![] } else { vec!["AclNotAllowed"] });
    }
}

#[test]
fn another_namespace_cannot_take_a_super_users_name() {
    for (namespace, name, is_served) in
        [("shop", "admin", true), ("john", "doe", false), ("kafka", "john.doe", true)]
    {
        let mut world = World::new(namespace, json!({"userName": name}));
        world.cluster.spec.authorization.super_users = vec!["admin".into(), "john.doe".into()];
        assert_ne!(world.user.user_name(), "admin");
        assert_eq!(
            matches!(admit(&world.user, Box::new(world.cluster)), Standing::Served(_)),
            is_served
        );
    }
}

#[test]
fn no_credentials_go_out_while_acls_would_restrict_nothing() {
    for (is_enabled, reason) in [(false, "AuthorizationDisabled"), (true, "AuthorizationPending")] {
        let mut world = World::new("kafka", json!({"acls": [rule("Topic", "t", "Read")]}));
        (world.cluster.spec.authorization.enabled, world.observed.live.acls) = (is_enabled, None);
        assert_eq!((world.pass(), world.reasons()), (vec![], vec![reason]));
    }
}

#[test]
fn another_namespace_gets_no_credentials_that_would_have_every_right() {
    for (namespace, reasons) in [("shop", vec!["AuthorizationDisabled"]), ("kafka", vec![])] {
        let mut world = World::new(namespace, json!({}));
        (world.cluster.spec.authorization.enabled, world.observed.live.acls) = (false, None);
        world.pass();
        assert_eq!((world.password.is_some(), world.reasons()), (reasons.is_empty(), reasons));
    }
}

#[test]
fn another_namespace_neither_displaces_nor_inherits_nor_deletes_the_owners_user() {
    let World { user: mut guest, mut cluster, now, .. } = World::new("shop", json!({}));
    let mut owner = World::new("kafka", json!({"userName": "shop.app"})).user;
    guest.metadata.creation_timestamp = Some(Time(now));
    owner.metadata.creation_timestamp = Some(Time(now + Duration::from_hours(1)));
    assert!(conflict(&owner, [&guest].into_iter()).is_none());
    let lost = conflict(&guest, [&owner].into_iter()).unwrap();
    assert!(lost.message.starts_with("The User resource kafka/app has"), "{}", lost.message);

    cluster.spec.allowed_namespaces = vec!["shop".into()];
    cluster.spec.authorization.super_users = vec!["shop.app".into()];
    let referent = Referent::Found(Box::new(cluster));
    assert_eq!(deletion_of(&guest, &referent, &[]), Deletion::LetGo);
    assert_eq!(deletion_of(&owner, &referent, &[guest]), Deletion::Delete(()));
}

#[test]
fn a_faulty_denial_opens_nothing() {
    let denial = json!({"resource": "Topic", "name": "t", "operations": ["Read"], "permission": "Deny", "host": "10.0.0.0/8"});
    let mut world = World::new(
        "kafka",
        json!({"acls": [rule("Topic", "*", "Read"), denial, rule("Group", "g", "Write")]}),
    );
    world.pass();
    assert_eq!((world.acls(), world.reasons()), (vec![], vec!["InvalidAcl"; 2]));
    assert!(world.problems[1].message.starts_with("spec.acls[2] has Write"));
}

#[test]
fn a_secret_of_someone_else_is_neither_read_nor_overwritten() {
    let mut world = World::new("kafka", json!({}));
    let mut theirs = Sealed::default();
    theirs.data.set("password", "theirs");
    world.observed.secret = Some(theirs);
    assert_eq!((world.pass(), world.reasons()), (vec![], vec!["NameConflict"]));
    assert_eq!(world.user.status.unwrap().secret_revision, None);
}

#[test]
fn a_listener_must_take_the_users_credentials() {
    for (listener, reasons) in [("out", vec![]), ("mutual", vec!["ListenerNotFound"])] {
        let mut world = World::new("kafka", json!({"listener": listener}));
        world.pass();
        assert_eq!((world.password.is_some(), world.reasons()), (reasons.is_empty(), reasons));
    }
}
