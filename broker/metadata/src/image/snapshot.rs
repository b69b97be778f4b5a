//! A snapshot is its format's version, the image's version, and one batch that rebuilds the image.

use bytes::{Buf, Bytes};
use klamm_wire::Encoder;
use klamm_wire::acl::AclFilter;

use super::{Broker, Image, Topic};
use crate::features::format_version;
use crate::record::{
    self, AclRecord, BrokerRecord, BrokerSettingRecord, BrokerStatusRecord, ClusterSettingRecord,
    DefaultMinIsrRecord, DrainingRecord, FailedReplicasRecord, FeatureLevelRecord,
    GroupSettingRecord, PasswordRecord, PermitRecord, ProducerIdsRecord, QuotaRecord,
    RebalanceRecord, RefillRecord, TopicRecord, TopicSettingRecord, UnregisterRecord,
};
use crate::{FormatError, Overrides, Record};

impl Image {
    pub fn encode(&self) -> Result<Bytes, FormatError> {
        let mut out = Encoder::new();
        out.put_slice(&format_version(self.feature_level).to_be_bytes());
        out.put_slice(&self.version.to_be_bytes());
        record::write_batch(&mut out, self.feature_level, &self.to_records())?;
        Ok(out.into_bytes())
    }

    pub fn decode(mut bytes: Bytes) -> Result<Self, FormatError> {
        record::read_format_version("snapshot", &mut bytes)?;
        let mut image = Self { version: bytes.try_get_u64()?, ..Self::default() };
        for record in record::decode_batch(bytes)? {
            let misfit = || FormatError::Damaged(format!("{record:?} does not fit the snapshot"));
            image.apply_record(&record).ok_or_else(misfit)?;
        }
        image.check_feature_level()?;
        Ok(image)
    }

    fn to_records(&self) -> Vec<Record> {
        let mut records = vec![
            FeatureLevelRecord { level: self.feature_level }.into(),
            DefaultMinIsrRecord { replicas: self.default_min_isr.unwrap_or(0) }.into(),
            ProducerIdsRecord { next: self.next_producer_id }.into(),
            RebalanceRecord { rebalance: self.rebalance().cloned() }.into(),
            DrainingRecord { nodes: self.draining.iter().copied().collect() }.into(),
        ];
        records.extend(self.retired.iter().map(|&node| UnregisterRecord { node }.into()));
        for (name, value) in settings(&self.cluster_overrides) {
            records.push(ClusterSettingRecord { name, value }.into());
        }
        for (&node, overrides) in self.broker_overrides.iter() {
            for (name, value) in settings(overrides) {
                records.push(BrokerSettingRecord { node, name, value }.into());
            }
        }
        for (group, overrides) in self.group_overrides.iter() {
            for (name, value) in settings(overrides) {
                records.push(GroupSettingRecord { group: group.to_string(), name, value }.into());
            }
        }
        let acls = self.acls.matching(&AclFilter::default()).into_iter();
        records.extend(acls.map(|acl| AclRecord { acl, exists: true }.into()));
        for (user, passwords) in self.users() {
            for (&hash, credential) in passwords {
                let (user, credential) = (user.to_owned(), Some(credential.clone()));
                records.push(PasswordRecord { user, hash, credential }.into());
            }
        }
        for (entity, &rates) in self.quotas.iter() {
            records.push(QuotaRecord { entity: entity.clone(), rates }.into());
        }
        records.extend(self.brokers().flat_map(broker_records));
        records.extend(self.topics().flat_map(topic_records));
        records
    }
}

fn broker_records(broker: &Broker) -> [Record; 5] {
    let &Broker { id: node, fenced, fenced_at, stopping, .. } = broker;
    let registration = BrokerRecord {
        node,
        epoch: broker.epoch,
        incarnation: broker.incarnation,
        directory: broker.directory,
        rack: broker.rack.clone(),
        endpoints: broker.endpoints.clone(),
        min_feature_level: broker.min_feature_level,
        max_feature_level: broker.max_feature_level,
    };
    let partitions = broker.failed_partitions.iter().copied().collect();
    [
        registration.into(),
        BrokerStatusRecord { node, fenced, fenced_at, stopping }.into(),
        FailedReplicasRecord { node, partitions }.into(),
        PermitRecord { node, holder: broker.permit_holder.clone() }.into(),
        RefillRecord { node, is_refilling: broker.is_refilling }.into(),
    ]
}

fn topic_records(topic: &Topic) -> impl Iterator<Item = Record> {
    let creation = TopicRecord { id: topic.id, name: topic.name.clone() }.into();
    let overrides = settings(&topic.overrides)
        .map(|(name, value)| TopicSettingRecord { topic: topic.id, name, value }.into());
    let partitions = topic.indexed().map(|(id, partition)| partition.clone().into_record(id));
    std::iter::once(creation).chain(overrides).chain(partitions)
}

fn settings(overrides: &Overrides) -> impl Iterator<Item = (String, Option<String>)> {
    overrides.iter().map(|(name, value)| (name.clone(), Some(value.clone())))
}
