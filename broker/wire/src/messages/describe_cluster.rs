//! The cluster's id and its nodes.

use crate::{ApiKey, ErrorCode, NodeId};

super::declare! {
    pub struct DescribeClusterRequest [
        0..=2, flexible 0.., key ApiKey::DESCRIBE_CLUSTER => DescribeClusterResponse
    ] {
        include_cluster_authorized_operations: bool,
        endpoint_type: i8 [1..] = 1,
        include_fenced_brokers: bool [2..],
    }

    pub struct DescribeClusterResponse [0..=2, flexible 0..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        endpoint_type: i8 [1..] = 1,
        cluster_id: String,
        controller_id: NodeId = NodeId::NONE,
        brokers: Vec<DescribeClusterBroker>,
        cluster_authorized_operations: i32 = i32::MIN,
    }

    pub struct DescribeClusterBroker {
        broker_id: NodeId,
        host: String,
        port: i32,
        rack: Option<String>,
        is_fenced: bool [2..],
    }
}
