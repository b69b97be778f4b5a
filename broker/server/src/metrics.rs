//! The broker's gauges, read from its state when they are scraped.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::broker::Broker;
use crate::lag;

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn render(broker: &Broker) -> String {
    let (image, replicas) = (broker.image(), broker.replicas.all());
    let partitions = || image.partitions().map(|(_, partition)| partition);
    let led = || partitions().filter(|it| it.leader == Some(broker.config.node_id));
    let gauges = [
        (
            "active_controller",
            "1 on the active controller",
            usize::from(broker.active_controller.is_active()),
        ),
        (
            "fenced_brokers",
            "Registered brokers that are down",
            image.brokers().filter(|it| it.fenced).count(),
        ),
        (
            "permits",
            "Brokers of the cluster that have a permit to stop",
            image.brokers().filter(|it| it.permit_holder.is_some()).count(),
        ),
        (
            "refilling_brokers",
            "Brokers of the cluster that are refilling an empty disk",
            image.brokers().filter(|it| it.is_refilling).count(),
        ),
        (
            "request_memory_bytes",
            "What requests and responses hold of their pool",
            broker.memory.used(),
        ),
        ("replicas", "Partition replicas on this broker", replicas.len()),
        (
            "failed_replicas",
            "Replicas here whose storage has failed",
            broker.replicas.failed().len(),
        ),
        ("leader_partitions", "Partitions that this broker leads", led().count()),
        (
            "under_replicated_partitions",
            "Partitions led here with a replica out of sync",
            led().filter(|it| it.replicas.iter().any(|&node| it.lags_on(node))).count(),
        ),
        (
            "under_min_isr_partitions",
            "Partitions led here that refuse acks=all for want of replicas",
            replicas.iter().filter(|it| it.lacks_replicas()).count(),
        ),
        (
            "offline_partitions",
            "Partitions of the cluster with no leader",
            partitions().filter(|it| it.leader.is_none()).count(),
        ),
    ];
    let mut registry = Registry::with_prefix("klamm");
    for (name, help, value) in gauges {
        registry.register(name, help, ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX)));
    }
    registry.register_collector(Box::new(lag::Gauges::read(broker)));
    let mut page = String::new();
    // Writing to a `String` cannot fail.
    let _ = encode(&mut page, &registry);
    page
}
