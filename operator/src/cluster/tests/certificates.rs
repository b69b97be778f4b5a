use std::{collections::BTreeSet, time::Duration};

use klamm_crds::{
    AuthorityPhase::{self, Introducing, Retiring, Steady},
    CertificatesStatus, RENEW_ANNOTATION,
};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::world::{World, crashing, deleted, parse, recovering};
use crate::{
    cluster::{Authorities, certificates::CLIENTS_CA, child::Kind, step::Step},
    pki::{Bundle, CA, Credential, Request, TLS, Usage},
    secrets::{Entries, Sealed},
};

const HOUR: i64 = 3600;
const BOTH: &[Usage] = &[Usage::Server, Usage::Client];

fn spec(certificates: Value) -> Value {
    let listener =
        json!({"name": "apps", "port": 9092, "tls": true, "authentication": "Certificate"});
    json!({"replicas": 3, "listeners": [listener], "certificates": certificates})
}

fn watched(spec: Value) -> World {
    let mut world = World::running(spec);
    world.kubelets.checks_trust = true;
    world
}

impl World {
    fn certificates(&self) -> &CertificatesStatus {
        self.cluster.status.as_ref().unwrap().certificates.as_ref().unwrap()
    }

    fn phases(&self) -> [AuthorityPhase; 2] {
        [self.certificates().brokers_authority.phase, self.certificates().clients_authority.phase]
    }

    fn ask_for_renewal(&mut self, value: &str) {
        self.cluster.annotations_mut().insert(RENEW_ANNOTATION.into(), value.into());
    }

    fn wait(&mut self, seconds: i64) -> Vec<Step> {
        self.second += seconds;
        self.settle()
    }

    fn authorities(&self) -> Authorities {
        Authorities::read(&self.observed.secrets["main-authorities"]).unwrap()
    }

    fn published(&self) -> Bundle {
        Bundle::or_empty(self.child(Kind::ConfigMap, "main-clients-ca")["data"][CA].as_str())
    }

    fn issue(&self, authority: &Credential, usages: &[Usage]) -> Credential {
        let validity = Duration::from_hours(1000);
        let request = Request { common_name: "someone", hosts: &BTreeSet::new(), usages, validity };
        authority.issue(&request, self.now()).unwrap()
    }

    /// A Secret as cert-manager writes it, from a new authority.
    fn bring(&mut self, usages: &[Usage]) -> &mut Entries {
        let authority =
            Credential::new_authority("Own", Duration::from_hours(1000), self.now()).unwrap();
        let mut secret = Sealed { metadata: parse(json!({"name": "own"})), ..Sealed::default() };
        self.issue(&authority, usages).write(&mut secret.data, TLS);
        secret.data.set(CA, authority.chain().pem());
        self.observed.secrets.insert("own".into(), secret);
        &mut self.observed.secrets.get_mut("own").unwrap().data
    }
}

#[test]
fn no_pod_has_an_authoritys_key_and_a_user_cannot_pose_as_a_broker() {
    let world = watched(spec(json!({})));
    let Authorities { brokers, clients, .. } = world.authorities();
    let volumes = world.template("main-a")["spec"]["volumes"].to_string();
    assert!(volumes.contains("main-certificates") && !volumes.contains("main-authorities"));
    for stem in [TLS, "listener-apps"] {
        let key = Credential::read(world.mounted(), stem).unwrap().key;
        assert!(key != brokers.key && key != clients.key);
    }
    let user = world.issue(&clients, &[Usage::Client]);
    let trusts = |file| {
        user.verify(&Bundle::or_empty(world.mounted().get(file)), Usage::Client, world.now())
    };
    assert!(trusts(CLIENTS_CA).is_ok() && trusts(CA).is_err());
    assert!(user.verify(&world.published(), Usage::Server, world.now()).is_err());
    for listener in ["operator", "replication", "controller"] {
        let setting = |name| world.setting(&format!("listener.name.{listener}.ssl.{name}"));
        assert_eq!(setting("client.auth"), Some("required"));
        assert_eq!(setting("truststore.location"), Some("/etc/klamm-tls/ca.crt"));
    }
    let told = format!("{:?}{:?}{:?}", world.observed, world.events, world.cluster.status);
    assert!(!told.contains("PRIVATE KEY"));
}

