//! One way to produce and consume, whatever the client.

use klamm_local_tests::{Cluster, Program, klamm_binary};

use super::installed::{Run, java, python};
use super::record::{Delivered, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Java,
    Librdkafka,
    /// It has a much older librdkafka than the one above.
    Kcat,
    KafkaPython,
    Aiokafka,
    Klamm,
}

impl Client {
    pub const ALL: [Self; 6] =
        [Self::Java, Self::Librdkafka, Self::Kcat, Self::KafkaPython, Self::Aiokafka, Self::Klamm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Java => "java",
            Self::Librdkafka => "librdkafka",
            Self::Kcat => "kcat",
            Self::KafkaPython => "kafka_python",
            Self::Aiokafka => "aiokafka",
            Self::Klamm => "klamm",
        }
    }

    pub fn on(self, cluster: &Cluster, topic: &str) -> Driver {
        let settings = vec![("bootstrap.servers", cluster.bootstrap())];
        Driver { client: self, topic: topic.to_owned(), settings }
    }
}

/// A client with a topic and settings.
#[derive(Clone, Debug)]
pub struct Driver {
    client: Client,
    topic: String,
    settings: Vec<(&'static str, String)>,
}

/// A consumer that ends when it has read its number of records.
pub struct Reading {
    client: Client,
    pub run: Run,
}

impl Reading {
    pub async fn records(self) -> Vec<Delivered> {
        let parse = match self.client {
            Client::Kcat => Delivered::from_kcat,
            Client::Klamm => Delivered::from_klamm,
            _ => Delivered::from_line,
        };
        self.run.output().await.iter().map(|line| parse(line)).collect()
    }
}

impl Driver {
    /// Takes the Java client's name for the setting.
    #[must_use]
    pub fn set(mut self, name: &'static str, value: impl ToString) -> Self {
        self.settings.push((name, value.to_string()));
        self
    }

    pub async fn produce(&self, records: &[Record]) {
        self.start_producing(records).await.output().await;
    }

    pub async fn start_producing(&self, records: &[Record]) -> Run {
        let program = self.program("produce").await;
        let (program, header_option) = match self.client {
            // -Z makes an empty value null.
            Client::Kcat => (program.args(["-P", "-t", &self.topic, "-K\t", "-Z"]), "-H"),
            Client::Klamm => (program.args(["--key-separator", "\t"]), "--header"),
            _ => {
                let input: String = records.iter().map(Record::to_line).collect();
                return Run::with_input(self.client.name(), program, &input);
            }
        };
        // These two give every record the same headers.
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        let headers = records[0].headers.iter();
        let headers = headers
            .flat_map(|(key, value)| [header_option.into(), format!("{key}={}", text(value))]);
        let line = |record: &Record| format!("{}\t{}\n", text(&record.key), text(&record.value));
        let input: String = records.iter().map(line).collect();
        Run::with_input(self.client.name(), program.args(headers), &input)
    }

    pub async fn consume(&self, group: &str, count: usize) -> Vec<Delivered> {
        self.join(group, count).await.records().await
    }

    /// Starts a member that reads from the group's offsets, or else the start, and commits soon.
    pub async fn join(&self, group: &str, count: usize) -> Reading {
        let count = count.to_string();
        let member = self.clone().set("group.id", group);
        let program = if self.client == Client::Klamm {
            member.program("consume").await.args(["--from-beginning", "--max-messages", &count])
        } else {
            // A heartbeat brings the news of a rebalance.
            let member =
                member.set("auto.offset.reset", "earliest").set("heartbeat.interval.ms", 200);
            let program = member.program("consume").await;
            match self.client {
                Client::Kcat => program
                    .args(["-X", "auto.commit.interval.ms=100", "-J", "-c", &count])
                    .args(["-G", group, &self.topic]),
                _ => program.arg(count),
            }
        };
        self.read(program)
    }

    /// Reads partition 0 from a time on, with no group.
    pub async fn seek(&self, timestamp: i64, count: usize) -> Vec<Delivered> {
        let (program, count) = (self.program("seek").await, count.to_string());
        let program = match self.client {
            Client::Kcat => program
                .args(["-C", "-t", &self.topic, "-p", "0", "-J", "-c", &count])
                .args(["-o", &format!("s@{timestamp}")]),
            _ => program.args([timestamp.to_string(), count]),
        };
        self.read(program).records().await
    }

    /// The group's offset for partition 0, a tab, and its metadata.
    pub async fn committed(&self, group: &str) -> String {
        let program = self.clone().set("group.id", group).program("committed").await;
        Run::start(self.client.name(), program).output().await.concat()
    }

    fn read(&self, program: Program) -> Reading {
        Reading { client: self.client, run: Run::start(self.client.name(), program) }
    }

    async fn program(&self, command: &str) -> Program {
        let settings = self.settings.iter().map(|(name, value)| format!("{name}={value}"));
        let driver = match self.client {
            Client::Kcat => {
                // With an empty file of settings, it does not read the user's.
                let kcat = Program::new("kcat").args(["-F", "/dev/null"]);
                return kcat.args(settings.flat_map(|setting| ["-X".to_owned(), setting]));
            }
            Client::Klamm => {
                let options = self.settings.iter();
                return Program::new(klamm_binary())
                    .args([command, "--topic", &self.topic, "--output", "json"])
                    .args(["--retry-timeout", "1m"])
                    .args(options.flat_map(|(name, value)| [klamm_option(name), value]));
            }
            Client::Java => java("Driver").await,
            other => python(&format!("drive_{}.py", other.name())),
        };
        driver.args([command, &self.topic]).args(settings)
    }
}

fn klamm_option(setting: &str) -> &'static str {
    match setting {
        "bootstrap.servers" => "--bootstrap-server",
        "compression.type" => "--compression",
        "group.id" => "--group",
        _ => panic!("klamm has no option for {setting}"),
    }
}
