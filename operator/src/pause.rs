//! The annotation that makes the operator leave a resource alone.

use klamm_crds::PAUSED_ANNOTATION;
use kube::ResourceExt;

use crate::report::Problem;

pub const PAUSED: &str = "Paused";

/// What the status of a paused resource says. A value in doubt pauses, which is the safer mistake.
pub fn paused(object: &impl ResourceExt) -> Option<Problem> {
    let value = object.annotations().get(PAUSED_ANNOTATION)?;
    let message = format!("The operator changes nothing until {PAUSED_ANNOTATION} is removed");
    (!value.trim().eq_ignore_ascii_case("false")).then(|| Problem::wait(PAUSED, message))
}
