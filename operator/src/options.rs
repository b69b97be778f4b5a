//! The command line.

use std::{collections::BTreeSet, time::Duration};

use clap::{Parser, Subcommand, builder::NonEmptyStringValueParser, value_parser};

use crate::consumer_properties::WriteProperties;

/// Runs Klamm's Kafka clusters, topics, consumer groups and users on Kubernetes.
#[derive(Clone, Debug, Parser)]
#[command(name = "klamm-operator", version)]
pub struct Options {
    /// Namespaces to watch, separated by commas [default: all]
    #[arg(long, value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    pub watch_namespaces: Vec<String>,

    /// The image of new clusters that name none
    #[arg(long, default_value = "localhost/klamm-broker:dev")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub broker_image: String,

    /// The pull policy of clusters that name none
    #[arg(long, default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub broker_image_pull_policy: String,

    /// This program's image, which consumers' pods run as an init container
    #[arg(long, default_value = "localhost/klamm-operator:dev")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub operator_image: String,

    /// The pull policy of that init container
    #[arg(long, default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub operator_image_pull_policy: String,

    /// The namespace of this program's pod, which clusters' network policies let in
    #[arg(long, default_value = "klamm-system", value_parser = NonEmptyStringValueParser::new())]
    pub operator_namespace: String,

    /// How often clusters and topics are checked for drift
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u64).range(1..=86_400))]
    pub resync_seconds: u64,

    /// The Lease that elects the one active operator
    #[arg(long, default_value = "klamm-operator")]
    pub lease_name: String,

    /// The namespace of the Lease [default: that of the pod or the kubeconfig]
    #[arg(long)]
    pub lease_namespace: Option<String>,

    /// This operator's name in the Lease and in events [default: from the process id and time]
    #[arg(long, env = "POD_NAME", default_value_t = unique_name(), hide_default_value = true)]
    pub instance: String,

    /// The port of /healthz and /readyz
    #[arg(long, default_value_t = 8080)]
    pub health_port: u16,

    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Clone, Debug, Subcommand)]
pub enum Command {
    /// Writes a consumer's properties file, in the init container of its pod
    ConsumerProperties(WriteProperties),
}

impl Options {
    /// Each namespace to watch, where `None` is all of them.
    pub(crate) fn scopes(&self) -> BTreeSet<Option<&str>> {
        if self.watch_namespaces.is_empty() {
            return BTreeSet::from([None]);
        }
        self.watch_namespaces.iter().map(|namespace| Some(namespace.as_str())).collect()
    }

    pub(crate) fn watches(&self, namespace: &str) -> bool {
        self.watch_namespaces.is_empty() || self.watch_namespaces.iter().any(|it| it == namespace)
    }

    pub(crate) fn resync(&self) -> Duration {
        Duration::from_secs(self.resync_seconds)
    }
}

fn unique_name() -> String {
    let now = k8s_openapi::jiff::Timestamp::now().as_microsecond();
    format!("klamm-operator-{}-{now:x}", std::process::id())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_listed_twice_is_watched_once() {
        let options = Options::parse_from(["operator", "--watch-namespaces=b,a,b"]);
        assert_eq!(Vec::from_iter(options.scopes()), [Some("a"), Some("b")]);
        assert_eq!(Vec::from_iter(Options::parse_from(["operator"]).scopes()), [None]);
    }

    #[test]
    fn an_empty_namespace_does_not_mean_all() {
        assert!(Options::try_parse_from(["operator", "--watch-namespaces=a,"]).is_err());
    }
}
