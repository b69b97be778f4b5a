//! The answer to `DescribeCluster`.

use klamm_wire::ErrorCode;
use klamm_wire::acl::ResourceType;
use klamm_wire::messages::describe_cluster::{
    DescribeClusterBroker, DescribeClusterRequest, DescribeClusterResponse,
};

use super::{View, operations_if};
use crate::Image;

const BROKER_ENDPOINTS: i8 = 1;
const CONTROLLER_ENDPOINTS: i8 = 2;

pub fn describe_cluster(
    image: &Image,
    request: &DescribeClusterRequest,
    version: i16,
    listener: &str,
    cluster_id: &str,
) -> DescribeClusterResponse {
    let refuse = |code, message| DescribeClusterResponse {
        error_code: if version == 0 { ErrorCode::INVALID_REQUEST } else { code },
        error_message: Some(message),
        ..DescribeClusterResponse::default()
    };
    match request.endpoint_type {
        BROKER_ENDPOINTS => {}
        CONTROLLER_ENDPOINTS => {
            let message = "This is a broker's listener. Connect with bootstrap.servers.";
            return refuse(ErrorCode::MISMATCHED_ENDPOINT_TYPE, message.to_owned());
        }
        other => {
            let message = format!("There is no endpoint type {other}.");
            return refuse(ErrorCode::UNSUPPORTED_ENDPOINT_TYPE, message);
        }
    }
    let view = View { image, listener };
    let brokers = (view.brokers())
        .filter(|(broker, _)| !broker.fenced || request.include_fenced_brokers)
        .map(|(broker, endpoint)| DescribeClusterBroker {
            broker_id: broker.id,
            host: endpoint.host.clone(),
            port: endpoint.port.into(),
            rack: broker.rack.clone(),
            is_fenced: broker.fenced,
        });
    DescribeClusterResponse {
        endpoint_type: BROKER_ENDPOINTS,
        cluster_id: cluster_id.to_owned(),
        controller_id: view.controller_id(),
        brokers: brokers.collect(),
        cluster_authorized_operations: operations_if(
            request.include_cluster_authorized_operations,
            ResourceType::Cluster,
        ),
        ..DescribeClusterResponse::default()
    }
}
