//! A classic group's life, as an admin sees it.

use klamm_local_tests::{Cluster, eventually};

use super::JavaAdmin;
use crate::clients::driver::Client;
use crate::raw::{Partition, batch};

#[tokio::test]
async fn groups_are_listed_described_and_deleted_once_empty() {
    let (cluster, name) = (Cluster::shared().await, "admin-group");
    let mut partition = Partition::create(&cluster, name, &[]).await;
    let member = Client::Java.on(&cluster, name).set("client.id", "reader").join(name, 2).await;
    let mut admin = JavaAdmin::start(&cluster).await;

    let stable = "Stable assignor=range [reader/127.0.0.1:admin-group-0]";
    admin.soon("describe-group admin-group", stable).await;
    let listed = "admin-group:Classic:consumer:Stable";
    eventually("a listing", async || admin.lists("list-groups", listed).await).await;
    admin.check("delete-group admin-group", "GroupNotEmptyException").await;

    partition.append(batch(&["a", "b"])).await;
    member.records().await;
    admin.soon("describe-group admin-group", "Empty assignor= []").await;
    admin.check("group-offsets admin-group", "admin-group-0=2").await;
    let listed = "admin-group:Classic:consumer:Empty";
    assert!(admin.lists("list-groups", listed).await);

    admin.check("delete-group admin-group", "ok").await;
    assert!(!admin.lists("list-groups", listed).await);
    admin.check("group-offsets admin-group", "").await;
    admin.check("describe-group admin-group", "GroupIdNotFoundException").await;
    admin.check("delete-group admin-group", "GroupIdNotFoundException").await;
}
