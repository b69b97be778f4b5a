//! The settings that a topic or a group has of its own.

use std::collections::BTreeMap;

use klamm_client::{Admin, ConfigChange, ConfigResource, ConfigSource};

use crate::spelling::means_the_same;

pub type Overrides = BTreeMap<String, String>;

pub async fn read(
    admin: &Admin,
    resource: &ConfigResource,
    source: ConfigSource,
) -> klamm_client::Result<Overrides> {
    let settings = admin.describe_configs(resource).await?.into_iter();
    let own = settings.filter(|setting| setting.source == source);
    Ok(own.map(|setting| (setting.name, setting.value.unwrap_or_default())).collect())
}

/// What makes `live` as `wanted`. Of the other settings, only those that are `ours` go.
pub fn changes(
    live: &Overrides,
    wanted: &Overrides,
    ours: impl Fn(&str) -> bool,
) -> Vec<ConfigChange> {
    let set = wanted
        .iter()
        .filter(|(name, value)| !live.get(*name).is_some_and(|live| means_the_same(live, value)))
        .map(|(name, value)| ConfigChange::Set { name: name.clone(), value: value.clone() });
    let delete = live
        .keys()
        .filter(|name| !wanted.contains_key(*name) && ours(name))
        .map(|name| ConfigChange::Delete { name: name.clone() });
    set.chain(delete).collect()
}

pub fn describe(change: &ConfigChange) -> String {
    match change {
        ConfigChange::Set { name, value } => format!("set {name}={value}"),
        ConfigChange::Delete { name } => format!("removed {name}"),
        ConfigChange::Append { name, .. } | ConfigChange::Subtract { name, .. } => {
            format!("changed {name}")
        }
    }
}
