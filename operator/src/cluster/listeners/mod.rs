//! The listeners that clients connect to, and the address that each broker gives out on them.

mod address;
mod network_policy;
mod services;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

use klamm_crds::{Authentication, KafkaCluster, Listener, ListenerStatus, ListenerType};
use serde::{Deserialize, Serialize};

use self::address::Advertised;
pub use self::{
    network_policy::network_policy,
    services::service_names,
    settings::{TLS_MOUNT, admin_settings, advertised, command, settings},
};
use super::{
    child::Child,
    identity::{Broker, Identity},
    names::Names,
    observed::Observed,
    step::Step,
    stored,
};
use crate::report::{Notice, Problem, list};

pub const LISTENERS_KEY: &str = "listeners.json";
pub const ADDRESS_PENDING: &str = "AddressPending";

/// What the brokers have, or are restarting for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InForce {
    pub all: Vec<Listener>,
    /// By the name of the file that the broker reads as it starts.
    #[serde(skip)]
    addresses: BTreeMap<String, Advertised>,
}

pub struct Choice {
    pub in_force: InForce,
    pub services: Vec<Child>,
    pub problems: Vec<Problem>,
}

/// Whether the addresses differ from broker to broker in a way that a pod template cannot say.
pub fn has_own_addresses(listener: &Listener) -> bool {
    listener.type_ != ListenerType::Internal
        || listener.advertised_host.is_some()
        || !listener.brokers.is_empty()
}

/// That of an exposed port says how it is secured, so its Services never lead to a pod that still
/// has the listener with other settings.
pub fn port_name(listener: &Listener) -> String {
    if listener.type_ == ListenerType::Internal {
        return listener.name.clone();
    }
    let encryption = if listener.tls { 't' } else { 'p' };
    let authentication = match listener.authentication() {
        Authentication::None => 'n',
        Authentication::Scram => 's',
        Authentication::Certificate => 'c',
    };
    format!("{}-{encryption}{authentication}", listener.name)
}

fn file_name(pod: &str, listener: &Listener) -> String {
    format!("{pod}.{}", listener.name.to_uppercase())
}

/// No broker is restarted for a listener that it could not start with.
pub fn choose(
    cluster: &KafkaCluster,
    identity: &Identity,
    observed: &Observed,
) -> Result<Choice, Problem> {
    let (names, wanted) = (Names::of(cluster), cluster.spec.listeners());
    let stored = InForce::stored(&names, observed)?;
    let brokers: Vec<_> = identity.brokers().collect();
    let invalid = wanted.iter().find_map(|listener| address::check(listener, &brokers).err());
    if let (Some(problem), None) = (&invalid, &stored) {
        return Err(problem.clone());
    }
    let (mut problems, mut is_held) = (Vec::from_iter(invalid.clone()), invalid.is_some());
    for listener in wanted.iter().filter(|_| invalid.is_none()) {
        let lacks = |it: &&Broker| address::of_broker(&names, listener, it, observed).is_none();
        let lacking = brokers.iter().filter(lacks).map(|broker| broker.id.to_string());
        let mut lacking: Vec<_> = lacking.collect();
        let is_like = |it: &Listener| (&it.name, it.type_) == (&listener.name, listener.type_);
        is_held |= !lacking.is_empty() && stored.iter().any(|it| !it.all.iter().any(is_like));
        if listener.type_ != ListenerType::Internal
            && address::bootstrap_port(&names, listener, observed).is_none()
        {
            lacking.push(services::BOOTSTRAP.into());
        }
        if !lacking.is_empty() {
            let services =
                list(lacking.iter().map(|it| names.listener_service(&listener.name, it)));
            let message =
                format!("Waiting for Kubernetes to give an address to the Services {services}");
            problems.push(Problem::wait(ADDRESS_PENDING, message));
        }
    }

    let mut in_force = match stored {
        Some(stored) if is_held => stored,
        _ => InForce { all: wanted.clone(), ..InForce::default() },
    };
    for listener in in_force.all.iter().filter(|it| has_own_addresses(it)) {
        // A new broker may be what makes it invalid, and then waits.
        let is_valid = address::check(listener, &brokers).is_ok();
        for broker in &brokers {
            let file = file_name(&broker.pod, listener);
            let last = || observed.config_entry(&names, &file)?.parse().ok();
            let address = address::of_broker(&names, listener, broker, observed);
            let address = address.filter(|_| is_valid).or_else(last);
            in_force.addresses.extend(address.map(|address| (file, address)));
        }
    }
    let wanted = wanted.iter().filter(|_| invalid.is_none());
    let mut offered = BTreeMap::from_iter(in_force.all.iter().map(|it| (&it.name, it)));
    offered.extend(wanted.map(|it| (&it.name, it)));
    let services = offered.values().flat_map(|it| services::all(cluster, it, &brokers)).collect();
    Ok(Choice { in_force, services, problems })
}

