//! The `klamm` command, aimed at a cluster.

use klamm_local_tests::{Cluster, Program, klamm_binary};
use serde_json::Value;

use crate::clients::installed::Run;

/// Starts a command, whose words `line` has between spaces. It prints JSON.
pub fn start(cluster: &Cluster, line: &str) -> Run {
    Run::start("klamm", command(cluster, line))
}

pub fn command(cluster: &Cluster, line: &str) -> Program {
    Program::new(klamm_binary())
        .env("KAFKA_BOOTSTRAP_SERVERS", cluster.bootstrap())
        .args(line.split(' '))
        .args(["--retry-timeout", "2m", "--output", "json"])
}

pub async fn klamm(cluster: &Cluster, line: &str) -> Value {
    serde_json::from_str(&start(cluster, line).output().await.concat()).unwrap()
}

pub async fn fails_saying(run: Run, words: &str) {
    let (status, said) = run.outcome().await;
    assert!(status.code() == Some(1) && said.contains(words), "{status}, saying:\n{said}");
}
