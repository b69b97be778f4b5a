//! How each record changes the image.

use std::sync::Arc;

use klamm_wire::{NodeId, TopicId};

use super::{Broker, Image, Partition, Topic};
use crate::record::{BrokerRecord, PartitionRecord, PasswordRecord, TopicRecord};
use crate::{Overrides, Record};

impl Image {
    /// Applies one committed batch.
    ///
    /// A batch is decided on the very image that it is applied to, so its records always fit. One
    /// that does not is skipped, alike on every broker.
    pub fn apply(&mut self, batch: &[Record]) {
        for record in batch {
            self.apply_record(record);
        }
        self.version = self.version.saturating_add(1);
    }

    /// Returns `None`, and changes nothing, if the record does not fit this image.
    pub(crate) fn apply_record(&mut self, record: &Record) -> Option<()> {
        match record {
            Record::FeatureLevel(record) => self.feature_level = record.level,
            Record::DefaultMinIsr(record) => {
                self.default_min_isr = (record.replicas > 0).then_some(record.replicas);
            }
            Record::ProducerIds(record) => self.next_producer_id = record.next,
            Record::Recovery(record) => self.version = self.version.max(record.version),
            Record::Broker(record) => self.register(record),
            Record::Unregister(record) => {
                Arc::make_mut(&mut self.brokers).remove(&record.node);
                Arc::make_mut(&mut self.draining).remove(&record.node);
                Arc::make_mut(&mut self.retired).insert(record.node);
            }
            Record::Draining(record) => {
                self.draining = Arc::new(record.nodes.iter().copied().collect())
            }
            Record::Rebalance(record) => self.rebalance = record.rebalance.clone().map(Arc::new),
            Record::BrokerStatus(record) => {
                let broker = self.broker_mut(record.node)?;
                broker.fenced = record.fenced;
                broker.fenced_at = record.fenced_at;
                broker.stopping = record.stopping;
            }
            Record::FailedReplicas(record) => {
                self.broker_mut(record.node)?.failed_partitions =
                    record.partitions.iter().copied().collect();
            }
            Record::Permit(record) => {
                self.broker_mut(record.node)?.permit_holder.clone_from(&record.holder);
            }
            Record::Refill(record) => {
                self.broker_mut(record.node)?.is_refilling = record.is_refilling
            }
            Record::Topic(record) => self.create_topic(record)?,
            Record::RemoveTopic(record) => self.remove_topic(record.id)?,
            Record::Partition(record) => self.put_partition(record)?,
            Record::TopicSetting(record) => {
                set(&mut self.topic_mut(record.topic)?.overrides, &record.name, &record.value);
            }
            Record::ClusterSetting(record) => {
                set(Arc::make_mut(&mut self.cluster_overrides), &record.name, &record.value);
            }
            Record::BrokerSetting(record) => {
                let by_broker = Arc::make_mut(&mut self.broker_overrides);
                set(by_broker.entry(record.node).or_default(), &record.name, &record.value);
                by_broker.retain(|_, overrides| !overrides.is_empty());
            }
            Record::Acl(record) if record.exists => {
                Arc::make_mut(&mut self.acls).insert(&record.acl)
            }
            Record::Acl(record) => Arc::make_mut(&mut self.acls).remove(&record.acl),
            Record::Password(record) => self.put_password(record),
            Record::Quota(record) => {
                Arc::make_mut(&mut self.quotas).set(&record.entity, record.rates)
            }
            Record::GroupSetting(record) => {
                let by_group = Arc::make_mut(&mut self.group_overrides);
                let overrides = by_group.entry(record.group.as_str().into()).or_default();
                set(Arc::make_mut(overrides), &record.name, &record.value);
                if overrides.is_empty() {
                    by_group.remove(record.group.as_str());
                }
            }
        }
        Some(())
    }

    fn register(&mut self, record: &BrokerRecord) {
        let broker = Broker {
            id: record.node,
            epoch: record.epoch,
            incarnation: record.incarnation,
            directory: record.directory,
            rack: record.rack.clone(),
            endpoints: record.endpoints.clone(),
            min_feature_level: record.min_feature_level,
            max_feature_level: record.max_feature_level,
            fenced: true,
            fenced_at: u64::try_from(record.epoch.0).unwrap_or(0),
            ..Broker::default()
        };
        Arc::make_mut(&mut self.retired).remove(&broker.id);
        Arc::make_mut(&mut self.brokers).insert(broker.id, Arc::new(broker));
    }

    fn create_topic(&mut self, record: &TopicRecord) -> Option<()> {
        if self.topic(record.id).is_some() || self.topic_named(&record.name).is_some() {
            return None;
        }
        let topic = Topic { id: record.id, name: record.name.clone(), ..Topic::default() };
        Arc::make_mut(&mut self.topic_ids).insert(record.name.as_str().into(), record.id);
        Arc::make_mut(&mut self.topics).insert(record.id, Arc::new(topic));
        Some(())
    }

    fn remove_topic(&mut self, id: TopicId) -> Option<()> {
        let topic = Arc::make_mut(&mut self.topics).remove(&id)?;
        Arc::make_mut(&mut self.topic_ids).remove(topic.name.as_str());
        for broker in Arc::make_mut(&mut self.brokers).values_mut() {
            if broker.failed_partitions.iter().any(|partition| partition.topic == id) {
                Arc::make_mut(broker).failed_partitions.retain(|partition| partition.topic != id);
            }
        }
        Some(())
    }

    fn put_partition(&mut self, record: &PartitionRecord) -> Option<()> {
        let index = usize::try_from(record.id.index).ok()?;
        let partitions = &mut self.topic_mut(record.id.topic)?.partitions;
        if index == partitions.len() {
            partitions.push(Partition::default());
        }
        *partitions.get_mut(index)? = Partition {
            replicas: record.replicas.clone(),
            isr: record.isr.clone(),
            leader: (record.leader != NodeId::NONE).then_some(record.leader),
            leader_epoch: record.leader_epoch,
            partition_epoch: record.partition_epoch,
            eligible: record.eligible.clone(),
            last_known: record.last_known.clone(),
            is_unled_since_recovery: record.is_unled_since_recovery,
            reassignment: record.reassignment.clone().map(Box::new),
        };
        Some(())
    }

    fn put_password(&mut self, PasswordRecord { user, hash, credential }: &PasswordRecord) {
        let by_user = Arc::make_mut(&mut self.passwords);
        let passwords = Arc::make_mut(by_user.entry(user.as_str().into()).or_default());
        match credential {
            Some(credential) => passwords.insert(*hash, credential.clone()),
            None => passwords.remove(hash),
        };
        if passwords.is_empty() {
            by_user.remove(user.as_str());
        }
    }

    fn broker_mut(&mut self, id: NodeId) -> Option<&mut Broker> {
        Arc::make_mut(&mut self.brokers).get_mut(&id).map(Arc::make_mut)
    }

    fn topic_mut(&mut self, id: TopicId) -> Option<&mut Topic> {
        Arc::make_mut(&mut self.topics).get_mut(&id).map(Arc::make_mut)
    }
}

fn set(overrides: &mut Overrides, name: &str, value: &Option<String>) {
    match value {
        Some(value) => overrides.insert(name.to_owned(), value.clone()),
        None => overrides.remove(name),
    };
}
