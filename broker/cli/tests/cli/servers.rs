use std::ffi::OsStr;
use std::fs;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;

use crate::harness::{READY, Run, free_ports, json_when, klamm, klamm_alone, klamm_at, numbers};

#[test]
fn dev_runs_three_voters_in_three_racks() {
    let count = |list: &Value| list.as_array().map_or(0, Vec::len);
    let cluster = json_when(klamm("cluster"), |it| count(&it["quorum"]["voters"]) == 3);
    let racks = [0, 1, 2].map(|index| &cluster["brokers"][index]["rack"]);
    assert_eq!(racks, ["zone-a", "zone-b", "zone-c"]);
    assert!(cluster["controller"].is_i64(), "{cluster}");
    let text = klamm("cluster").run().success();
    assert_eq!((text.matches("leader").count(), text.matches("voter").count()), (1, 2), "{text}");
}

#[test]
fn dev_keeps_its_records_in_a_data_directory() {
    let (port, data) = (free_ports(), tempfile::tempdir().unwrap());
    let bootstrap = format!("127.0.0.1:{port}");
    let start = || {
        let mut dev =
            klamm_alone(&format!("dev --port {port} --data-dir")).arg(data.path()).start();
        dev.lines().until(READY);
        dev
    };

    let dev = start();
    klamm_at(&bootstrap, "produce -t kept").run_with(numbers(0..100)).success();
    dev.terminate().success();
    let fewer = format!("dev --brokers 1 --port {port} --data-dir");
    klamm_alone(&fewer).arg(data.path()).run().fails_saying("raise --brokers");

    let dev = start();
    let consumed =
        klamm_at(&bootstrap, "consume -t kept --from-beginning --max-messages 100").run();
    assert_eq!(consumed.success(), numbers(0..100));
    dev.terminate().success();
}

#[test]
fn dev_removes_its_temporary_directory() {
    let (port, temporary) = (free_ports(), tempfile::tempdir().unwrap());
    let entries = || fs::read_dir(temporary.path()).unwrap().count();
    let mut dev = klamm_alone(&format!("dev --brokers 1 --port {port}"))
        .env("TMPDIR", temporary.path())
        .start();
    dev.lines().until(READY);
    assert_eq!(entries(), 1);
    dev.terminate().success();
    assert_eq!(entries(), 0);
}

#[test]
fn dev_names_a_port_that_is_taken() {
    let port = free_ports();
    let _taken = TcpListener::bind(("127.0.0.1", port + 1)).unwrap();
    klamm_alone(&format!("dev --port {port}"))
        .run()
        .fails_saying(&format!("127.0.0.1:{}", port + 1));
}

#[test]
fn a_broker_takes_its_file_then_variables_then_overrides() {
    let (port, directory) = (free_ports(), tempfile::tempdir().unwrap());
    let controller = port + 1;
    let properties = format!(
        "process.roles=broker,controller\n\
         node.id=1\n\
         controller.quorum.voters=1@127.0.0.1:{controller}\n\
         listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}\n\
         controller.listener.names=CONTROLLER\n\
         log.dirs=data\n\
         num.partitions=2\n"
    );
    fs::write(directory.path().join("server.properties"), properties).unwrap();
    let broker = klamm_alone("broker --config server.properties --override num.partitions=4")
        .current_dir(directory.path())
        .envs([("KAFKA_NUM_PARTITIONS", "3"), ("KAFKA_NO_SUCH_THING", "1")])
        .env("UNRELATED", OsStr::from_bytes(b"\xff"))
        .start();

    let bootstrap = format!("127.0.0.1:{port}");
    klamm_at(&bootstrap, "produce -t t").run_with("1\n").success();
    assert_eq!(
        klamm_at(&bootstrap, "topics describe t -o json").run().json()["partition_count"],
        4
    );

    let finished = broker.terminate();
    assert_eq!(finished.stderr.matches("KAFKA_NO_SUCH_THING").count(), 1, "{finished:?}");
    assert!(!finished.stderr.contains('\x1b'), "{finished:?}");
    assert_eq!(finished.success(), "");
}

#[test]
fn a_broker_refuses_a_bad_configuration() {
    klamm_alone("broker --override num.partitons=3").run().fails_saying("num.partitions");
    let directory = tempfile::tempdir().unwrap();
    klamm_alone("broker --config missing")
        .current_dir(directory.path())
        .run()
        .fails_saying("missing");
}