#[test]
fn certificates_and_authorities_are_renewed_for_years_with_trust_unbroken_and_no_restart() {
    let settings = json!({"validity": "9h", "authorityValidity": "30h", "clientGrace": "2h"});
    let mut world = watched(spec(settings));
    let (first, mut client_trusts) = (world.authorities(), world.published());
    for _ in 0..70 {
        assert_eq!(deleted(&world.wait(HOUR)), [""; 0]);
        // A client that loads the bundle once an hour can always connect.
        let presented = Credential::read(world.files_of("main-a-0"), "listener-apps").unwrap();
        assert_eq!(presented.verify(&client_trusts, Usage::Server, world.now()), Ok(()));
        client_trusts = world.published();
        assert_eq!(world.reason(), "Running");
    }
    let renewed = world.events.iter().filter(|it| it.reason == "AuthorityRenewed").count();
    assert_eq!((renewed, world.pods_created, world.phases()), (6, 3, [Steady; 2]));
    assert!(!world.published().includes(&first.clients.chain()));
    assert_eq!(world.mounted().get(CA), Some(&*world.authorities().brokers.chain().pem()));
}

#[test]
fn a_renewal_survives_the_operators_death_after_any_step() {
    for steps in 1..=3 {
        let mut world = watched(spec(json!({"clientGrace": "0s"})));
        let old = world.mounted().clone();
        world.ask_for_renewal("1");
        for _ in 0..40 {
            world.pass_cut_short(steps);
            world.tick();
        }
        world.settle();
        assert_eq!(world.certificates().renewed_for.as_deref(), Some("1"));
        for file in [CA, CLIENTS_CA] {
            let trusted = Bundle::or_empty(world.files_of("main-c-2000").get(file));
            assert!(
                trusted.iter().count() == 1 && !trusted.includes(&Bundle::or_empty(old.get(file)))
            );
        }
        assert_eq!(world.settle(), [], "a value asks only once");
    }
}

#[test]
fn each_step_waits_for_every_broker_that_runs_and_names_the_one_that_lags() {
    let mut world = watched(spec(json!({"clientGrace": "0s"})));
    world.kubelets.stuck.insert("main-b-1000".into());
    world.set_pod("main-b-1000", recovering());
    world.ask_for_renewal("1");
    world.settle();
    assert_eq!((world.phases(), &world.certificates().renewed_for), ([Introducing; 2], &None));
    let waits = world.certificates().brokers_authority.waiting_for.clone().unwrap();
    assert!(waits.starts_with("every broker to trust the new authority (main-b-1000"), "{waits}");

    world.ask_for_renewal("2");
    world.settle();
    assert_eq!(Bundle::or_empty(world.mounted().get(CA)).iter().count(), 2);
    world.kubelets.stuck.clear();
    world.settle();
    assert_eq!(world.certificates().renewed_for.as_deref(), Some("2"));
}

#[test]
fn a_blocked_roll_and_a_damaged_record_hold_no_renewal_up() {
    let mut spec = spec(json!({"clientGrace": "0s"}));
    let mut world = watched(spec.clone());
    spec["image"] = json!("bad");
    let first = deleted(&world.edit(spec))[0].to_owned();
    world.set_pod(&first, crashing("error: no"));
    world.kubelets.stuck.insert(first);
    world.ask_for_renewal("1");
    world.settle();
    assert_eq!(
        (world.reason(), world.certificates().renewed_for.as_deref()),
        ("BrokerFailed", Some("1"))
    );

    world.write_record("{");
    world.ask_for_renewal("2");
    world.settle();
    assert_eq!(
        (world.reason(), world.certificates().renewed_for.as_deref()),
        ("IdentityUnreadable", Some("2"))
    );
}

#[test]
fn a_broker_that_is_cut_off_is_left_behind_before_the_others_expire() {
    let mut world = World::running(json!({"replicas": 3, "certificates": {"validity": "100h"}}));
    world.kubelets.stuck.insert("main-a-0".into());
    world.set_pod("main-a-0", recovering());
    world.ask_for_renewal("1");
    world.wait(89 * HOUR);
    assert_eq!(world.phases()[0], Introducing);
    world.wait(2 * HOUR);
    assert_eq!(world.files_of("main-b-1000").get("tls.crt"), world.mounted().get("tls.crt"));
    assert!(world.certificates().expiry_time.as_ref().unwrap().0.as_second() > 150 * HOUR);
    assert_eq!(world.phases()[0], Retiring);
    world.wait(2 * HOUR);
    assert_eq!(world.phases()[0], Steady);
}

#[test]
fn an_authority_that_lives_no_longer_than_the_grace_still_gets_to_sign() {
    let mut world = watched(spec(json!({})));
    let first = world.authorities().clients;
    world.edit(spec(json!({"authorityValidity": "720h"})));
    for _ in 0..10 {
        world.wait(100 * HOUR);
    }
    assert!(!world.published().includes(&first.chain()));
}

