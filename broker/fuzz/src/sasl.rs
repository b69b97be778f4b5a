//! SASL tokens, which anyone may send. An input is tried as each token that a broker reads.

use std::sync::LazyLock;

use klamm_wire::sasl::scram::{Challenge, Client, Greeting};
use klamm_wire::sasl::{Credential, Hash, Secret, plain};

use crate::memory;

const NONCE: &str = "client-nonce";
const BROKER_NONCE: &str = "broker-nonce";

/// An honest exchange, made once since it salts a password.
struct Exchange {
    credential: Credential,
    challenge: Challenge,
    greeting: String,
    proof: String,
}

static EXCHANGES: LazyLock<[Exchange; 2]> = LazyLock::new(|| Hash::ALL.map(exchange));

fn exchange(hash: Hash) -> Exchange {
    let password = Secret::new("password");
    let credential = Credential::of_password(hash, &password, b"salt");
    let (client, greeting) = Client::start(hash, "a=b,c", NONCE.to_owned());
    let read = Greeting::read(greeting.as_bytes()).expect("an honest greeting");
    let (challenge, token) = read.challenge(credential.clone(), BROKER_NONCE);
    let (_, proof) = client.prove(&password, token.as_bytes()).expect("an honest challenge");
    Exchange { credential, challenge, greeting, proof }
}

pub fn run(token: &[u8]) {
    let exchanges = &*EXCHANGES;
    memory::within(4096 + 32 * token.len(), || {
        check_plain(token);
        check_greeting(token, &exchanges[0]);
        for Exchange { challenge, proof, .. } in exchanges {
            let is_accepted = challenge.verify(token).is_ok();
            assert_eq!(is_accepted, token == proof.as_bytes(), "only the honest proof logs in");
        }
        if let Some(user) = str::from_utf8(token).ok().filter(|it| !it.is_empty()) {
            check_name(user);
        }
    });
}

fn check_plain(token: &[u8]) {
    let Ok((user, password)) = plain::read(token) else { return };
    assert!(!user.is_empty() && !password.expose().is_empty());
    let acts_as = token.strip_suffix(plain::token(user, &password).as_bytes());
    assert!(acts_as.is_some_and(|it| it.is_empty() || it == user.as_bytes()));
}

fn check_greeting(token: &[u8], honest: &Exchange) {
    let Ok(greeting) = Greeting::read(token) else { return };
    assert!(!greeting.user.is_empty());
    let (challenge, _) = greeting.challenge(honest.credential.clone(), BROKER_NONCE);
    let is_accepted = challenge.verify(honest.proof.as_bytes()).is_ok();
    assert_eq!(is_accepted, token == honest.greeting.as_bytes(), "a proof fits one greeting");
}

/// No name can pass for another, whatever it holds.
fn check_name(user: &str) {
    let (_, greeting) = Client::start(Hash::Sha256, user, NONCE.to_owned());
    assert_eq!(Greeting::read(greeting.as_bytes()).map(|it| it.user).as_deref(), Ok(user));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let honest = EXCHANGES.iter().flat_map(|it| [it.greeting.as_str(), it.proof.as_str()]);
    let others =
        ["\0user\0password", "user\0user\0password", "y,a=user,n=user,r=x,tokenauth=false"];
    honest.chain(others).map(Vec::from).collect()
}
