//! The two certificate authorities, whose keys no pod mounts.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use klamm_crds::RENEW_ANNOTATION;
use serde::{Deserialize, Serialize};

use super::{CLIENTS_CA, Facts};
use crate::{
    cluster::{maintenance::request, stored},
    pki::{Bundle, CA, Credential},
    report::{Notice, Problem},
    secrets::{Entries, Sealed},
};

const BROKERS: &str = "brokers";
const CLIENTS: &str = "clients";
const NEXT: &str = "clients-next";
const RETIRING: &str = "clients-retiring.crt";
const STATE: &str = "state.json";

#[derive(Clone, Debug)]
pub struct Authorities {
    /// For traffic between brokers and from the operator. It signs nothing else.
    pub brokers: Credential,
    /// For listeners and users. The brokers' own listeners never trust it.
    pub clients: Credential,
    /// The successor of `clients`, while it is trusted and does not sign yet.
    pub(super) next: Option<Credential>,
    /// Its predecessors, while they are still trusted.
    pub(super) retiring: Bundle,
    pub(super) state: State,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct State {
    /// When the clients' authority entered its phase.
    pub since: Time,
    /// The last request for a renewal that was taken up.
    pub renewed_for: Option<String>,
}

impl Authorities {
    pub fn read(secret: &Sealed) -> Result<Self, Problem> {
        let entries = &secret.data;
        let read = || -> Result<Self, String> {
            let state = entries.get(STATE).ok_or(format!("it has no {STATE}"))?;
            let has_next = entries.get(&format!("{NEXT}.crt")).is_some();
            Ok(Self {
                state: stored::decode(state).map_err(|error| error.to_string())?,
                brokers: Credential::read(entries, BROKERS)?,
                clients: Credential::read(entries, CLIENTS)?,
                next: has_next.then(|| Credential::read(entries, NEXT)).transpose()?,
                retiring: Bundle::or_empty(entries.get(RETIRING)),
            })
        };
        read().map_err(|fault| {
            let message = format!(
                "Cannot use Secret {}: {fault}. Restore it, or delete it to get new authorities",
                secret.name()
            );
            Problem::fault("AuthoritiesUnreadable", message)
        })
    }

    pub(super) fn entries(&self) -> Result<Entries, Problem> {
        let mut entries = Entries::default();
        self.brokers.write(&mut entries, BROKERS);
        self.clients.write(&mut entries, CLIENTS);
        if let Some(next) = &self.next {
            next.write(&mut entries, NEXT);
        }
        if !self.retiring.is_empty() {
            entries.set(RETIRING, self.retiring.pem());
        }
        let state = stored::encode(&self.state);
        entries.set(STATE, state.map_err(|it| Problem::fault("ReconcileFailed", it.to_string()))?);
        Ok(entries)
    }

    /// Every authority whose users are let in. The oldest is first, so a change of signer changes nothing.
    pub(super) fn of_clients(&self) -> Bundle {
        let signers = [&self.clients].into_iter().chain(&self.next).map(|it| &it.certificate);
        self.retiring.iter().chain(signers).collect()
    }

    /// Those that are `stored`, with a successor for each that is due.
    pub(super) fn renew(
        facts: &Facts,
        stored: Option<&Sealed>,
        news: &mut Vec<Notice>,
    ) -> Result<Self, Problem> {
        let (settings, now) = (&facts.cluster.spec.certificates, facts.now);
        let validity = settings.authority_validity();
        let make = |whose| Credential::new_authority(&format!("Klamm {whose} CA"), validity, now);
        let requested = request(facts.cluster, RENEW_ANNOTATION);
        let Some(stored) = stored else {
            let retiring = Bundle::or_empty(facts.mounted.get(CLIENTS_CA));
            let lost = format!(
                "Secret {} was deleted. Made new authorities, which clients have to trust.",
                facts.names.authorities()
            );
            news.extend((!retiring.is_empty()).then(|| Notice::warning("AuthoritiesLost", lost)));
            let state = State { since: Time(now), renewed_for: requested };
            return Ok(Self {
                brokers: make(BROKERS)?,
                clients: make(CLIENTS)?,
                next: None,
                retiring,
                state,
            });
        };
        let mut all = Self::read(stored)?;
        // One renewal at a time, so that requests cannot pile up authorities that brokers trust.
        let is_busy = settings.broker_secret.is_none()
            && Bundle::or_empty(facts.mounted.get(CA)).iter().count() > 1;
        let is_forced = requested.is_some() && requested != all.state.renewed_for && !is_busy;
        let is_due = |it: &Credential| {
            is_forced || it.certificate.has_used(settings.renew_at_percent(), validity, now)
        };
        let began = |whose| {
            Notice::normal("AuthorityRenewing", format!("Made a new authority for the {whose}."))
        };
        if is_due(&all.brokers) {
            all.brokers = make(BROKERS)?;
            news.extend(settings.broker_secret.is_none().then(|| began(BROKERS)));
        }
        if is_due(all.next.as_ref().unwrap_or(&all.clients)) {
            (all.next, all.state.since) = (Some(make(CLIENTS)?), Time(now));
            news.push(began(CLIENTS));
        }
        if now >= all.clients.certificate.expires {
            // There is nothing left to protect.
            all.clients = all.next.take().unwrap_or(all.clients);
        }
        all.retiring = all.retiring.iter().filter(|it| now < it.expires).collect();
        if is_forced {
            all.state.renewed_for = requested;
        }
        Ok(all)
    }
}
