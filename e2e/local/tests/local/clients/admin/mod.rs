//! The Java admin client. See `clients/java/AdminDriver.java` for the commands.

mod cluster;
mod groups;
mod records;
mod settings;
mod topics;

use klamm_local_tests::{Cluster, eventually, eventually_eq};

use super::installed::{Run, java};

struct JavaAdmin {
    run: Run,
    answered: usize,
}

impl JavaAdmin {
    async fn start(cluster: &Cluster) -> Self {
        let program = java("AdminDriver").await.arg(cluster.bootstrap()).interactive();
        Self { run: Run::start("admin", program), answered: 0 }
    }

    async fn ask(&mut self, command: &str) -> String {
        self.run.process.write_line(command);
        let answer = eventually(command, async || {
            assert_eq!(self.run.process.status(), None, "the admin client has ended");
            self.run.lines().into_iter().nth(self.answered)
        });
        let answer = answer.await;
        self.answered += 1;
        answer
    }

    async fn check(&mut self, command: &str, expected: &str) {
        assert_eq!(self.ask(command).await, expected, "{command}");
    }

    /// For a question that may go to a broker which has yet to hear of a change.
    async fn soon(&mut self, command: &str, expected: &str) {
        eventually_eq(command, expected.to_owned(), async || self.ask(command).await).await;
    }

    async fn lists(&mut self, command: &str, entry: &str) -> bool {
        self.ask(command).await.split(' ').any(|listed| listed == entry)
    }
}
