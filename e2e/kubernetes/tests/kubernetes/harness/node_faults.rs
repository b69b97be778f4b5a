//! Does things to nodes, and undoes them.

use anyhow::Result;
use klamm_crds::DEFAULT_TOPOLOGY_KEY;
use tokio::sync::Mutex;

use super::command::{Command, kubectl, local_cluster};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Every process on the node gets SIGKILL. Only on the local cluster.
    Killed,
    /// The processes run on, with no network. Only on the local cluster.
    CutOff,
    /// The node takes no new pods, as from the start of a drain.
    Cordoned,
    /// The node loses the label that puts it in `zone`.
    Unlabelled { zone: String },
}

/// The commands that undo what has been done.
#[derive(Default)]
pub struct NodeFaults(Mutex<Vec<Command>>);

impl NodeFaults {
    pub async fn inflict(&self, node: &str, fault: Fault) -> Result<()> {
        let act = |verb| local_cluster(&[verb, node]);
        let label = |change: String| kubectl(&["label", "node", node, &change]);
        let (inflict, undo) = match fault {
            Fault::Killed => (act("stop-node"), act("start-node")),
            Fault::CutOff => (act("cut-node"), act("heal-node")),
            Fault::Cordoned => (kubectl(&["cordon", node]), kubectl(&["uncordon", node])),
            Fault::Unlabelled { zone } => (
                label(format!("{DEFAULT_TOPOLOGY_KEY}-")),
                label(format!("{DEFAULT_TOPOLOGY_KEY}={zone}")),
            ),
        };
        self.0.lock().await.push(undo);
        inflict.run().await.map(drop)
    }

    pub async fn heal(&self) -> Result<()> {
        for undo in self.0.lock().await.drain(..) {
            undo.run().await?;
        }
        Ok(())
    }
}
