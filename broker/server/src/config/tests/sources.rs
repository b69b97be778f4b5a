use std::io::Write;
use std::path::Path;

use klamm_wire::NodeId;

use crate::config::environment::{Meaning, meaning, variable_for};
use crate::config::{Config, ConfigError, Loaded};

const THREE_NODES: &str = include_str!("three-nodes.properties");
const KAFKA_SAMPLE: &str = include_str!("kafka-sample.properties");

fn load(text: &str, variables: &[(&str, &str)], overrides: &[&str]) -> Result<Loaded, ConfigError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    let variables = variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    let overrides: Vec<_> = overrides.iter().map(|&text| text.to_owned()).collect();
    Config::load(Some(file.path()), variables, &overrides)
}

#[test]
fn a_file_for_one_of_three_kafka_nodes_loads_without_a_warning() {
    let Loaded { config, warnings } = load(THREE_NODES, &[], &[]).unwrap();
    assert_eq!(warnings, [""; 0]);
    assert_eq!((config.node_id, config.rack.as_deref()), (NodeId(1), Some("zone-a")));
    assert_eq!(config.data_dir, Path::new("data/1"));
    assert_eq!(config.quorum.first_voters.len(), 3);
    assert_eq!(config.raft_listener().advertised.to_string(), "127.0.0.1:19093");
    assert_eq!(config.file["default.replication.factor"], "3");
    assert!(config.may_vote && config.replication.rack_aware_reads);
    assert_eq!(config.file["min.insync.replicas"], "2");
    assert_eq!(Config::from_settings(config.file.clone()).unwrap(), config);
}

#[test]
fn kafkas_sample_file_makes_a_cluster_of_one_with_a_warning_for_each_idle_setting() {
    let Loaded { config, warnings } = load(KAFKA_SAMPLE, &[], &[]).unwrap();
    let [voter] = &config.quorum.first_voters[..] else { panic!("{:?}", config.quorum) };
    assert_eq!((voter.id, voter.address.to_string().as_str()), (NodeId(1), "localhost:9093"));
    assert_eq!(warnings.len(), 7, "{warnings:#?}");
    assert!(warnings[0].contains("line 11: num.io.threads has no effect"), "{warnings:#?}");
}

#[test]
fn the_command_line_wins_over_the_environment_over_the_file() {
    let variables = [("KAFKA_BROKER_RACK", "from-variable")];
    let rack = |overrides| load(THREE_NODES, &variables, overrides).unwrap().config.rack;
    assert_eq!(rack(&[]).unwrap(), "from-variable");
    assert_eq!(rack(&["broker.rack=first", "broker.rack=a=b"]).unwrap(), "a=b");
    assert_eq!(rack(&["broker.rack="]), None);
}

#[test]
fn only_the_winning_value_is_checked_and_warned_about() {
    let file = format!("{THREE_NODES}num.partitions=many\nnum.io.threads=1\n");
    let variables = [("KAFKA_NUM_PARTITIONS", "4"), ("KAFKA_NUM_IO_THREADS", "2")];
    let Loaded { config, warnings } = load(&file, &variables, &[]).unwrap();
    assert_eq!((config.topics.default_partitions, warnings.len()), (4, 1));
}

#[test]
fn quotes_and_trailing_comments_stay_in_the_value_with_a_warning() {
    for rack in ["\"zone-a\"", "'zone-a'", "zone-a # the first"] {
        let loaded = load(&format!("{THREE_NODES}broker.rack={rack}"), &[], &[]).unwrap();
        assert_eq!(loaded.config.rack.unwrap(), rack);
        let [repeated, warning] = &loaded.warnings[..] else { panic!("{:?}", loaded.warnings) };
        assert!(repeated.contains("set again in line 15"), "{repeated}");
        assert!(warning.contains("line 15: broker.rack is taken as"), "{warning}");
    }
}

