//! Secrets, which are read by name when they are needed. They are never listed, watched or printed.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1};
use klamm_wire::sasl::Secret;
use kube::api::{ObjectMeta, PostParams};

use crate::{
    context::{Context, OPERATOR},
    error::{Result, WhileTrying},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sealed {
    pub metadata: ObjectMeta,
    pub data: Entries,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries(BTreeMap<String, Secret>);

impl Entries {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(Secret::expose)
    }

    pub fn set(&mut self, key: impl Into<String>, text: impl Into<String>) {
        self.0.insert(key.into(), Secret::new(text));
    }

    /// These, with `changed` in place of their namesakes.
    pub fn with(&self, changed: Self) -> Self {
        Self(self.0.clone().into_iter().chain(changed.0).collect())
    }
}

impl Sealed {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The UID of the resource that controls it.
    pub fn controller(&self) -> Option<&String> {
        let mut owners = self.metadata.owner_references.iter().flatten();
        owners.find(|owner| owner.controller == Some(true)).map(|owner| &owner.uid)
    }

    /// Entries that are not text are left out.
    pub async fn read(context: &Context, namespace: &str, name: &str) -> Result<Option<Self>> {
        let found = context.api_in::<v1::Secret>(Some(namespace)).get_opt(name).await;
        let text = |(key, bytes): (String, ByteString)| {
            Some((key, Secret::new(String::from_utf8(bytes.0).ok()?)))
        };
        Ok(found.trying_to(format!("read Secret {name}"))?.map(|secret| Self {
            // An annotation of kubectl's may hold a copy of the data.
            metadata: crate::runner::trimmed(secret.metadata),
            data: Entries(secret.data.into_iter().flatten().filter_map(text).collect()),
        }))
    }

    /// Fails if the Secret is not as it was read, or exists although it did not.
    pub async fn write(&self, context: &Context, namespace: &str) -> Result<()> {
        let bytes =
            |(key, text): (&String, &Secret)| (key.clone(), ByteString(text.expose().into()));
        let secret = v1::Secret {
            metadata: self.metadata.clone(),
            data: Some(self.data.0.iter().map(bytes).collect()),
            ..Default::default()
        };
        let api = context.api_in::<v1::Secret>(Some(namespace));
        let params = PostParams { field_manager: Some(OPERATOR.into()), ..Default::default() };
        let written = match self.metadata.resource_version {
            Some(_) => api.replace(self.name(), &params, &secret).await,
            None => api.create(&params, &secret).await,
        };
        written.map(drop).trying_to(format!("write Secret {}", self.name()))
    }
}
