//! Cuts a broker off on loopback, inside the benchmark's own network namespace.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use klamm_local_tests::{Node, Program};

/// Each broker runs under a group of its own, by which its packets are known.
fn group(node: &Node) -> i32 {
    42_000 + node.id().0
}

pub fn start_marked(node: &Node) {
    let arguments = ["--regid", &group(node).to_string(), "--clear-groups", "--pdeathsig", "KILL"];
    node.start_under(Program::new("setpriv").args(arguments));
}

/// Marks each connection with the group that opens it. A packet's own group will not do: what a
/// closed socket sends again has none, so an old heartbeat would get through.
pub fn track(nodes: &[Node]) -> Result<()> {
    nft("add table ip track; add chain ip track out { type filter hook output priority 0; }")?;
    nodes.iter().map(group).try_for_each(|group| {
        nft(&format!("add rule ip track out ct state new meta skgid {group} ct mark set {group}"))
    })
}

pub fn cut_off(node: &Node) -> Result<()> {
    let ports = node.controller_address().into_iter().chain([node.address()]);
    let ports = ports.map(|address| address.port().to_string()).collect::<Vec<_>>().join(", ");
    // Dropped on arrival, so that the sender learns nothing, as on a dead link.
    nft(&format!(
        "add table ip cut; \
         add chain ip cut in {{ type filter hook input priority 0; }}; \
         add rule ip cut in ct mark {} drop; \
         add rule ip cut in tcp dport {{ {ports} }} drop; \
         add rule ip cut in tcp sport {{ {ports} }} drop",
        group(node)
    ))
}

pub fn heal() -> Result<()> {
    nft("delete table ip cut")
}

fn nft(commands: &str) -> Result<()> {
    let status = Command::new("nft").arg(commands).status().context("running nft")?;
    ensure!(status.success(), "nft failed");
    Ok(())
}
