//! Runs Apache Kafka in place of Klamm, through its own scripts.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm_local_tests::{Cluster, Node, Program};

/// Any 16 bytes in base64.
const CLUSTER_ID: &str = "a2xhbW0tYmVuY2htYXJrcw";

pub async fn format(home: &Path, cluster: &Cluster) -> Result<()> {
    let mut running = Vec::new();
    for node in cluster.nodes() {
        node.unset("metrics.listener");
        node.write_settings();
        let log = node.dir().join("format.log");
        let program = script(home, "kafka-storage.sh", node)?
            .args(["format", "--cluster-id", CLUSTER_ID, "--config", "server.properties"])
            .current_dir(node.dir());
        running.push((program.spawn(&log, &log), log));
    }
    for (mut process, log) in running {
        let status = process.wait().await;
        ensure!(status.success(), "Kafka's format failed:\n{}", fs::read_to_string(log)?);
    }
    Ok(())
}

/// The scripts `exec` the JVM, so the node's process is the broker itself.
pub fn start(home: &Path, node: &Node) -> Result<()> {
    node.start_program(script(home, "kafka-server-start.sh", node)?.arg("server.properties"));
    Ok(())
}

fn script(home: &Path, name: &str, node: &Node) -> Result<Program> {
    let path = home.join("bin").join(name);
    let path = path.canonicalize().with_context(|| format!("no {}", path.display()))?;
    Ok(Program::new(path).env("LOG_DIR", node.dir().join("logs")))
}
