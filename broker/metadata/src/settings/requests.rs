//! Answers to the requests that only read settings.

use klamm_wire::messages::describe_configs::{
    DescribeConfigsRequest, DescribeConfigsResource, DescribeConfigsResourceResult,
    DescribeConfigsResult, DescribeConfigsSynonym,
};
use klamm_wire::messages::validate_settings::resource_type::{
    BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC,
};
use klamm_wire::messages::validate_settings::{
    SettingResult, ValidateSettingsRequest, ValidateSettingsResponse, verdict,
};
use klamm_wire::{ErrorCode, NodeId};

use super::catalogue::broker_setting;
use super::conflict::conflicts;
use super::describe::{
    Description, describe_broker, describe_cluster, describe_group, describe_topic,
};
use super::error::excerpt;
use super::layers::Layers;
use super::topic::MIN_INSYNC_REPLICAS;
use super::validate::{Effect, validate_static_broker_setting, validate_topic_setting};
use crate::{Image, Overrides, topic_name};

/// Several times as many as Kafka has. Looking for a misspelt name's suggestion is not cheap.
const MAX_SETTINGS_TO_VALIDATE: usize = 1024;

/// Describes one of the resources of `request`, as the broker `node` that was started with `file`.
pub fn describe_resource(
    request: &DescribeConfigsRequest,
    resource: &DescribeConfigsResource,
    image: &Image,
    node: NodeId,
    file: &Overrides,
) -> DescribeConfigsResult {
    let mut result = DescribeConfigsResult {
        error_code: ErrorCode::NONE,
        error_message: None,
        resource_type: resource.resource_type,
        resource_name: resource.resource_name.clone(),
        configs: Vec::new(),
    };
    match descriptions(resource, image, node, file) {
        Ok(descriptions) => {
            let keys = resource.configuration_keys.as_deref().unwrap_or_default();
            result.configs = (descriptions.into_iter())
                .filter(|description| keys.is_empty() || keys.contains(&description.name))
                .map(|description| entry(request, description))
                .collect();
        }
        Err((code, message)) => (result.error_code, result.error_message) = (code, Some(message)),
    }
    result
}

fn descriptions(
    resource: &DescribeConfigsResource,
    image: &Image,
    node: NodeId,
    file: &Overrides,
) -> Result<Vec<Description>, (ErrorCode, String)> {
    let name = resource.resource_name.as_str();
    let file = &with_min_isr_in_force(file, image);
    let layers = Layers::of_broker(image, node, file);
    match resource.resource_type {
        TOPIC => match image.topic_named(name) {
            Some(topic) => Ok(describe_topic(&Layers { topic: Some(&topic.overrides), ..layers })),
            None => Err(match topic_name::validate(name) {
                Ok(()) => {
                    (ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, format!("there is no topic {name}"))
                }
                Err(error) => (ErrorCode::INVALID_TOPIC_EXCEPTION, error.to_string()),
            }),
        },
        BROKER if name.is_empty() => Ok(describe_cluster(layers.cluster)),
        BROKER if name.parse() == Ok(node.0) => Ok(describe_broker(&layers)),
        BROKER => Err((
            ErrorCode::INVALID_REQUEST,
            format!("this is broker {node}, which cannot describe broker {:?}", excerpt(name)),
        )),
        GROUP if name.is_empty() => {
            Err((ErrorCode::INVALID_REQUEST, "a group's id cannot be empty".to_owned()))
        }
        GROUP => Ok(describe_group(&layers, image.group_overrides(name))),
        other => Err((ErrorCode::INVALID_REQUEST, why_no_settings(other))),
    }
}

/// For a resource that is no topic, broker or group.
pub fn why_no_settings(resource_type: i8) -> String {
    match resource_type {
        BROKER_LOGGER => {
            "Klamm has no Java loggers. Start the broker with KLAMM_LOG to set its log levels."
                .to_owned()
        }
        CLIENT_METRICS => "Subscriptions to client metrics are not built yet.".to_owned(),
        other => {
            format!("Only topics, brokers and groups have settings, not resources of type {other}.")
        }
    }
}

