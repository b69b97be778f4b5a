//! The rules of `ConsumerGroup`.

use kube::core::Rule;

use super::field_or;

/// A pod's revision label is its set's name and 11 more characters, and may have 63.
pub fn name_fits_a_workload() -> Rule {
    Rule::new(
        "!has(self.spec.workload) || \
         (size(self.metadata.name) <= 52 && !self.metadata.name.contains('.'))",
    )
    .message(
        "with a workload, metadata.name has at most 52 characters and no dot; set spec.groupId",
    )
}

pub fn lasts_from_a_second_to_a_day(field: &str) -> Rule {
    Rule::new("duration(self) >= duration('1s') && duration(self) <= duration('24h')")
        .message(format!("{field} must be from 1s to 24h").as_str())
}

pub fn bounds_are_in_order() -> Rule {
    Rule::new(format!("{} <= self.maxReplicas", field_or("self", "minReplicas", "1")))
        .message("minReplicas cannot be above maxReplicas")
}

/// A field that the target does not read would be ignored in silence.
pub fn reset_field_goes_with(field: &str, target: &str) -> Rule {
    Rule::new(format!("has(self.{field}) == (self.to == '{target}')"))
        .message(format!("{field} is needed with to: {target}, and refused otherwise").as_str())
}

pub fn offsets_name_their_own_topics() -> Rule {
    Rule::new("self.to != 'Offsets' || !has(self.topics) || size(self.topics) == 0")
        .message("topics cannot be combined with to: Offsets")
}
