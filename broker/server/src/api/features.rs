//! The features that `ApiVersions` reports (KIP-584).

use std::ops::RangeInclusive;

use klamm_metadata::{FEATURE_LEVELS, Image};
use klamm_wire::messages::api_versions::{
    ApiVersionsResponse, FinalizedFeatureKey, SupportedFeatureKey,
};

/// Kafka's features that Klamm has, each always on at one level.
const KAFKA_FEATURES: [(&str, i16); 3] = [
    ("eligible.leader.replicas.version", 1),
    // The consumer protocol.
    ("group.version", 1),
    // 4.3-IV0. Tools take it for the broker's version, and choose their requests by it.
    ("metadata.version", 30),
];

/// The level that decides Klamm's own stored formats.
const KLAMM_FEATURE: &str = "klamm.version";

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
    add(KLAMM_FEATURE, FEATURE_LEVELS, image.feature_level());
    if has_formed {
        response.finalized_features_epoch = image.version().try_into().unwrap_or(i64::MAX);
    }
    response
}
