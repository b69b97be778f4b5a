//! Restarts and upgrades: permits to stop brokers, leaders going back, and the feature level.

use klamm_wire::ErrorCode;
use klamm_wire::messages::elect_leaders::ElectLeadersRequest;
use klamm_wire::messages::permits::{
    AlterPermitsRequest, AlterPermitsResponse, DescribePermitsRequest, DescribePermitsResponse,
};
use klamm_wire::messages::update_features::{
    FeatureUpdateKey, KLAMM_VERSION, UpdateFeaturesRequest,
};

use crate::{Admin, Result, TopicPartition};

impl Admin {
    /// Takes or returns permits. One that is not granted is no error: see the answer's `obstacle`.
    pub async fn alter_permits(
        &self,
        request: &AlterPermitsRequest,
    ) -> Result<AlterPermitsResponse> {
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            let body = &answer.body;
            answer.check("the permit", body.error_code, body.error_message.as_deref())?;
            Ok(answer.body)
        };
        self.cluster.retry(attempt).await
    }

    /// How each broker stands, as the active controller sees it.
    pub async fn describe_permits(&self) -> Result<DescribePermitsResponse> {
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(&DescribePermitsRequest {}, deadline).await?;
            let body = &answer.body;
            answer.check("the permits", body.error_code, body.error_message.as_deref())?;
            Ok(answer.body)
        };
        self.cluster.retry(attempt).await
    }

    /// Gives each partition to its preferred replica, where that one can take it. One call moves a
    /// bounded number, so call again while [`Self::describe_permits`] shows leaderships away.
    pub async fn elect_preferred_leaders(&self) -> Result<()> {
        let attempt = |deadline| async move {
            let timeout_ms = self.broker_timeout_ms(deadline);
            let request =
                ElectLeadersRequest { topic_partitions: None, timeout_ms, ..Default::default() };
            let answer = self.cluster.call_any(&request, deadline).await?;
            answer.check("the elections", answer.body.error_code, None)?;
            for topic in &answer.body.replica_election_results {
                for result in topic.partition_result.iter().filter(|it| is_fault(it.error_code)) {
                    let partition = TopicPartition::new(&topic.topic, result.partition_id);
                    answer.check(partition, result.error_code, result.error_message.as_deref())?;
                }
            }
            Ok(())
        };
        self.cluster.retry(attempt).await
    }

    /// Raises `klamm.version` to `level`, for good. Fails unless every broker supports that level.
    pub async fn finalize_feature_level(&self, level: i16) -> Result<()> {
        let attempt = |deadline| async move {
            let feature = KLAMM_VERSION.to_owned();
            let update =
                FeatureUpdateKey { feature, max_version_level: level, ..Default::default() };
            let request = UpdateFeaturesRequest {
                timeout_ms: self.broker_timeout_ms(deadline),
                feature_updates: vec![update],
                validate_only: false,
            };
            let answer = self.cluster.call_any(&request, deadline).await?;
            let body = &answer.body;
            answer.check("the feature level", body.error_code, body.error_message.as_deref())
        };
        self.cluster.retry(attempt).await
    }
}

/// Whether an election failed, as opposed to being needless, too early, or over the bound.
fn is_fault(code: ErrorCode) -> bool {
    ![
        ErrorCode::ELECTION_NOT_NEEDED,
        ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE,
        ErrorCode::POLICY_VIOLATION,
    ]
    .contains(&code)
}
