//! The answer to `ListConfigResources`.

use klamm_wire::ErrorCode;
use klamm_wire::messages::list_config_resources::{
    ConfigResource, ListConfigResourcesRequest, ListConfigResourcesResponse,
};
use klamm_wire::messages::validate_settings::resource_type::{
    BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC,
};

use super::View;
use crate::Image;

const KAFKA_TYPES: [i8; 5] = [TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP];

/// Lists no loggers and no client metrics, since neither can be configured.
pub fn list_config_resources(
    image: &Image,
    request: &ListConfigResourcesRequest,
    version: i16,
    listener: &str,
) -> ListConfigResourcesResponse {
    let wanted = match &request.resource_types[..] {
        _ if version == 0 => &[CLIENT_METRICS],
        [] => &KAFKA_TYPES[..],
        named => named,
    };
    let mut response = ListConfigResourcesResponse::default();
    if !wanted.iter().all(|it| KAFKA_TYPES.contains(it)) {
        response.error_code = ErrorCode::UNSUPPORTED_VERSION;
        return response;
    }
    let mut list = |resource_type, names: &mut dyn Iterator<Item = String>| {
        if wanted.contains(&resource_type) {
            let found = names.map(|resource_name| ConfigResource { resource_name, resource_type });
            response.config_resources.extend(found);
        }
    };
    let brokers = View { image, listener }.brokers().map(|(broker, _)| broker);
    list(TOPIC, &mut image.topics().map(|topic| topic.name.clone()));
    list(BROKER, &mut brokers.filter(|it| !it.fenced).map(|it| it.id.to_string()));
    list(GROUP, &mut image.configured_groups().map(str::to_owned));
    response
}
