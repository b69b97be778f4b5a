//! The internal topics, which are created on first use.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use klamm_coordinator::partition_for;
use klamm_metadata::{Image, OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfig, CreateTopicsRequest,
};
use klamm_wire::{ErrorCode, PartitionId};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tracing::warn;

use crate::broker::Broker;

/// For the controller's answer, and again for the topic to appear. Clients ask again after that.
const CREATION_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a failure is repeated to clients before the controller is asked again.
const CREATION_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum InternalTopic {
    Offsets,
    Transactions,
}

/// When and why creating a topic last failed. The lock lets one request at a time try.
#[derive(Default)]
pub(crate) struct Creation(Mutex<BTreeMap<InternalTopic, (Instant, String)>>);

impl InternalTopic {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Offsets, Self::Transactions].into_iter().find(|topic| topic.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Offsets => OFFSETS_TOPIC,
            Self::Transactions => TRANSACTIONS_TOPIC,
        }
    }

    /// `None` until the topic exists.
    pub fn partition_of(self, image: &Image, key: &str) -> Option<PartitionId> {
        let topic = image.topic_named(self.name())?;
        let count = NonZeroU32::new(topic.partitions.len().try_into().ok()?)?;
        Some(PartitionId { topic: topic.id, index: partition_for(key, count) })
    }

    pub fn creatable(self, broker: &Broker) -> CreatableTopic {
        let (groups, own) = (&broker.config.groups, &broker.config.transactions);
        let (num_partitions, segment_bytes, min_isr) = match self {
            Self::Offsets => {
                (groups.offsets_topic_partitions, groups.offsets_topic_segment_bytes, None)
            }
            Self::Transactions => {
                let min_isr = own.topic_min_isr.or_else(|| self.safer_min_isr(broker));
                (own.topic_partitions, own.topic_segment_bytes, min_isr)
            }
        };
        let mut settings = vec![
            ("cleanup.policy", "compact".to_owned()),
            ("compression.type", "producer".to_owned()),
            ("segment.bytes", segment_bytes.to_string()),
        ];
        settings.extend(min_isr.map(|it| ("min.insync.replicas", it.to_string())));
        if self == Self::Transactions {
            // A decision that is lost leaves a transaction committed in one place and not another.
            settings.push(("unclean.leader.election.enable", "false".to_owned()));
        }
        let setting = |(name, value): (&str, _)| CreatableTopicConfig {
            name: name.into(),
            value: Some(value),
        };
        CreatableTopic {
            name: self.name().to_owned(),
            num_partitions,
            replication_factor: self.factor(broker).1,
            assignments: Vec::new(),
            configs: settings.into_iter().map(setting).collect(),
        }
    }

    /// Two, if the cluster asks for less and could lose a broker all the same. Data topics may have
    /// a higher one of their own, and a decision must be no less safe than their records.
    fn safer_min_isr(self, broker: &Broker) -> Option<i64> {
        (self.factor(broker).1 > 2 && broker.image().cluster_min_isr() < 2).then_some(2)
    }

    /// With the setting that it comes from.
    fn factor(self, broker: &Broker) -> (&'static str, i16) {
        match broker.config.transactions.topic_factor.filter(|_| self == Self::Transactions) {
            Some(factor) => ("transaction.state.log.replication.factor", factor),
            None => ("offsets.topic.replication.factor", broker.settings().offsets_topic_factor),
        }
    }

    /// Says why not, if it does not exist and cannot be created now.
    pub async fn ensure(self, broker: &Broker) -> Result<(), String> {
        let exists = || broker.image().topic_named(self.name()).is_some();
        if exists() {
            return Ok(());
        }
        let mut failures = broker.topic_creation.0.lock().await;
        match failures.get(&self) {
            _ if exists() => return Ok(()),
            Some((at, why)) if at.elapsed() < CREATION_PAUSE => return Err(why.clone()),
            _ => {}
        }
        let Err(why) = self.create(broker).await else { return Ok(()) };
        if failures.insert(self, (Instant::now(), why.clone())).is_none_or(|(_, last)| last != why)
        {
            warn!("there is no coordinator yet: {why}");
        }
        Err(why)
    }

    async fn create(self, broker: &Broker) -> Result<(), String> {
        let name = self.name();
        let cannot = |why: &dyn std::fmt::Display| format!("{name} cannot be created: {why}");
        let request =
            CreateTopicsRequest { topics: vec![self.creatable(broker)], ..Default::default() };
        let response = broker.controller.call_within(&request, CREATION_TIMEOUT).await;
        for result in response.map_err(|error| cannot(&error))?.topics {
            let why = result.error_message.unwrap_or_else(|| result.error_code.to_string());
            match result.error_code {
                ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS => {}
                ErrorCode::INVALID_REPLICATION_FACTOR => {
                    return Err(cannot(&format!("{why} See {}.", self.factor(broker).0)));
                }
                _ => return Err(cannot(&why)),
            }
        }
        let mut images = broker.replicas.applied();
        let appears = images.wait_for(|image| image.topic_named(name).is_some());
        match timeout(CREATION_TIMEOUT, appears).await {
            Ok(_) => Ok(()),
            Err(_) => Err(format!("{name} is being created.")),
        }
    }
}
