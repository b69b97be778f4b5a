//! Secrets, their slow way into the pods, and the addresses that Services get.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::world::World;
use crate::{
    cluster::{
        certificates::{CLIENTS_CA, Probe},
        child::{Child, Kind},
        names::OPERATOR_PORT,
        pods,
    },
    pki::{Bundle, CA, Credential, TLS, Usage},
    secrets::Entries,
};

#[derive(Default)]
pub struct Kubelets {
    /// The certificates that each pod has, by its name and UID.
    files: BTreeMap<(String, Option<String>), Entries>,
    /// The pods that get no new files.
    pub stuck: BTreeSet<String>,
    /// After each change, every broker and the operator must accept every other.
    pub checks_trust: bool,
    pub last_node_port: u16,
}

fn accepts(
    trust: Option<&str>,
    peer: &Entries,
    stem: &str,
    usage: Usage,
    now: Timestamp,
) -> Result<(), String> {
    Credential::read(peer, stem)?.verify(&Bundle::or_empty(trust), usage, now)
}

impl World {
    pub fn mounted(&self) -> &Entries {
        &self.observed.secrets["main-certificates"].data
    }

    pub fn files_of(&self, pod: &str) -> &Entries {
        &self.kubelets.files[&(pod.to_owned(), self.observed.pods[pod].uid())]
    }

    /// A new pod starts with the Secret as it is. Of the others, one at a time catches up.
    pub fn deliver_files(&mut self) -> bool {
        let Some(secret) = self.observed.secrets.get("main-certificates") else { return false };
        let (Kubelets { files, stuck, .. }, mut has_delivered) = (&mut self.kubelets, false);
        for (name, pod) in &self.observed.pods {
            let own = files.entry((name.clone(), pod.uid())).or_insert_with(|| secret.data.clone());
            if !has_delivered && !stuck.contains(name) && *own != secret.data {
                (*own, has_delivered) = (secret.data.clone(), true);
            }
        }
        if self.kubelets.checks_trust {
            assert_eq!(self.mutual_trust(), Ok(()));
        }
        has_delivered
    }

    pub fn mutual_trust(&self) -> Result<(), String> {
        let running = self.observed.pods.iter().filter(|(_, pod)| pods::is_running(pod));
        let mut all: Vec<_> =
            running.map(|(name, _)| self.files_of(name)).chain([self.mounted()]).collect();
        all.dedup();
        for (one, other) in all.iter().flat_map(|one| all.iter().map(move |other| (one, other))) {
            accepts(one.get(CA), other, TLS, Usage::Server, self.now())?;
            accepts(one.get(CA), other, TLS, Usage::Client, self.now())?;
        }
        Ok(())
    }

    pub fn probe(&self, probe: &Probe) -> Result<(), String> {
        let listeners = self.cluster.spec.listeners();
        let (stem, trust) = match listeners.iter().find(|listener| listener.port == probe.port) {
            Some(listener) => (format!("listener-{}", listener.name), CLIENTS_CA),
            None if probe.port == OPERATOR_PORT => (TLS.to_owned(), CA),
            None => return Err("nothing listens there".into()),
        };
        probe.pods.iter().try_for_each(|(pod, _)| {
            let (files, now) = (self.files_of(pod), self.now());
            let trusted = Bundle::or_empty(files.get(trust));
            accepts(Some(&probe.trust.pem()), files, &stem, Usage::Server, now)
                .and(
                    probe
                        .identity
                        .iter()
                        .try_for_each(|it| it.verify(&trusted, Usage::Client, now)),
                )
                .map_err(|cause| format!("{pod}: {cause}"))
        })
    }

    /// A Service keeps its node port, or gets the next.
    pub fn offer(&mut self, child: &Child) {
        let port = |world: &Self| {
            world
                .observed
                .child(Kind::Service, &child.name)
                .map(|it| it.data["spec"]["ports"][0]["nodePort"].clone())
        };
        let kept = port(self);
        self.apply(child);
        if port(self).is_some_and(|port| port.is_null()) {
            self.kubelets.last_node_port += 1;
            let port = kept.unwrap_or(json!(30_000 + self.kubelets.last_node_port));
            self.service(&child.name)["spec"]["ports"][0]["nodePort"] = port;
        }
    }

    pub fn service(&mut self, name: &str) -> &mut serde_json::Value {
        &mut self.observed.children.get_mut(&(Kind::Service, name.to_owned())).unwrap().data
    }
}
