//! The ports and settings of a local cluster. No I/O.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const HOST: &str = "127.0.0.1";
const RACKS: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
const MAX_VOTERS: u16 = 3;
/// Each controller port is this far above its broker's client port. It is fixed because the
/// quorum remembers its members' addresses over a restart.
const CONTROLLER_PORT_OFFSET: u16 = 100;

/// Brokers 1 to `brokers`, on consecutive ports from `first_port`.
pub struct Layout {
    brokers: u16,
    first_port: u16,
}

impl Layout {
    pub fn new(brokers: u16, first_port: u16) -> Result<Self> {
        let highest = u16::MAX - CONTROLLER_PORT_OFFSET - (brokers - 1);
        ensure!(
            first_port <= highest,
            "--port can be at most {highest}, to leave room for the other ports"
        );
        Ok(Self { brokers, first_port })
    }

    pub fn ids(&self) -> impl Iterator<Item = u16> {
        1..=self.brokers
    }

    pub fn client_address(&self, id: u16) -> String {
        format!("{HOST}:{}", self.first_port + (id - 1))
    }

    fn controller_address(&self, id: u16) -> String {
        format!("{HOST}:{}", self.first_port + CONTROLLER_PORT_OFFSET + (id - 1))
    }

    pub fn settings(&self, id: u16, root: &Path) -> Result<BTreeMap<String, String>> {
        let directory = broker_directory(root, id);
        let directory =
            directory.to_str().filter(|path| !path.contains(',')).with_context(|| {
                format!(
                    "cannot keep data in {}: pass a --data-dir in UTF-8 with no comma",
                    root.display()
                )
            })?;
        let voter = |id| format!("{id}@{}", self.controller_address(id));
        let voters = Vec::from_iter((1..=self.brokers.min(MAX_VOTERS)).map(voter)).join(",");
        let listeners = format!(
            "PLAINTEXT://{},CONTROLLER://{}",
            self.client_address(id),
            self.controller_address(id)
        );
        let factor = self.brokers.min(3);
        let min_isr = if factor == 3 { "2" } else { "1" };

        let settings = [
            ("process.roles", "broker,controller"),
            ("node.id", &id.to_string()),
            ("broker.rack", RACKS[usize::from(id - 1) % RACKS.len()]),
            ("log.dirs", directory),
            ("listeners", &listeners),
            ("advertised.listeners", &listeners),
            ("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"),
            ("controller.listener.names", "CONTROLLER"),
            ("inter.broker.listener.name", "PLAINTEXT"),
            ("controller.quorum.voters", &voters),
            ("default.replication.factor", &factor.to_string()),
            ("offsets.topic.replication.factor", &factor.to_string()),
            ("min.insync.replicas", min_isr),
            ("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector"),
            ("group.initial.rebalance.delay.ms", "0"),
        ];
        Ok(settings.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }
}

pub fn broker_directory(root: &Path, id: u16) -> PathBuf {
    root.join(format!("broker-{id}"))
}

#[cfg(test)]
mod tests {
    use klamm_server::config::Config;

    use super::*;

    #[test]
    fn factors_suit_the_number_of_brokers_and_every_broker_accepts_its_settings() {
        for (brokers, factor, min_isr, voters) in
            [(1, "1", "1", 1), (2, "2", "1", 2), (3, "3", "2", 3), (5, "3", "2", 3)]
        {
            let layout = Layout::new(brokers, 9092).unwrap();
            for id in layout.ids() {
                let settings = layout.settings(id, Path::new("data")).unwrap();
                assert_eq!(settings["offsets.topic.replication.factor"], factor);
                assert_eq!(settings["min.insync.replicas"], min_isr);
                assert_eq!(
                    Config::from_settings(settings).unwrap().quorum.first_voters.len(),
                    voters
                );
            }
        }
    }

    #[test]
    fn the_highest_port_leaves_room_for_the_last_controller() {
        assert_eq!(Layout::new(3, 65433).unwrap().controller_address(3), "127.0.0.1:65535");
        assert!(Layout::new(3, 65434).is_err());
    }

    #[test]
    fn a_directory_that_would_read_as_two_is_refused() {
        assert!(Layout::new(1, 9092).unwrap().settings(1, Path::new("a,b")).is_err());
    }
}
