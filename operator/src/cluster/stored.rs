//! Versioned JSON documents in ConfigMaps.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it has version {0}, and this operator knows only {VERSION}; upgrade the operator")]
    Version(u32),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Content(&'static str),
}

pub fn encode(content: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string_pretty(&Versioned { version: VERSION, content })
}

pub fn decode<T: DeserializeOwned>(text: &str) -> Result<T, Unreadable> {
    let document: Versioned<serde_json::Value> = serde_json::from_str(text)?;
    if document.version != VERSION {
        return Err(Unreadable::Version(document.version));
    }
    Ok(serde_json::from_value(document.content)?)
}
