//! Requests about topics.

use klamm_wire::acl::Operation::{Create, Delete, Describe, DescribeConfigs};
use klamm_wire::acl::ResourceType::Topic;
use klamm_wire::messages::{
    create_partitions, create_topics, delete_records, delete_topics, describe_producers,
    describe_topic_partitions, list_offsets, metadata, offset_for_leader_epoch,
};
use klamm_wire::{ErrorCode, TopicId};

use super::cluster::narrow_cluster_operations;
use super::{Guarded, Verdict, withhold};
use crate::security::Access;

impl Guarded for list_offsets::ListOffsetsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        withhold(
            &mut self.topics,
            |topic| access.check(Topic, &topic.name),
            |topic, error_code| {
                let partitions =
                    topic.partitions.iter().map(|it| list_offsets::ListOffsetsPartitionResponse {
                        partition_index: it.partition_index,
                        error_code,
                        ..Default::default()
                    });
                list_offsets::ListOffsetsTopicResponse {
                    name: topic.name.clone(),
                    partitions: partitions.collect(),
                }
            },
            |response| &mut response.topics,
        )
    }
}

impl Guarded for offset_for_leader_epoch::OffsetForLeaderEpochRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        withhold(
            &mut self.topics,
            |topic| access.check(Topic, &topic.topic),
            |topic, error_code| {
                let partitions =
                    topic.partitions.iter().map(|it| offset_for_leader_epoch::EpochEndOffset {
                        partition: it.partition,
                        error_code,
                        ..Default::default()
                    });
                offset_for_leader_epoch::OffsetForLeaderTopicResult {
                    topic: topic.topic.clone(),
                    partitions: partitions.collect(),
                }
            },
            |response| &mut response.topics,
        )
    }
}

impl Guarded for delete_records::DeleteRecordsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        withhold(
            &mut self.topics,
            |topic| access.check(Topic, &topic.name),
            |topic, error_code| {
                let partitions = topic.partitions.iter().map(|it| {
                    delete_records::DeleteRecordsPartitionResult {
                        partition_index: it.partition_index,
                        error_code,
                        low_watermark: -1,
                    }
                });
                delete_records::DeleteRecordsTopicResult {
                    name: topic.name.clone(),
                    partitions: partitions.collect(),
                }
            },
            |response| &mut response.topics,
        )
    }
}

impl Guarded for describe_producers::DescribeProducersRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        withhold(
            &mut self.topics,
            |topic| access.check(Topic, &topic.name),
            |topic, error_code| {
                let partitions = topic.partition_indexes.iter().map(|it| {
                    describe_producers::PartitionResponse {
                        partition_index: *it,
                        error_code,
                        ..Default::default()
                    }
                });
                describe_producers::TopicResponse {
                    name: topic.name.clone(),
                    partitions: partitions.collect(),
                }
            },
            |response| &mut response.topics,
        )
    }
}

impl Guarded for create_partitions::CreatePartitionsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        withhold(
            &mut self.topics,
            |topic| access.check(Topic, &topic.name),
            |topic, error_code| create_partitions::CreatePartitionsTopicResult {
                name: topic.name.clone(),
                error_code,
                error_message: None,
            },
            |response| &mut response.results,
        )
    }
}

impl Guarded for create_topics::CreateTopicsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        let may_create_any = access.has_on_cluster(Create);
        let verdict = withhold(
            &mut self.topics,
            |topic| if may_create_any { Ok(()) } else { access.check(Topic, &topic.name) },
            |topic, error_code| create_topics::CreatableTopicResult {
                name: topic.name.clone(),
                error_code,
                error_message: None,
                ..Default::default()
            },
            |response: &mut Self::Response| &mut response.topics,
        );
        verdict.censoring(access, |response| {
            let created = response.topics.iter_mut().filter(|topic| topic.error_code.is_ok());
            for topic in created.filter(|topic| !access.has((DescribeConfigs, Topic), &topic.name))
            {
                topic.topic_config_error_code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
                (topic.num_partitions, topic.replication_factor, topic.configs) =
                    (-1, -1, Some(Vec::new()));
            }
        })
    }
}

