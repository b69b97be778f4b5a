//! Why a pass failed.

use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action}: {}", explain(.cause))]
    Kubernetes { action: String, cause: Box<kube::Error> },
    #[error("cannot encode JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the pass did not end within {0:?}")]
    TimedOut(Duration),
}

impl Error {
    /// Whether the pass acted on a view that has changed since. The next pass will see the change.
    pub fn is_stale_view(&self) -> bool {
        let Self::Kubernetes { cause, .. } = self else { return false };
        matches!(&**cause, kube::Error::Api(status) if status.is_conflict())
    }
}

fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

pub trait WhileTrying<T> {
    /// Says what the failed call was for, in words that follow "cannot".
    fn trying_to(self, action: impl Into<String>) -> Result<T>;
}

impl<T> WhileTrying<T> for kube::Result<T> {
    fn trying_to(self, action: impl Into<String>) -> Result<T> {
        self.map_err(|cause| Error::Kubernetes { action: action.into(), cause: Box::new(cause) })
    }
}