#[test]
fn clients_get_their_grace_before_each_step() {
    let mut world = watched(spec(json!({"clientGrace": "10h"})));
    let user = world.issue(&world.authorities().clients, &[Usage::Client]);
    world.ask_for_renewal("1");
    for (hours, phase, is_let_in) in [
        (0, Introducing, true),
        (9, Introducing, true),
        (1, Retiring, true),
        (9, Retiring, true),
        (1, Steady, false),
    ] {
        world.wait(hours * HOUR);
        let trusted = Bundle::or_empty(world.files_of("main-a-0").get(CLIENTS_CA));
        assert_eq!(world.phases(), [Steady, phase]);
        assert_eq!(user.verify(&trusted, Usage::Client, world.now()).is_ok(), is_let_in);
    }
}

#[test]
fn what_has_expired_or_was_deleted_heals() {
    let mut world = World::running(spec(json!({"validity": "2h", "authorityValidity": "9h"})));
    for hours in [3, 100] {
        world.second += hours * HOUR;
        assert!(world.mutual_trust().unwrap_err().contains("expired"));
        world.settle();
        assert_eq!((world.mutual_trust(), world.phases()), (Ok(()), [Steady; 2]));
        let presented = Credential::read(world.files_of("main-a-0"), "listener-apps").unwrap();
        assert_eq!(presented.verify(&world.published(), Usage::Server, world.now()), Ok(()));
    }
    world.kubelets.checks_trust = true;
    for secret in ["main-certificates", "main-authorities"] {
        world.observed.secrets.remove(secret);
        assert_eq!(deleted(&world.settle()), [""; 0]);
    }
    assert_eq!((world.warnings("AuthoritiesLost").len(), world.phases()[0]), (1, Steady));
}

#[test]
fn a_brought_secret_comes_changes_its_authority_and_goes_with_trust_unbroken() {
    let mut world = watched(json!({"replicas": 3}));
    let spec = json!({"replicas": 3, "certificates": {"brokerSecret": {"name": "own"}}});
    for _ in 0..2 {
        let brought = world.bring(BOTH).clone();
        assert_eq!(deleted(&world.edit(spec.clone())), [""; 0]);
        assert_eq!(
            ["tls.crt", CA].map(|it| world.files_of("main-a-0").get(it)),
            ["tls.crt", CA].map(|it| brought.get(it))
        );
    }
    world.edit(json!({"replicas": 3}));
    assert_eq!(world.mounted().get(CA), Some(&*world.authorities().brokers.chain().pem()));
}

#[test]
fn a_brought_secret_that_would_not_work_is_named_and_not_used() {
    let mut world = watched(json!({"replicas": 1}));
    let before = world.mounted().clone();
    let other = world.bring(BOTH).clone();
    type Damage = fn(&mut World, &Entries);
    let cases: [(Damage, &str); 6] = [
        (|world, _| drop(world.observed.secrets.remove("own")), "there is none in namespace ns"),
        (|world, _| _ = world.bring(&[Usage::Server]), "not valid for a client"),
        (|world, _| world.bring(BOTH).set(CA, ""), "it has no ca.crt"),
        (|world, _| world.bring(BOTH).set("tls.crt", "text"), "no certificate in PEM"),
        (|world, other| world.bring(BOTH).set(CA, other.get(CA).unwrap()), "has not issued it"),
        (
            |world, other| world.bring(BOTH).set("tls.key", other.get("tls.key").unwrap()),
            "does not go with",
        ),
    ];
    for (damage, words) in cases {
        damage(&mut world, &other);
        world.edit(json!({"replicas": 1, "certificates": {"brokerSecret": {"name": "own"}}}));
        world.assert_not_ready("InvalidCertificate", words);
        assert_eq!(*world.mounted(), before);
    }
}

#[test]
fn a_listeners_own_certificate_needs_no_restart_and_outlasts_its_secret() {
    let mut spec = spec(json!({}));
    let mut world = watched(spec.clone());
    let brought = world.bring(&[Usage::Server]).clone();
    spec["listeners"][0]["certificateSecret"] = json!({"name": "own"});
    assert_eq!(deleted(&world.edit(spec)), [""; 0]);
    world.observed.secrets.remove("own");
    world.settle();
    world.assert_not_ready("InvalidCertificate", "Secret own for listener apps");
    assert_eq!(world.mounted().get("listener-apps.crt"), brought.get("tls.crt"));
    assert!(world.published().includes(&Bundle::or_empty(brought.get(CA))));
}

#[test]
fn a_secret_of_someone_else_or_a_damaged_one_is_left_alone() {
    let mut world = World::new(json!({"replicas": 1}));
    world.observed.secrets.insert("main-certificates".into(), Sealed::default());
    world.settle();
    world.assert_not_ready("NameConflict", "Secret main-certificates");

    let mut world = World::running(json!({"replicas": 1}));
    world.observed.secrets.get_mut("main-authorities").unwrap().data.set("clients.key", "");
    assert!(!world.settle().iter().any(|step| matches!(step, Step::Store(_))));
    world.assert_not_ready("AuthoritiesUnreadable", "clients.key");
}