impl InForce {
    fn stored(names: &Names, observed: &Observed) -> Result<Option<Self>, Problem> {
        let text = observed.config_entry(names, LISTENERS_KEY);
        text.map(stored::decode).transpose().map_err(|error| {
            let name = names.config();
            let message = format!("Cannot use {LISTENERS_KEY} in ConfigMap {name}: {error}");
            Problem::fault("ConfigUnreadable", message)
        })
    }

    /// As they were last written, for when nothing new can be planned.
    pub fn last(names: &Names, observed: &Observed) -> Option<Self> {
        let mut last = Self::stored(names, observed).ok()??;
        for (listener, pod) in
            last.all.iter().flat_map(|it| observed.pods.keys().map(move |pod| (it, pod)))
        {
            let file = file_name(pod, listener);
            let address = observed.config_entry(names, &file).and_then(|text| text.parse().ok());
            last.addresses.extend(address.map(|address| (file, address)));
        }
        Some(last)
    }

    /// The entries of the brokers' ConfigMap that hold their addresses.
    pub fn files(&self) -> impl Iterator<Item = (&String, String)> {
        self.addresses.iter().map(|(file, address)| (file, format!("{address}\n")))
    }

    pub fn are_written(&self, names: &Names, observed: &Observed) -> bool {
        self.files().all(|(file, text)| observed.config_entry(names, file) == Some(&text))
    }

    /// Every name under which clients may reach a broker on this listener.
    pub fn hosts(
        &self,
        names: &Names,
        listener: &Listener,
        observed: &Observed,
    ) -> BTreeSet<String> {
        let end = file_name("", listener);
        let own = self.addresses.iter().filter(|(file, _)| file.ends_with(&end));
        let mut hosts: Vec<_> = own.filter_map(|(_, address)| address.host.clone()).collect();
        hosts.extend(address::bootstrap_hosts(names, listener, observed));
        hosts.extend(listener.alternative_names.iter().cloned());
        hosts.iter().map(|host| address::canonical(host)).collect()
    }

    pub fn status(&self, names: &Names, observed: &Observed) -> Vec<ListenerStatus> {
        let status = |listener: &Listener| ListenerStatus {
            name: listener.name.clone(),
            type_: listener.type_,
            tls: listener.tls,
            authentication: listener.authentication(),
            bootstrap_servers: address::bootstrap_servers(names, listener, observed),
        };
        self.all.iter().map(status).collect()
    }

    /// Marks the brokers for a restart that give out another address than they should.
    pub fn restarts(&self, names: &Names, observed: &Observed) -> Vec<Step> {
        let mut steps = Vec::new();
        for (name, told) in observed.advertised.iter().filter(|_| self.are_written(names, observed))
        {
            let Some(pod) = observed.pods.get(name).filter(|it| !super::pods::is_marked(it)) else {
                continue;
            };
            let differs = |listener: &&Listener| {
                let wanted = self.addresses.get(&file_name(name, listener));
                let told = address::among(told, listener);
                wanted.zip(told).is_some_and(|(wanted, told)| !wanted.is(&told, pod))
            };
            if let Some(listener) = self.all.iter().find(differs) {
                let message = format!(
                    "{name} will restart for its new address on listener {}.",
                    listener.name
                );
                steps.push(Step::MarkForRestart(Box::new(pod.metadata.clone())));
                steps.push(Step::Announce(Notice::normal("AddressChanged", message)));
            }
        }
        steps
    }
}