impl Guarded for delete_topics::DeleteTopicsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        if access.has_on_cluster(Delete) {
            return Verdict::Serve;
        }
        let refusal = |name, topic_id, error_code| delete_topics::DeletableTopicResult {
            name,
            topic_id,
            error_code,
            error_message: None,
        };
        // A version has only one of the two lists.
        if !self.topic_names.is_empty() {
            return withhold(
                &mut self.topic_names,
                |name| access.check(Topic, name),
                |name, error| refusal(Some(name.clone()), TopicId::ZERO, error),
                |response| &mut response.responses,
            );
        }
        let visible_name =
            |id| access.topic_name(id).filter(|name| access.has((Describe, Topic), name));
        withhold(
            &mut self.topics,
            |topic| match &topic.name {
                Some(name) if topic.topic_id == TopicId::ZERO => access.check(Topic, name),
                _ => access.check_topic_id(topic.topic_id),
            },
            |topic, error| {
                let name = topic.name.as_deref().or_else(|| visible_name(topic.topic_id));
                refusal(name.map(str::to_owned), topic.topic_id, error)
            },
            |response| &mut response.responses,
        )
    }
}

impl Guarded for metadata::MetadataRequest {
    fn screen<'a>(&mut self, access: &'a Access, version: i16) -> Verdict<'a, Self::Response> {
        let wanted = self.topics.as_deref().filter(|topics| version > 0 || !topics.is_empty());
        let (is_listing, is_by_id) = (
            wanted.is_none(),
            wanted.unwrap_or_default().iter().any(|it| it.topic_id != TopicId::ZERO),
        );
        Verdict::Serve.censoring(access, move |response: &mut Self::Response| {
            narrow_cluster_operations(access, &mut response.cluster_authorized_operations);
            if is_listing {
                response
                    .topics
                    .retain(|it| it.name.as_ref().is_some_and(|name| access.allows(Topic, name)));
            }
            for topic in &mut response.topics {
                let Some(name) = &topic.name else { continue };
                match access.check(Topic, name) {
                    Ok(()) => access.narrow(&mut topic.topic_authorized_operations, Topic, name),
                    // It repeats what was asked, and does not even tell whether the topic exists.
                    Err(error_code) => {
                        *topic = metadata::MetadataResponseTopic {
                            error_code,
                            name: topic.name.take().filter(|_| !is_by_id),
                            topic_id: if is_by_id { topic.topic_id } else { TopicId::ZERO },
                            ..Default::default()
                        };
                    }
                }
            }
        })
    }
}

impl Guarded for describe_topic_partitions::DescribeTopicPartitionsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        if self.topics.is_empty() && access.is_restricted() {
            // The visible ones are named, or the cursor would give away the name of another.
            let first = self.cursor.as_ref().map_or("", |it| &it.topic_name);
            let visible =
                access.topic_names().filter(|name| *name >= first && access.allows(Topic, name));
            self.topics = visible
                .map(|name| describe_topic_partitions::TopicRequest { name: name.to_owned() })
                .collect();
            let Some(first) = self.topics.first() else {
                return Verdict::Refuse(Default::default());
            };
            self.cursor.take_if(|cursor| cursor.topic_name != first.name);
        }
        let verdict = withhold(
            &mut self.topics,
            |topic| access.check(Topic, &topic.name),
            |topic, error_code| describe_topic_partitions::DescribeTopicPartitionsResponseTopic {
                error_code,
                name: Some(topic.name.clone()),
                ..Default::default()
            },
            |response: &mut Self::Response| &mut response.topics,
        );
        verdict.censoring(access, |response| {
            for topic in &mut response.topics {
                access.narrow(
                    &mut topic.topic_authorized_operations,
                    Topic,
                    topic.name.as_deref().unwrap_or_default(),
                );
            }
        })
    }
}
