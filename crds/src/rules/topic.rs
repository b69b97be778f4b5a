//! The rules of `Topic`.

use kube::core::Rule;

use super::field_or;

/// Kubernetes allows four characters more than Kafka does.
pub fn name_fits() -> Rule {
    Rule::new("has(self.spec.topicName) || size(self.metadata.name) <= 249")
        .message("metadata.name is longer than Kafka's 249 characters; set spec.topicName")
}

pub fn name_is_not_reserved() -> Rule {
    Rule::new(
        "!has(self.topicName) || !(self.topicName in ['.', '..', '__cluster_metadata', \
         '__consumer_offsets', '__share_group_state', '__transaction_state'])",
    )
    .field_path(".topicName")
    .message("topicName cannot be '.', '..' or the name of an internal topic")
}

/// Without a factor here, only the live cluster can tell.
pub fn min_isr_fits_the_factor() -> Rule {
    Rule::new(
        "!has(self.replicationFactor) || !has(self.minInSyncReplicas) || \
         self.minInSyncReplicas <= self.replicationFactor",
    )
    .field_path(".minInSyncReplicas")
    .message("minInSyncReplicas cannot be above replicationFactor")
}

/// Removing the field would let a second edit lower it.
pub fn partitions_never_shrink() -> Rule {
    let partitions = |spec| field_or(spec, "partitions", "0");
    Rule::new(format!("{} >= {}", partitions("self"), partitions("oldSelf")))
        .field_path(".partitions")
        .message("partitions cannot be lowered or removed")
}
