use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;

use super::check;
use crate::sasl::scram::{Challenge, Client, Greeting};
use crate::sasl::{Credential, Hash, SaslError, Secret, plain};

fn secret(text: &str) -> Secret {
    Secret::new(text)
}

/// The broker's state, and the proof of a client that has `password`.
fn exchange(user: &str, credential: Credential, password: &str) -> (Challenge, String) {
    let (client, first) = Client::start(credential.hash, user, "mine".into());
    let (challenge, token) = Greeting::read(first.as_bytes()).unwrap().challenge(credential, "its");
    (challenge, client.prove(&secret(password), token.as_bytes()).unwrap().1)
}

#[test]
fn both_sides_send_the_tokens_of_rfc_7677() {
    let salt = STANDARD.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
    let credential = Credential::of_password(Hash::Sha256, &secret("pencil"), &salt);
    let (client, first) = Client::start(Hash::Sha256, "user", "rOprNGfwEbeRWgbNEkqO".into());
    assert_eq!(first, "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
    let greeting = Greeting::read(first.as_bytes()).unwrap();
    let (challenge, token) = greeting.challenge(credential, "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
    let (expected, last) = client.prove(&secret("pencil"), token.as_bytes()).unwrap();
    assert!(last.ends_with("$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="), "{last}");
    let signature = challenge.verify(last.as_bytes()).unwrap();
    assert_eq!(signature, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
    assert_eq!(expected.check(signature.as_bytes()), Ok(()));
    assert_eq!(expected.check(b"v=AAAA"), Err(SaslError::WrongServer));
}

#[test]
fn only_the_right_password_passes_and_only_in_its_own_exchange() {
    for hash in Hash::ALL {
        let credential = Credential::of_password(hash, &secret("pä ss"), b"salt");
        assert!(credential.is_of(&secret("pä ss")) && !credential.is_of(&secret("pass")));
        let (challenge, proof) = exchange("a=b,c", credential.clone(), "pä ss");
        assert_eq!(challenge.user, "a=b,c");
        assert!(challenge.verify(proof.as_bytes()).is_ok());

        let greeting = Greeting::read(b"n,,n=a=3Db=2Cc,r=mine").unwrap();
        let (later, _) = greeting.challenge(credential.clone(), "another");
        assert!(later.verify(proof.as_bytes()).is_err());

        for credential in [credential, Credential::decoy(hash, "a", b"seed")] {
            let (challenge, proof) = exchange("a", credential, "wrong");
            assert_eq!(challenge.verify(proof.as_bytes()), Err(SaslError::WrongCredentials));
        }
    }
}

#[test]
fn a_client_refuses_a_challenge_that_is_weak_endless_or_for_another() {
    for challenge in
        ["r=mine1,s=c2FsdA==,i=1", "r=mine1,s=c2FsdA==,i=999999999", "r=x,s=c2FsdA==,i=4096"]
    {
        let (client, _) = Client::start(Hash::Sha256, "a", "mine".into());
        assert!(client.prove(&secret("p"), challenge.as_bytes()).is_err(), "{challenge}");
    }
}

#[test]
fn a_first_token_that_asks_for_more_than_a_login_is_refused() {
    for token in [
        "p=tls-unique,,n=a,r=1",
        "n,a=admin,n=a,r=1",
        "n,,n=a,r=1,tokenauth=true",
        "n,,n=a=b,r=1",
        "n,,n=,r=1",
    ] {
        assert!(Greeting::read(token.as_bytes()).is_err(), "{token}");
    }
    assert!(Greeting::read(b"y,a=a,n=a,r=1,other=2").is_ok());
    for token in ["admin\0a\0p", "\0a\0", "\0\0p", "a\0p", "\0a\0p\0"] {
        assert!(plain::read(token.as_bytes()).is_err(), "{token:?}");
    }
    assert_eq!(plain::read(b"a\0a\0p"), Ok(("a", secret("p"))));
}

#[test]
fn no_arbitrary_token_passes_or_panics() {
    let (challenge, _) =
        exchange("a", Credential::of_password(Hash::Sha256, &secret("p"), b"s"), "p");
    check(
        2000,
        "([nyracps]=?|biws|mineits|[,=é\0]|AAAA){0,14}".prop_map(String::into_bytes),
        |token| {
            _ = (Greeting::read(&token), plain::read(&token));
            assert!(challenge.verify(&token).is_err());
        },
    );
}

#[test]
fn secrets_are_not_printed() {
    let credential = Credential::of_password(Hash::Sha256, &secret("pencil"), b"pepper");
    let printed = format!("{:?} {credential:?}", secret("pencil"));
    assert_eq!(printed, "[hidden] Credential { hash: Sha256, .. }");
}
