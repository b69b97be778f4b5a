//! What every command needs of librdkafka.

use std::{
    io,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use rdkafka::{
    ClientConfig, ClientContext, client::Client, config::RDKafkaLogLevel, error::KafkaError,
};

/// The longest wait for the answer to one request.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// The longest that a command goes on without getting anywhere.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A dead node closes no connection, and librdkafka's defaults would wait up to a minute for it.
pub const SOCKET_TIMEOUT_MS: &str = "5000";

/// The address of a cluster.
pub struct Bootstrap(pub String);

impl Bootstrap {
    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.0)
            .set("client.id", "klamm-load")
            // A test must notice a topic that has gone.
            .set("allow.auto.create.topics", "false")
            .set("socket.connection.setup.timeout.ms", SOCKET_TIMEOUT_MS)
            .set_log_level(RDKafkaLogLevel::Warning);
        config
    }
}

/// Prints librdkafka's complaints, which explain a failed test.
pub struct Verbose;

impl ClientContext for Verbose {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if level as i32 <= RDKafkaLogLevel::Warning as i32 {
            eprintln!("{facility}: {message}");
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        eprintln!("{error}: {reason}");
    }
}

/// A thread that finishes once standard input has ended.
pub fn until_stdin_ends() -> JoinHandle<io::Result<u64>> {
    thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()))
}

/// Repeats a read that may fail while leaders move or a coordinator loads.
pub fn patiently<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match read() {
            Err(_) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(250)),
            result => return result,
        }
    }
}

pub fn partition_count(client: &Client<impl ClientContext>, topic: &str) -> Result<i32> {
    patiently(|| {
        let metadata = client.fetch_metadata(Some(topic), REQUEST_TIMEOUT)?;
        let [found] = metadata.topics() else { bail!("no metadata for the topic {topic}") };
        ensure!(!found.partitions().is_empty(), "the topic {topic}: {:?}", found.error());
        Ok(i32::try_from(found.partitions().len())?)
    })
}
