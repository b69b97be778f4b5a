use std::time::Duration;

use klamm_metadata::settings::{
    BrokerSettings, ConnectionLimits, GroupSettings, Layers, TopicSettings, broker,
};
use klamm_wire::NodeId;

use super::config;
use crate::config::{Address, Config};

type Changes<'a> = &'a [(&'a str, &'a str)];

const VOTERS: &str = "controller.quorum.voters";
const BOOTSTRAP: &str = "controller.quorum.bootstrap.servers";
const PROTOCOLS: &str = "listener.security.protocol.map";

fn assert_refused(cases: &[(Changes, &str)]) {
    for (changes, expected) in cases {
        let message = config(changes).unwrap_err().to_string();
        assert!(message.contains(expected), "{changes:?}: {message}");
    }
}

#[test]
fn addresses_take_names_and_both_ip_versions() {
    for (text, host) in [
        ("broker-1.example_net:1", "broker-1.example_net"),
        ("10.0.0.1:65535", "10.0.0.1"),
        ("[2001:db8::1]:9092", "2001:db8::1"),
        ("[fe80::1%eth0]:9092", "fe80::1%eth0"),
        (":9092", ""),
    ] {
        let address = Address::parse(text).unwrap();
        assert_eq!((address.host.as_str(), address.to_string().as_str()), (host, text));
    }
    for text in ["", "a", "a:", "a:0", "a:65536", "a:-1", "a b:1", "[a]:1", "[::1]", "http://a:1"] {
        assert!(Address::parse(text).is_err(), "{text}");
    }
}

#[test]
fn the_controller_address_is_the_advertised_then_the_voters_then_the_bound_then_the_hostname() {
    let advertised = ("advertised.listeners", "PLAINTEXT://a:1,CONTROLLER://given:2");
    let bound = ("listeners", "PLAINTEXT://:9092,CONTROLLER://[::1]:9093");
    let wildcard = ("listeners", "PLAINTEXT://:9092,CONTROLLER://0.0.0.0:9093");
    let no_voter = (VOTERS, "2@two:9093");
    let cases: [(Changes, &str); 4] = [
        (&[advertised, bound], "given:2"),
        (&[bound], "one:9093"),
        (&[bound, no_voter], "[::1]:9093"),
        (&[wildcard, no_voter], "this-host:9093"),
    ];
    for (changes, expected) in cases {
        let config = config(changes).unwrap();
        assert_eq!(config.raft_listener().advertised.to_string(), expected);
    }
}

#[test]
fn listener_names_match_in_any_case_and_an_empty_host_advertises_the_hostname() {
    let config = config(&[
        ("listeners", "second://:3, controller://:9093, Inside://:9092"),
        ("controller.listener.names", "Controller,second"),
        (PROTOCOLS, "inside : plaintext, CONTROLLER:PLAINTEXT, SECOND:PLAINTEXT, UNUSED:SSL"),
        ("inter.broker.listener.name", "inside"),
    ])
    .unwrap();
    assert_eq!(config.inter_broker_listener, "INSIDE");
    assert_eq!(config.listeners[0].advertised.to_string(), "this-host:9092");
    assert_eq!(config.raft_listener().name, "CONTROLLER");
}

#[test]
fn a_node_that_never_votes_takes_raft_on_its_inter_broker_listener() {
    let changes =
        [("process.roles", "broker"), ("listeners", "PLAINTEXT://:9092"), (VOTERS, "2@two:9093")];
    let config = config(&changes).unwrap();
    assert!(!config.may_vote);
    assert_eq!(config.raft_listener().name, "PLAINTEXT");
}

#[test]
fn only_a_node_whose_every_bootstrap_server_is_itself_is_its_own_first_voter() {
    for (servers, alone) in [
        ("THIS-HOST:9093", true),
        ("localhost:9093,[::1]:9093", true),
        ("localhost:9094", false),
        ("peers:9093", false),
        ("this-host:9093,other:9093", false),
    ] {
        let quorum = config(&[(VOTERS, ""), (BOOTSTRAP, servers)]).unwrap().quorum;
        let ids: Vec<_> = quorum.first_voters.iter().map(|voter| voter.id).collect();
        assert_eq!(ids, Vec::from_iter(alone.then_some(NodeId(1))), "{servers}");
    }
}

