//! Users, certificates, and a client outside Kubernetes.

use std::{collections::BTreeMap, io::Write, path::Path};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use klamm_crds::{AuthorityPhase, User};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Namespace, command::Command, eventually, status};

pub const WRONG_PASSWORD: &str = "the user name or the password is wrong";

pub async fn secret(namespace: &Namespace, name: &str) -> Result<BTreeMap<String, String>> {
    let data = namespace.api::<Secret>().get(name).await?.data.unwrap_or_default();
    data.into_iter().map(|(key, bytes)| Ok((key, String::from_utf8(bytes.0)?))).collect()
}

pub async fn put_secret(namespace: &Namespace, name: &str, data: Value) -> Result<()> {
    let metadata = json!({"name": name});
    namespace
        .apply(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
        )
        .await
}

pub fn allow(resource: &str, name: &str, operations: &[&str]) -> Value {
    json!({"resource": resource, "name": name, "operations": operations})
}

/// Waits until the brokers trust and present nothing but the authority in `wanted`.
pub async fn until_brokers_trust(
    namespace: &Namespace,
    wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    eventually("the brokers have changed their authority", async || {
        let certificates = status::now(namespace).await?.certificates.context("no certificates")?;
        let is_steady = certificates.brokers_authority.phase == AuthorityPhase::Steady;
        let trusted = &secret(namespace, "main-certificates").await?["ca.crt"];
        ensure!(
            is_steady && trusted.matches("BEGIN").count() == 1 && wanted(trusted),
            "{certificates:?}"
        );
        Ok(())
    })
    .await
}

/// Fails unless the command does, with these words.
pub fn assert_refused(outcome: Result<String>, words: &str) -> Result<()> {
    let Err(error) = outcome else { bail!("it was not refused for {words:?}: {outcome:?}") };
    // The rest is the command line.
    let error = error.to_string();
    let said = error.rsplit_once("\n(").map_or(&*error, |(said, _)| said);
    ensure!(said.contains(words), "it was refused, but not for {words:?}: {error}");
    Ok(())
}

/// The `klamm` program on the machine that runs the tests, with a user's settings.
pub struct Outsider {
    pub servers: String,
    pub settings: String,
    file: NamedTempFile,
}

impl Outsider {
    /// With all that a user has: its status, and its Secret.
    pub async fn of(namespace: &Namespace, user: &str) -> Result<Self> {
        let status = namespace.ready::<User>(user).await?.status.context("no status")?;
        let mut entries = secret(namespace, &status.secret_name.context("no Secret")?).await?;
        let settings = entries.remove("client.properties").context("no client.properties")?;
        Self::new(&status.bootstrap_servers.context("no address")?, settings)
    }

    pub fn new(servers: &str, settings: String) -> Result<Self> {
        let mut file = NamedTempFile::new()?;
        file.write_all(settings.as_bytes())?;
        Ok(Self { servers: servers.to_owned(), settings, file })
    }

    pub fn klamm(&self, arguments: &[&str]) -> Command {
        let program = Path::new(env!("CARGO_BIN_EXE_klamm-load")).with_file_name("klamm");
        let file = self.file.path().to_string_lossy();
        Command::new(program).args(arguments).args(&[
            "--bootstrap-server",
            &self.servers,
            "--command-config",
            &file,
        ])
    }

    pub async fn write(&self, topic: &str, lines: &str) -> Result<String> {
        self.klamm(&["produce", "--topic", topic]).run_with_input(lines).await
    }

    /// The first records of a topic, sorted.
    pub async fn read(&self, topic: &str, count: usize) -> Result<Vec<String>> {
        let consume =
            ["consume", "--topic", topic, "--from-beginning", "--max-messages", &count.to_string()];
        let mut lines: Vec<_> =
            self.klamm(&consume).run().await?.lines().map(str::to_owned).collect();
        lines.sort();
        Ok(lines)
    }

    /// Waits until no broker lets it in any more.
    pub async fn until_refused(&self, words: &str) -> Result<()> {
        let list = ["topics", "list", "--retry-timeout=3s"];
        eventually(&format!("a client is refused with {words:?}"), async || {
            assert_refused(self.klamm(&list).run().await, words)
        })
        .await
    }
}