/// The warning for a valid setting of a topic or a broker that does less than it does in Kafka.
pub fn shortfall(resource_type: i8, name: &str, value: &str) -> Option<String> {
    let (verdict, message) =
        [TOPIC, BROKER].contains(&resource_type).then(|| judge(resource_type, name, value))?;
    message.filter(|_| verdict != verdict::INVALID)
}

/// The controller's file sets the default min ISR for every broker, so that is the one to report.
fn with_min_isr_in_force(file: &Overrides, image: &Image) -> Overrides {
    let mut file = file.clone();
    match image.default_min_isr() {
        Some(replicas) => file.insert(MIN_INSYNC_REPLICAS.name.to_owned(), replicas.to_string()),
        None => file.remove(MIN_INSYNC_REPLICAS.name),
    };
    file
}

fn entry(
    request: &DescribeConfigsRequest,
    description: Description,
) -> DescribeConfigsResourceResult {
    let synonyms = (description.synonyms.into_iter())
        .filter(|_| request.include_synonyms)
        .map(|s| DescribeConfigsSynonym { name: s.name, value: s.value, source: s.source as i8 });
    DescribeConfigsResourceResult {
        name: description.name,
        value: description.value,
        read_only: description.read_only,
        config_source: description.source as i8,
        is_sensitive: description.sensitive,
        synonyms: synonyms.collect(),
        config_type: description.value_type as i8,
        documentation: request.include_documentation.then_some(description.documentation),
    }
}

/// Says of each setting what setting it would do. Broker settings are judged as cluster-wide, and
/// together, as a file that leaves all others at their defaults.
pub fn validate_settings(request: &ValidateSettingsRequest) -> ValidateSettingsResponse {
    if ![TOPIC, BROKER].contains(&request.resource_type)
        || request.settings.len() > MAX_SETTINGS_TO_VALIDATE
    {
        return ValidateSettingsResponse {
            error_code: ErrorCode::INVALID_REQUEST,
            results: vec![],
        };
    }
    let results = request.settings.iter().map(|setting| {
        let (verdict, message) = judge(request.resource_type, &setting.name, &setting.value);
        SettingResult { name: setting.name.clone(), verdict, message }
    });
    let mut results: Vec<_> = results.collect();
    if request.resource_type == BROKER {
        refuse_conflicts(request, &mut results);
    }
    ValidateSettingsResponse { error_code: ErrorCode::NONE, results }
}

fn refuse_conflicts(request: &ValidateSettingsRequest, results: &mut [SettingResult]) {
    let file = request.settings.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
    for conflict in conflicts(&Layers::of_file(&file)) {
        let involved = results.iter_mut().filter(|it| conflict.names.contains(&it.name.as_str()));
        let involved: Vec<_> = involved.collect();
        // A default stands in for an invalid value, and a conflict with that would only mislead.
        if involved.iter().all(|result| result.verdict != verdict::INVALID) {
            for result in involved {
                result.verdict = verdict::INVALID;
                result.message = Some(conflict.message.clone());
            }
        }
    }
}

fn judge(resource_type: i8, name: &str, value: &str) -> (i8, Option<String>) {
    let (outcome, dynamic) = if resource_type == TOPIC {
        (validate_topic_setting(name, value), true)
    } else {
        let dynamic = broker_setting(name).is_some_and(|setting| setting.dynamic);
        (validate_static_broker_setting(name, value), dynamic)
    };
    match outcome {
        Err(error) => (verdict::INVALID, Some(error.to_string())),
        Ok(Effect::Inert(warning)) => (verdict::NO_EFFECT, Some(warning)),
        Ok(effect) if dynamic => (verdict::DYNAMIC, effect.warning().map(str::to_owned)),
        Ok(effect) => (verdict::NEEDS_RESTART, effect.warning().map(str::to_owned)),
    }
}
