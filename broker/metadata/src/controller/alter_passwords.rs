//! Sets and removes SCRAM passwords.

use klamm_wire::ErrorCode;
use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
    AlterUserScramCredentialsResult, ScramCredentialDeletion, ScramCredentialUpsertion,
};
use klamm_wire::sasl::{Credential, Hash};

use super::draft::Draft;
use super::limits::{MAX_CHANGES_PER_REQUEST, MAX_USERS};
use super::refusal::{Refusal, code_and_message, repeated};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::Image;
use crate::record::PasswordRecord;

const MAX_SALT_BYTES: usize = 256;

impl ControllerRequest for AlterUserScramCredentialsRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<AlterUserScramCredentialsResponse> {
        let names = self.deletions.iter().map(|it| &it.name);
        let names = names.chain(self.upsertions.iter().map(|it| &it.name));
        let admission =
            Refusal::unless_within(names.clone().count(), MAX_CHANGES_PER_REQUEST, "changes");
        let duplicates = repeated(names.clone());
        let records = self.deletions.iter().map(|it| deletion(it, image));
        let records = records.chain(self.upsertions.iter().map(upsertion));

        let (mut draft, mut unreported, mut results) =
            (Draft::new(image), duplicates.clone(), Vec::new());
        for (user, record) in names.zip(records) {
            let outcome = if !duplicates.contains(user) {
                admission.clone().and(record).and_then(|record| store(record, &mut draft))
            } else if unreported.remove(user) {
                let message = "One request can change only one password of a user.";
                Err(Refusal::new(ErrorCode::DUPLICATE_RESOURCE, message))
            } else {
                continue;
            };
            let (error_code, error_message) = code_and_message(outcome);
            results.push(AlterUserScramCredentialsResult {
                user: user.clone(),
                error_code,
                error_message,
            });
        }
        draft.decide(AlterUserScramCredentialsResponse { results, throttle_time_ms: 0 })
    }
}

fn store(record: PasswordRecord, draft: &mut Draft) -> Result<(), Refusal> {
    if draft.image().passwords_of(&record.user).is_none() {
        Refusal::unless_below(draft.image().users().len(), MAX_USERS, "users")?;
    }
    draft.push(record);
    Ok(())
}

fn unacceptable(message: impl Into<String>) -> Refusal {
    Refusal::new(ErrorCode::UNACCEPTABLE_CREDENTIAL, message)
}

fn identify(user: &str, mechanism: i8) -> Result<Hash, Refusal> {
    Refusal::unless_named(user, "user's name").map_err(|it| unacceptable(it.message))?;
    Hash::from_code(mechanism).ok_or_else(|| {
        let message = "The mechanisms are SCRAM-SHA-256 and SCRAM-SHA-512.";
        Refusal::new(ErrorCode::UNSUPPORTED_SASL_MECHANISM, message)
    })
}

fn deletion(wanted: &ScramCredentialDeletion, image: &Image) -> Result<PasswordRecord, Refusal> {
    let hash = identify(&wanted.name, wanted.mechanism)?;
    if !image.passwords_of(&wanted.name).is_some_and(|it| it.contains_key(&hash)) {
        return Err(Refusal::new(ErrorCode::RESOURCE_NOT_FOUND, "The user has no such password."));
    }
    Ok(PasswordRecord { user: wanted.name.clone(), hash, credential: None })
}

fn upsertion(wanted: &ScramCredentialUpsertion) -> Result<PasswordRecord, Refusal> {
    let hash = identify(&wanted.name, wanted.mechanism)?;
    let iterations =
        wanted.iterations.try_into().ok().filter(|it| Credential::ITERATIONS.contains(it));
    let iterations =
        iterations.ok_or_else(|| unacceptable("The iterations must be 4096 to 16384."))?;
    if !(1..=MAX_SALT_BYTES).contains(&wanted.salt.len()) {
        return Err(unacceptable(format!("The salt must have 1 to {MAX_SALT_BYTES} bytes.")));
    }
    if wanted.salted_password.len() != hash.output_bytes() {
        return Err(unacceptable("The salted password does not have the length of the hash."));
    }
    let credential = Credential::new(hash, iterations, &wanted.salt, &wanted.salted_password);
    Ok(PasswordRecord { user: wanted.name.clone(), hash, credential: Some(credential) })
}
