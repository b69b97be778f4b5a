//! The rules of a `KafkaCluster`'s certificates, authorization and network policy.

use kube::core::Rule;

/// Kubelet may take a minute and a half to deliver each of a renewal's steps.
pub fn lasts_long_enough(field: &str) -> Rule {
    Rule::new("duration(self) >= duration('1h')")
        .message(format!("{field} must be at least 1h; m stands for minutes").as_str())
}

/// A field that nothing reads would be ignored in silence.
pub fn needs_enabled(field: &str) -> Rule {
    Rule::new(format!("!has(self.{field}) || (has(self.enabled) && self.enabled)"))
        .message(format!("{field} needs enabled: true").as_str())
}
