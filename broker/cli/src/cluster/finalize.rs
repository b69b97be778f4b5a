//! `klamm cluster finalize`.

use anyhow::Result;
use klamm_client::Admin;
use serde_json::json;

use crate::output::Report;

pub async fn run(admin: &Admin, level: Option<i16>) -> Result<Report> {
    let before = admin.describe_permits().await?;
    // Not the highest that all support: a broker that was left out of the upgrade is to be named.
    let highest = before.brokers.iter().map(|broker| broker.max_feature_level).max();
    let (old, new) = (before.feature_level, level.or(highest).unwrap_or(before.feature_level));
    admin.finalize_feature_level(new).await?;
    let text = if new == old {
        format!("The feature level is {new} already.\n")
    } else {
        format!("Raised the feature level from {old} to {new}.\n")
    };
    Ok(Report { text, json: json!({ "feature_level": new, "previous_feature_level": old }) })
}