#[test]
fn variables_are_named_as_in_kafkas_image() {
    for (variable, setting) in [
        ("KAFKA_NODE_ID", "node.id"),
        ("KAFKA_LISTENER_NAME_A__B_SCRAM___SHA___256_X", "listener.name.a_b.scram-sha-256.x"),
    ] {
        assert_eq!(meaning(variable), Meaning::Setting(setting.to_owned()));
        assert_eq!(variable_for(setting), variable);
    }
}

#[test]
fn variables_alone_are_enough_and_listeners_follow_the_advertised_ones() {
    let variables = [
        ("CLUSTER_ID", "4L6g3nShT-eMCtK--X86sw"),
        ("KAFKA_NODE_ID", "7"),
        ("KAFKA_PROCESS_ROLES", "broker"),
        ("KAFKA_ADVERTISED_LISTENERS", "PLAINTEXT://seven:19092"),
        ("KAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS", "one:9093"),
    ];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let config = Config::load(None, variables, &[]).unwrap().config;
    assert_eq!(config.quorum.cluster_id.unwrap(), "4L6g3nShT-eMCtK--X86sw");
    assert_eq!(config.listeners[0].bind.to_string(), ":19092");
}

#[test]
fn advertising_by_variable_leaves_the_listeners_of_the_file_alone() {
    let variables = [("KAFKA_ADVERTISED_LISTENERS", "PLAINTEXT://outside:1")];
    let listener = &load(THREE_NODES, &variables, &[]).unwrap().config.listeners[0];
    assert_eq!(listener.bind.to_string(), "127.0.0.1:19092");
    assert_eq!(listener.advertised.to_string(), "outside:1");
}

#[test]
fn a_stray_variable_gets_one_warning_and_never_an_error() {
    for (variable, value, warning) in [
        ("KAFKA_PORT", "tcp://10.0.0.1:9092", "has no effect"),
        ("KAFKA_PORT_9092_TCP_ADDR", "10.0.0.1", "names no setting"),
        ("KAFKA_", "", "names no setting"),
        ("KAFKA_HEAP_OPTS", "-Xmx1G", "Java"),
        ("KAFKA_LOG4J_ROOT_LOGLEVEL", "WARN", "Java"),
        ("KAFKA_NUM_PARTITONS", "3", "did you mean KAFKA_NUM_PARTITIONS?"),
    ] {
        let warnings =
            load(THREE_NODES, &[(variable, value), ("HOME", "/")], &[]).unwrap().warnings;
        let [only] = &warnings[..] else { panic!("{warnings:?}") };
        assert!(only.starts_with(variable) && only.contains(warning), "{only}");
    }
}

#[test]
fn an_error_says_where_the_setting_was_written() {
    let misspelt = format!("{THREE_NODES}num.partitons=3");
    for (outcome, expected) in [
        (
            load(&misspelt, &[], &[]),
            "line 15: \"num.partitons\" is not a broker setting; did you mean num.partitions?",
        ),
        (load("\na=\\u", &[], &[]), "line 2: \\u needs"),
        (
            load(THREE_NODES, &[("KAFKA_NODE_ID", "x")], &[]),
            "KAFKA_NODE_ID: node.id cannot be \"x\"",
        ),
        (load(THREE_NODES, &[], &["nodeid=1"]), "--override: \"nodeid\" is not"),
        (load(THREE_NODES, &[], &["node.id"]), "--override: \"node.id\" is not of the form"),
        (load(&"#".repeat(2 << 20), &[], &[]), "larger than 1 MiB"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_missing_file_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("absent.properties");
    let message = Config::load(Some(&path), [], &[]).unwrap_err().to_string();
    assert!(message.starts_with(&format!("cannot read {}: ", path.display())), "{message}");
}

#[test]
fn settings_given_directly_are_checked_too() {
    let settings = [("authorizer.class.name".to_owned(), "com.example.Authorizer".to_owned())];
    assert!(matches!(Config::from_settings(settings.into()), Err(ConfigError::Setting(_))));
}