#[test]
fn one_port_may_serve_ipv4_and_ipv6() {
    let listeners = "PLAINTEXT://127.0.0.1:9092,CONTROLLER://[::1]:9092";
    assert_eq!(config(&[("listeners", listeners)]).unwrap().listeners.len(), 2);
}

#[test]
fn listeners_that_cannot_work_are_refused_with_the_remedy() {
    let listeners = |value| [("listeners", value)];
    assert_refused(&[
        (&listeners("PLAINTEXT://0.0.0.0:1,CONTROLLER://:2"), "put PLAINTEXT://HOST:1 in advert"),
        (&[("advertised.listeners", "CONTROLLER://[::]:1")], "nobody can connect"),
        (&[("advertised.listeners", "OTHER://a:1")], "names OTHER, which is not in listeners"),
        (&listeners("PLAINTEXT://:1"), "names CONTROLLER, which is not in listeners"),
        (&listeners("CONTROLLER://:2"), "no listener for clients"),
        (&listeners("PLAINTEXT://a:1,CONTROLLER://b:1"), "both use port 1"),
        (&listeners("PLAINTEXT://:1,plaintext://:3,CONTROLLER://:2"), "name of another listener"),
        (&listeners("localhost:9092"), "not of the form NAME://HOST:PORT"),
        (&listeners("PLAINTEXT://localhost"), "has no port"),
        (&listeners("INSIDE://:1,CONTROLLER://:2"), "add INSIDE:PLAINTEXT or INSIDE:SSL to"),
        (&listeners("PLAINTEXT://:1,SSL://:3,CONTROLLER://:2"), "CONTROLLER has no protocol"),
        (&[(PROTOCOLS, "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_SSL")], "TLS needs a certificate"),
        (&[(PROTOCOLS, "PLAINTEXT:PLAINTEXT")], "add CONTROLLER:PLAINTEXT"),
        (&[(PROTOCOLS, "PLAINTEXT:TLS")], "names none of"),
        (&[(PROTOCOLS, "PLAINTEXT:SSL,PLAINTEXT:PLAINTEXT")], "a second protocol"),
        (&[("controller.listener.names", "")], "set controller.listener.names=CONTROLLER"),
        (&[("inter.broker.listener.name", "CONTROLLER")], "to one of PLAINTEXT"),
        (&[("metrics.listener", ":9092")], "metrics.listener and listener PLAINTEXT both use"),
        (&[("metrics.listener", "9404")], "in metrics.listener has no port"),
    ]);
}

#[test]
fn an_identity_or_a_quorum_that_cannot_work_is_refused_with_the_remedy() {
    let broker_only = ("process.roles", "broker");
    assert_refused(&[
        (&[("node.id", "")], "node.id is not set"),
        (&[("broker.id", "2")], "remove broker.id"),
        (&[("process.roles", "controller")], "no separate controllers are needed"),
        (&[broker_only], "in controller.quorum.voters but lacks the controller role"),
        (&[broker_only, (VOTERS, "2@two:1")], "has the controller listener CONTROLLER"),
        (&[(VOTERS, "")], "cannot find a cluster"),
        (&[(VOTERS, "one:9093")], "not of the form ID@HOST:PORT"),
        (&[(VOTERS, "-1@one:9093")], "does not start with a node id"),
        (&[(VOTERS, "1@one:1,1@two:1")], "the id of another voter"),
        (&[(VOTERS, "1@one:1,2@one:1")], "the address of another voter"),
        (&[(VOTERS, "1@0.0.0.0:9093")], "a host that other nodes can reach"),
        (&[(BOOTSTRAP, "peers")], "has no port"),
        (&[("controller.quorum.size", "4")], "expected 3 or 5"),
    ]);
}

