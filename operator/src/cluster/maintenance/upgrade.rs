//! Finalizes the feature level, once every broker runs the image of the spec.

use super::Facts;
use crate::{cluster::chore::Chore, report::Problem};

/// Only for a cluster whose pods are all current.
pub(super) fn finalize(facts: &Facts) -> (Option<Chore>, Option<Problem>) {
    let is_well = facts.members.iter().all(|member| member.is_serving());
    let Some(permits) = facts.permits.filter(|_| is_well) else { return (None, None) };
    let finalized = permits.feature_level;
    let supported =
        permits.brokers.iter().map(|it| it.max_feature_level).min().unwrap_or(finalized);
    let pinned = facts.cluster.spec.feature_level.map(|it| it.try_into().unwrap_or(i16::MAX));
    let refuse = |why: String| {
        let message = format!("spec.featureLevel cannot be met: {why}");
        (None, Some(Problem::fault("FeatureLevelUnavailable", message)))
    };
    match pinned.unwrap_or(supported.max(finalized)) {
        wanted if wanted == finalized => (None, None),
        wanted if wanted < finalized => {
            refuse(format!("level {finalized} is finalized, and a level never falls"))
        }
        wanted if wanted > supported => {
            refuse(format!("the brokers support levels up to {supported}"))
        }
        wanted => {
            let pending = Problem::wait("Upgrading", format!("Finalizing feature level {wanted}"));
            (Some(Chore::FinalizeFeatureLevel(wanted)), Some(pending))
        }
    }
}
