use std::collections::BTreeMap;

use klamm_client::{
    Admin, GroupState, GroupType, NewTopic, OffsetQuery, SettingScope, TopicPartition,
};
use klamm_wire::messages::consumer_group_describe::{
    self, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse,
};
use klamm_wire::messages::create_topics::{
    CreatableTopicResult, CreateTopicsRequest, CreateTopicsResponse,
};
use klamm_wire::messages::delete_topics::{
    DeletableTopicResult, DeleteTopicsRequest, DeleteTopicsResponse,
};
use klamm_wire::messages::describe_groups::{
    DescribeGroupsRequest, DescribeGroupsResponse, DescribedGroup,
};
use klamm_wire::{ApiKey, ErrorCode};

use crate::script::{Script, TOPIC, TOPIC_ID};

fn creation(error_code: ErrorCode, message: &str) -> CreateTopicsResponse {
    let error_message = Some(message.to_owned());
    let topics = vec![CreatableTopicResult { error_code, error_message, ..Default::default() }];
    CreateTopicsResponse { topics, ..Default::default() }
}

#[tokio::test]
async fn describing_a_missing_topic_does_not_create_it() {
    let script = Script::start(&[]).await;
    assert_eq!(Admin::new(script.client()).describe_topic(TOPIC).await.unwrap(), None);
    assert!(!script.world.lock().was_asked_to_create);
}

#[tokio::test]
async fn a_passing_error_is_retried_and_a_refusal_names_its_cause_and_the_broker() {
    let mut script = Script::start(&[]).await;
    let admin = Admin::new(script.client());
    let topic = NewTopic { name: TOPIC.into(), ..Default::default() };
    let call = tokio::spawn(async move { admin.create_topic(&topic).await });

    script.expect::<CreateTopicsRequest>(0).await.answer(&creation(ErrorCode::NOT_CONTROLLER, ""));
    let refusal = creation(ErrorCode::INVALID_REPLICATION_FACTOR, "Only 2 brokers are live.");
    script.expect::<CreateTopicsRequest>(0).await.answer(&refusal);

    let message = call.await.unwrap().unwrap_err().to_string();
    assert!(
        message.starts_with("topic t: Only 2 brokers are live (INVALID_REPLICATION_FACTOR"),
        "{message}"
    );
    assert!(message.contains(&script.address(0)), "{message}");
}

#[tokio::test]
async fn a_delete_whose_answer_is_lost_goes_on_through_another_broker_and_succeeds() {
    let mut script = Script::start(&[0]).await;
    let admin = Admin::new(script.client());
    let id = admin.describe_topic(TOPIC).await.unwrap().unwrap().id;
    let call = tokio::spawn(async move { admin.delete_topic(id).await });

    drop(script.expect::<DeleteTopicsRequest>(0).await);
    let gone =
        DeletableTopicResult { error_code: ErrorCode::UNKNOWN_TOPIC_ID, ..Default::default() };
    let response = DeleteTopicsResponse { responses: vec![gone], ..Default::default() };
    let request = script.expect::<DeleteTopicsRequest>(1).await.answer(&response);

    assert_eq!((&request.topics[0].name, request.topics[0].topic_id), (&None, TOPIC_ID));
    call.await.unwrap().unwrap();
}

#[tokio::test]
async fn offsets_take_one_request_for_each_leader_and_only_failures_are_asked_again() {
    let mut script = Script::start(&[0, 1, 0]).await;
    let admin = Admin::new(script.client());
    let partitions = [0, 1, 2].map(|index| TopicPartition::new(TOPIC, index));
    let call =
        tokio::spawn(async move { admin.list_offsets(&partitions, OffsetQuery::Latest).await });

    assert_eq!(script.list_offsets(0, ErrorCode::NONE, 10).await, [(0, -1), (2, -1)]);
    script.world.lock().leaders[1] = 0;
    script.list_offsets(1, ErrorCode::NOT_LEADER_OR_FOLLOWER, -1).await;
    assert_eq!(script.list_offsets(0, ErrorCode::NONE, 20).await, [(1, -1)]);

    let offsets = call.await.unwrap().unwrap();
    assert_eq!(Vec::from_iter(offsets.values().map(|found| found.offset)), [10, 20, 10]);
}

#[tokio::test]
async fn a_group_that_migrates_between_the_two_questions_is_still_found() {
    let mut script = Script::start(&[]).await;
    let admin = Admin::new(script.client());
    let call = tokio::spawn(async move { admin.describe_group("g").await });
    let consumer_group = |error_code| {
        let groups = vec![consumer_group_describe::DescribedGroup {
            error_code,
            group_state: "Reconciling".into(),
            ..Default::default()
        }];
        ConsumerGroupDescribeResponse { groups, ..Default::default() }
    };

    let error_code = ErrorCode::GROUP_ID_NOT_FOUND;
    script.expect::<ConsumerGroupDescribeRequest>(0).await.answer(&consumer_group(error_code));
    let groups = vec![DescribedGroup { error_code, ..Default::default() }];
    let response = DescribeGroupsResponse { groups, ..Default::default() };
    script.expect::<DescribeGroupsRequest>(0).await.answer(&response);
    script.expect::<ConsumerGroupDescribeRequest>(0).await.answer(&consumer_group(ErrorCode::NONE));

    let group = call.await.unwrap().unwrap().unwrap();
    assert_eq!((group.group_type, group.state), (GroupType::Consumer, GroupState::Reconciling));
}

#[tokio::test]
async fn a_request_that_the_broker_does_not_serve_is_not_sent() {
    let mut script = Script::start(&[]).await;
    let admin = Admin::new(script.client());
    let error = admin.validate_settings(SettingScope::Topic, &BTreeMap::new()).await.unwrap_err();
    assert!(error.is_unsupported(), "{error}");
    assert!(!script.has_unanswered(ApiKey::VALIDATE_SETTINGS));
}
