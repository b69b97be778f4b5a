//! The settings of a single group.

use klamm_local_tests::Cluster;
use klamm_wire::ErrorCode;
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};

use crate::raw::{Ask, only};

const GROUP_RESOURCE: i8 = 32;

pub async fn set_for_group(cluster: &Cluster, group: &str, name: &str, value: &str) {
    let (name, value) = (name.to_owned(), Some(value.to_owned()));
    let resources = vec![AlterConfigsResource {
        resource_type: GROUP_RESOURCE,
        resource_name: group.to_owned(),
        configs: vec![AlterableConfig { name, config_operation: 0, value }],
    }];
    let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
    let altered = only(cluster.nodes()[0].connect().await.ask(&request).await.responses);
    assert_eq!(altered.error_code, ErrorCode::NONE, "{altered:?}");
}
