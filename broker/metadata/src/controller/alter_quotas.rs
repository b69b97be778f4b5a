//! Sets and removes quotas.

use std::collections::BTreeSet;

use klamm_wire::messages::alter_client_quotas::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, EntryData, EntryResult,
};
use klamm_wire::quota::{CONSUMER_BYTE_RATE, Entity, PRODUCER_BYTE_RATE, whole_rate};

use super::draft::Draft;
use super::limits::{MAX_CHANGES_PER_REQUEST, MAX_QUOTAS};
use super::refusal::{Refusal, code_and_message, repeated};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::Image;
use crate::record::QuotaRecord;

/// Kafka's other quotas. Tools remove them in passing, which is no error.
const NOT_BUILT: [&str; 2] = ["request_percentage", "controller_mutation_rate"];

impl ControllerRequest for AlterClientQuotasRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<AlterClientQuotasResponse> {
        let admission =
            Refusal::unless_within(self.entries.len(), MAX_CHANGES_PER_REQUEST, "entities");
        let duplicates =
            repeated(self.entries.iter().filter_map(|it| Entity::from_wire(&it.entity).ok()));
        let mut draft = Draft::new(image);
        let entries = self.entries.iter().map(|entry| {
            let outcome = admission.clone().and_then(|()| alter(entry, &duplicates, &mut draft));
            let (error_code, error_message) = code_and_message(outcome);
            EntryResult { error_code, error_message, entity: entry.entity.clone() }
        });
        let reply = AlterClientQuotasResponse { entries: entries.collect(), throttle_time_ms: 0 };
        draft.decide_unless(self.validate_only, reply)
    }
}

fn alter(
    entry: &EntryData,
    duplicates: &BTreeSet<Entity>,
    draft: &mut Draft,
) -> Result<(), Refusal> {
    let entity = Entity::from_wire(&entry.entity).map_err(Refusal::invalid_request)?;
    for name in entity.parts().filter_map(|(_, party)| party.name.as_deref()) {
        Refusal::unless_named(name, "name of a user or a client id")?;
    }
    if duplicates.contains(&entity) || !repeated(entry.ops.iter().map(|op| &op.key)).is_empty() {
        return Err(Refusal::invalid_request("The request names an entity or a quota twice."));
    }
    let before = draft.image().quotas().of(&entity);
    let mut rates = before;
    for op in entry.ops.iter().filter(|op| !(op.remove && NOT_BUILT.contains(&op.key.as_str()))) {
        let key = &op.key;
        let slot = rates.slot(key).ok_or_else(|| {
            Refusal::invalid_request(format!(
                "Klamm has the quotas {PRODUCER_BYTE_RATE} and {CONSUMER_BYTE_RATE}, and not {key}."
            ))
        })?;
        let fault = || Refusal::invalid_request(format!("{key} must be a whole number above 0."));
        *slot = if op.remove { None } else { Some(whole_rate(op.value).ok_or_else(fault)?) };
    }
    if rates != before {
        if before.is_empty() {
            Refusal::unless_below(draft.image().quotas().iter().len(), MAX_QUOTAS, "quotas")?;
        }
        draft.push(QuotaRecord { entity, rates });
    }
    Ok(())
}
