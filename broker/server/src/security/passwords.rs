//! Finds what a listener knows of a user's password.

use std::collections::BTreeMap;

use klamm_client::Login;
use klamm_wire::sasl::{Credential, Hash, Mechanism, SALT_BYTES, Secret, plain};
use rand::RngExt;
use tokio::sync::Semaphore;

use crate::api::{self, Hangup};
use crate::broker::Broker;
use crate::config::{Sasl, Security};
use crate::env::Env;

/// A flood of logins must leave the other cores and the blocking threads to the data.
const SLOW_CHECKS_AT_ONCE: usize = 1;

pub(crate) struct Passwords {
    /// For each listener on which nodes log in with SCRAM.
    of_nodes: BTreeMap<String, Credential>,
    decoy_seed: [u8; 32],
    turns: Semaphore,
}

impl Passwords {
    pub fn new(env: &Env, security: &Security) -> Self {
        let (mut of_nodes, mut decoy_seed) = (BTreeMap::new(), [0; 32]);
        for (listener, sasl) in
            security.listeners.iter().filter_map(|(name, it)| Some((name, it.sasl.as_ref()?)))
        {
            let mut random = env.random();
            decoy_seed = random.random();
            if let Some(Login { mechanism: Mechanism::Scram(hash), password, .. }) =
                &sasl.node_login
            {
                let salt: [u8; SALT_BYTES] = random.random();
                of_nodes.insert(listener.clone(), Credential::of_password(*hash, password, &salt));
            }
        }
        Self { of_nodes, decoy_seed, turns: Semaphore::new(SLOW_CHECKS_AT_ONCE) }
    }
}

impl Sasl {
    pub(super) fn login_of_nodes(&self, mechanism: Mechanism, user: &str) -> Option<&Login> {
        self.node_login.as_ref().filter(|it| it.mechanism == mechanism && it.user == user)
    }
}

/// A decoy if the user has none.
pub(super) async fn credential(
    broker: &Broker,
    (listener, sasl): (&str, &Sasl),
    hash: Hash,
    user: &str,
) -> Result<Credential, Hangup> {
    let of_nodes = sasl
        .login_of_nodes(Mechanism::Scram(hash), user)
        .and(broker.passwords.of_nodes.get(listener));
    match of_nodes {
        Some(credential) => Ok(credential.clone()),
        None => stored(broker, user, &[hash]).await,
    }
}

pub(super) async fn check_plain(
    broker: &Broker,
    sasl: &Sasl,
    user: &str,
    password: Secret,
) -> Result<bool, Hangup> {
    let of_nodes = sasl.login_of_nodes(Mechanism::Plain, user).map(|it| &it.password);
    let mut listed = of_nodes.into_iter().chain(sasl.plain_users.get(user));
    if of_nodes.is_some() || !sasl.plain_users.is_empty() {
        return Ok(listed.any(|known| plain::is_same(&password, known)));
    }
    let credential = stored(broker, user, &[Hash::Sha512, Hash::Sha256]).await?;
    let _turn = broker.passwords.turns.acquire().await;
    Ok(broker.env.blocking(move || credential.is_of(&password)).await)
}

async fn stored(broker: &Broker, user: &str, hashes: &[Hash]) -> Result<Credential, Hangup> {
    // Clients give up for good on a failed login, so it must not rest on metadata that is behind.
    api::until_serving(broker).await?;
    let image = broker.image();
    let found = hashes.iter().find_map(|hash| image.passwords_of(user)?.get(hash));
    Ok(found
        .cloned()
        .unwrap_or_else(|| Credential::decoy(hashes[0], user, &broker.passwords.decoy_seed)))
}