#[test]
fn times_that_contradict_each_other_are_refused() {
    assert_refused(&[
        (&[("broker.heartbeat.interval.ms", "2000")], "healthy brokers would be fenced"),
        (&[("replica.lag.time.max.ms", "499")], "replica.fetch.wait.max.ms (500) is above"),
        (&[("group.max.session.timeout.ms", "1")], "no consumer could join"),
    ]);
}

#[test]
fn older_names_still_work() {
    let older = config(&[("node.id", ""), ("broker.id", "1"), ("log.dir", "/old")]).unwrap();
    assert_eq!((older.node_id, older.data_dir.to_str()), (NodeId(1), Some("/old")));
    let both = config(&[("log.dir", "/old"), ("log.dirs", "/new")]).unwrap();
    assert_eq!(both.data_dir.to_str(), Some("/new"));
}

#[test]
fn times_are_read_in_their_own_units_and_never_is_safe_to_wait_for() {
    let config = config(&[
        ("offsets.retention.minutes", "2"),
        ("connections.max.idle.ms", "-1"),
        ("leader.imbalance.check.interval.seconds", "9223372036854775807"),
    ])
    .unwrap();
    assert_eq!(config.groups.offsets_retention, Duration::from_secs(120));
    assert_eq!(config.limits.connection_max_idle, None);
    let interval = config.replication.leader_imbalance_check_interval;
    assert!(std::time::Instant::now().checked_add(interval).is_some());
}

#[test]
fn every_honoured_setting_is_read() {
    // A bound shows only in a group that asks for a value beyond it.
    let extreme_groups = ["", "1", "2147483647"].map(|value| {
        let names = ["session.timeout", "heartbeat.interval", "assignment.interval"];
        names.map(|name| (format!("consumer.{name}.ms"), value.to_owned())).into()
    });
    let all_that_is_read = |config: Config| {
        let layers = Layers::of_file(&config.file);
        let groups = extreme_groups.each_ref().map(|it| GroupSettings::resolve(&layers, Some(it)));
        let running = (
            BrokerSettings::resolve(&layers),
            TopicSettings::resolve(&layers),
            ConnectionLimits::resolve(&layers),
            groups,
        );
        (Config { file: Default::default(), ..config }, running)
    };
    let outcome =
        |changes: Changes| config(changes).map(all_that_is_read).map_err(|e| e.to_string());
    let unchanged = outcome(&[]);
    let nothing = Default::default();
    for setting in broker::ALL {
        let next = Layers::of_file(&nothing).integer(setting).map(|n| (n - 1).to_string());
        let samples = [
            "false",
            "5",
            "broker",
            "range",
            "disabled",
            "10.0.0.1:5",
            broker::RACK_AWARE_SELECTOR,
        ];
        let is_valid = |value: &&str| {
            klamm_metadata::settings::validate_static_broker_setting(setting.name, value).is_ok()
        };
        let sample = next.as_deref().into_iter().chain(samples).find(is_valid).unwrap();
        assert_ne!(outcome(&[(setting.name, sample)]), unchanged, "{}", setting.name);
    }
}

#[test]
fn the_consumer_protocols_settings_take_kafkas_spellings_and_must_fit_together() {
    let (assignors, policy) = ("group.consumer.assignors", "group.consumer.migration.policy");
    let read = |changes: Changes| {
        let groups = config(changes).unwrap().groups.consumer;
        (groups.assignors.join(" "), groups.may_upgrade, groups.may_downgrade)
    };
    assert_eq!(read(&[]), ("uniform range".into(), true, true));
    let by_class = (assignors, "org.apache.kafka.coordinator.group.assignor.RangeAssignor, range");
    assert_eq!(read(&[by_class, (policy, "UPGRADE")]), ("range".into(), true, false));
    assert_eq!(read(&[(policy, "disabled")]), ("uniform range".into(), false, false));
    assert_refused(&[
        (&[(assignors, "uniform,com.example.Mine")], "loads no Java classes"),
        (&[(policy, "both")], "one of bidirectional"),
        (&[("group.consumer.session.timeout.ms", "6000")], "group.consumer.min.session.timeout.ms"),
        (&[("group.consumer.max.heartbeat.interval.ms", "1")], "is above"),
    ]);
}
