//! Takes nodes of the local cluster away, and brings them back.

use anyhow::Result;
use tokio::sync::Mutex;

use super::command::local_cluster;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Every process on the node gets SIGKILL.
    Killed,
    /// The processes run on, with no network.
    CutOff,
}

#[derive(Default)]
pub struct NodeFaults(Mutex<Vec<(String, Fault)>>);

impl NodeFaults {
    pub async fn inflict(&self, node: &str, fault: Fault) -> Result<()> {
        self.0.lock().await.push((node.to_owned(), fault));
        let verb = match fault {
            Fault::Killed => "stop-node",
            Fault::CutOff => "cut-node",
        };
        local_cluster(&[verb, node]).run().await.map(drop)
    }

    pub async fn heal(&self) -> Result<()> {
        for (node, fault) in self.0.lock().await.drain(..) {
            let verb = match fault {
                Fault::Killed => "start-node",
                Fault::CutOff => "heal-node",
            };
            local_cluster(&[verb, &node]).run().await?;
        }
        Ok(())
    }
}
