//! A broker joins the cluster, or comes back.

use std::time::Duration;

use klamm_wire::{BrokerEpoch, ErrorCode, Uuid};

use super::draft::Draft;
use super::policy::Policy;
use super::refusal::{Refusal, repeated};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::Image;
use crate::features::LOWEST_LEVEL;
use crate::messages::{RegisterBrokerRequest, RegisterBrokerResponse};
use crate::record::{BrokerRecord, RefillRecord};

const MAX_ENDPOINTS: usize = 64;
const MAX_NAME_BYTES: usize = 255;

impl ControllerRequest for RegisterBrokerRequest {
    fn decide(
        &self,
        controller: &mut Controller,
        image: &Image,
        context: &mut Context,
    ) -> Decision<RegisterBrokerResponse> {
        if let Err(Refusal { code, message }) = admit(self, controller, image, context.now) {
            return Decision::reply_only(RegisterBrokerResponse {
                error_code: code,
                error_message: Some(message),
                epoch: BrokerEpoch::NONE,
            });
        }
        controller.sessions.renew(self.node, self.incarnation, context.now);
        let mut draft = Draft::new(image);
        let epoch = match image.broker(self.node) {
            Some(broker) if broker.incarnation == self.incarnation => broker.epoch,
            _ => register(self, &controller.policy, &mut draft),
        };
        draft.decide(RegisterBrokerResponse {
            error_code: ErrorCode::NONE,
            error_message: None,
            epoch,
        })
    }
}

fn admit(
    request: &RegisterBrokerRequest,
    controller: &Controller,
    image: &Image,
    now: Duration,
) -> Result<(), Refusal> {
    check_fields(request).map_err(|fault| {
        Refusal::new(ErrorCode::INVALID_REGISTRATION, format!("A broker needs {fault}."))
    })?;
    let RegisterBrokerRequest { node, min_feature_level, max_feature_level, .. } = *request;
    let level = if image.feature_level() == 0 { LOWEST_LEVEL } else { image.feature_level() };
    if !(min_feature_level..=max_feature_level).contains(&level) {
        let message = format!(
            "The cluster is at feature level {level}, and broker {node} supports only levels \
             {min_feature_level} to {max_feature_level}. Run a release that supports level {level}."
        );
        return Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, message));
    }
    // With the same directory there is no need to wait: its lock proves the old process dead.
    if let Some(old) = image.broker(node)
        && old.directory != request.directory
        && (old.incarnation == request.incarnation || !controller.sessions.is_over(old, now))
    {
        let message = format!(
            "Another broker with node.id={node} is running, on the log directory {}. Stop it, or \
             give this one a node.id of its own.",
            old.directory
        );
        return Err(Refusal::new(ErrorCode::DUPLICATE_BROKER_REGISTRATION, message));
    }
    Ok(())
}

fn check_fields(request: &RegisterBrokerRequest) -> Result<(), String> {
    let endpoints = &request.endpoints;
    let mut names = endpoints.iter().flat_map(|e| [&e.listener, &e.host]).chain(&request.rack);
    if request.node.0 < 0 {
        Err("a node.id that is not negative".to_owned())
    } else if request.incarnation == Uuid::ZERO || request.directory.0 == Uuid::ZERO {
        Err("an incarnation id and a directory id".to_owned())
    } else if !(1..=MAX_ENDPOINTS).contains(&endpoints.len()) {
        Err(format!("from 1 to {MAX_ENDPOINTS} advertised listeners"))
    } else if names.any(|name| name.len() > MAX_NAME_BYTES) {
        Err(format!("a rack, listener names and hosts of at most {MAX_NAME_BYTES} bytes"))
    } else if !repeated(endpoints.iter().map(|endpoint| &endpoint.listener)).is_empty() {
        Err("a different name for each advertised listener".to_owned())
    } else {
        Ok(())
    }
}

/// The new registration is fenced, which takes the broker out of every leadership and ISR. So it
/// never leads twice in one leader epoch, with a log that may have changed in between.
fn register(request: &RegisterBrokerRequest, policy: &Policy, draft: &mut Draft) -> BrokerEpoch {
    let node = request.node;
    let old = draft
        .image()
        .broker(node)
        .map(|old| (old.has_other_disk_than(request.directory), old.epoch));
    let is_unfilled = (draft.image().broker(node))
        .is_some_and(|old| old.is_refilling || old.has_other_disk_than(request.directory));
    let epoch = BrokerEpoch(i64::try_from(draft.next_version()).unwrap_or(i64::MAX));
    draft.push(BrokerRecord {
        node,
        epoch,
        incarnation: request.incarnation,
        directory: request.directory,
        rack: request.rack.clone(),
        endpoints: request.endpoints.clone(),
        min_feature_level: request.min_feature_level,
        max_feature_level: request.max_feature_level,
    });
    match old {
        // No topic can be made before a broker registers, so none is made without the default.
        None => draft.publish_min_isr(policy),
        Some((is_wiped, _)) if is_wiped => {
            draft.review_partitions_on(policy, &[node], |change| change.wiped(node));
        }
        Some((_, epoch)) if epoch != request.clean_shutdown_epoch => {
            draft.review_partitions_on(policy, &[node], |change| change.crashed(node));
        }
        Some(_) => draft.review_partitions_on(policy, &[node], |change| change),
    }
    if is_unfilled && draft.image().lags(node) {
        draft.push(RefillRecord { node, is_refilling: true });
    }
    epoch
}
