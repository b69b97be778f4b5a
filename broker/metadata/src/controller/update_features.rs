//! The feature level is raised (KIP-584).

use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::update_features::{
    FeatureUpdateKey, KLAMM_VERSION, UpdatableFeatureResult, UpdateFeaturesRequest,
    UpdateFeaturesResponse, upgrade_type,
};

use super::draft::Draft;
use super::limits::MAX_FEATURES_PER_REQUEST;
use super::refusal::{Refusal, code_and_message, repeated};
use super::{Controller, Decision};
use crate::Image;
use crate::features::KAFKA_FEATURES;
use crate::gate::{Absence, Gate};
use crate::quorum::Seats;
use crate::record::FeatureLevelRecord;

impl Controller {
    /// All of the updates are made, or none.
    pub fn update_features(
        &self,
        request: &UpdateFeaturesRequest,
        image: &Image,
        seats: Seats,
        now: Duration,
    ) -> Decision<UpdateFeaturesResponse> {
        let (mut draft, mut results) = (Draft::new(image), Vec::new());
        let outcome = new_level(&request.feature_updates, &self.gate(image, seats, now));
        if let Ok(level) = outcome {
            level.into_iter().for_each(|level| draft.push(FeatureLevelRecord { level }));
            results.extend(request.feature_updates.iter().map(|it| UpdatableFeatureResult {
                feature: it.feature.clone(),
                error_code: ErrorCode::NONE,
                error_message: None,
            }));
        }
        let (error_code, error_message) = code_and_message(outcome.map(drop));
        let reply =
            UpdateFeaturesResponse { error_code, error_message, results, ..Default::default() };
        draft.decide_unless(request.validate_only, reply)
    }
}

/// The level that `klamm.version` rises to, if it does.
fn new_level(updates: &[FeatureUpdateKey], gate: &Gate) -> Result<Option<i16>, Refusal> {
    Refusal::unless_within(updates.len(), MAX_FEATURES_PER_REQUEST, "features")?;
    if let Some(name) = repeated(updates.iter().map(|update| &update.feature)).first() {
        return Err(Refusal::invalid_request(format!("The feature {name} is named twice.")));
    }
    let mut raised = None;
    for update in updates {
        if is_raise(update, gate.image.feature_level()).map_err(invalid)? {
            check_support(update.max_version_level, gate)?;
            raised = Some(update.max_version_level);
        }
    }
    Ok(raised)
}

/// False for an update that changes nothing.
fn is_raise(update: &FeatureUpdateKey, finalized: i16) -> Result<bool, String> {
    let (name, wanted) = (&update.feature, update.max_version_level);
    let is_downgrade = match update.upgrade_type {
        upgrade_type::UPGRADE => update.allow_downgrade,
        upgrade_type::SAFE_DOWNGRADE | upgrade_type::UNSAFE_DOWNGRADE => true,
        other => return Err(format!("There is no upgrade type {other}.")),
    };
    if name != KLAMM_VERSION {
        return match KAFKA_FEATURES.iter().find(|(known, _)| known == name) {
            Some(&(_, level)) if level != wanted => {
                Err(format!("{name} is always at level {level}."))
            }
            None if wanted != 0 => Err(format!("Klamm has no feature {name}.")),
            _ => Ok(false),
        };
    }
    if wanted < finalized {
        Err(format!(
            "{name} is at level {finalized} and cannot go down to {wanted}: the brokers have \
             written formats that a lower level cannot read."
        ))
    } else if wanted > finalized && is_downgrade {
        Err(format!("{name} is at level {finalized}, so {wanted} is no downgrade."))
    } else {
        Ok(wanted > finalized)
    }
}

fn check_support(level: i16, gate: &Gate) -> Result<(), Refusal> {
    let image = &gate.image;
    let refusal = |why: String| format!("{KLAMM_VERSION} cannot rise to {level}: {why}.");
    for broker in image.brokers() {
        let (id, lowest, highest) = (broker.id, broker.min_feature_level, broker.max_feature_level);
        if !(lowest..=highest).contains(&level) {
            let why = format!("broker {id} supports only levels {lowest} to {highest}");
            return Err(invalid(refusal(why)));
        }
    }
    // A registration speaks only for the process that made it, and a first voter may have none yet.
    let voters = gate.seats.members.iter().filter(|it| it.is_voter).map(|it| it.node);
    let mut nodes = image.brokers().map(|broker| broker.id).chain(voters);
    let Some((node, absence)) = nodes.find_map(|node| Some((node, gate.absence(node)?))) else {
        return Ok(());
    };
    let code = match absence {
        // A new controller hears from it within a heartbeat, so clients should ask again.
        Absence::Unheard => ErrorCode::REQUEST_TIMED_OUT,
        _ => ErrorCode::FEATURE_UPDATE_FAILED,
    };
    let why = format!("broker {node} {absence}, and might come back on an older release");
    Err(Refusal::new(code, refusal(why)))
}

fn invalid(message: String) -> Refusal {
    Refusal::new(ErrorCode::INVALID_UPDATE_VERSION, message)
}
