//! The features that `ApiVersions` reports (KIP-584).

use std::ops::RangeInclusive;

use klamm_metadata::Image;
use klamm_metadata::features::{KAFKA_FEATURES, supported_levels};
use klamm_wire::messages::api_versions::{
    ApiVersionsResponse, FinalizedFeatureKey, SupportedFeatureKey,
};
use klamm_wire::messages::update_features::KLAMM_VERSION;

/// A response with only the features filled in. None is finalized before the cluster has formed.
pub(super) fn describe(image: &Image) -> ApiVersionsResponse {
    let mut response = ApiVersionsResponse::default();
    let has_formed = image.feature_level() > 0;
    let mut add = |name: &str, supported: RangeInclusive<i16>, level| {
        let (min_version, max_version) = supported.into_inner();
        let feature = SupportedFeatureKey { name: name.to_owned(), min_version, max_version };
        response.supported_features.push(feature);
        response.finalized_features.extend(has_formed.then(|| FinalizedFeatureKey {
            name: name.to_owned(),
            min_version_level: level,
            max_version_level: level,
        }));
    };
    for (name, level) in KAFKA_FEATURES {
        add(name, level..=level, level);
    }
    add(KLAMM_VERSION, supported_levels(), image.feature_level());
    if has_formed {
        response.finalized_features_epoch = image.version().try_into().unwrap_or(i64::MAX);
    }
    response
}
