//! Rivals for a permit, and a permit that outlives its controller.

use klamm_local_tests::{Cluster, Node, eventually, eventually_eq};
use klamm_wire::messages::permits::AlterPermitsRequest;

use super::{restart, standing_where};
use crate::faults::cli::{fails_saying, klamm, start};
use crate::faults::controller;
use crate::faults::ledger::Ledger;

/// Through that node itself.
async fn take(node: &Node) -> Option<&Node> {
    let (holder, brokers) = (format!("taker-{}", node.id()), vec![node.id()]);
    let request = AlterPermitsRequest { holder, brokers, ..Default::default() };
    node.admin().alter_permits(&request).await.unwrap().obstacle.is_none().then_some(node)
}

#[tokio::test]
async fn one_of_two_takers_gets_a_permit_which_survives_a_failover() {
    let cluster = Cluster::builder(3).steady().start().await;
    let ledger = Ledger::start(&cluster).await;
    let deposed = controller(&cluster).await;
    let others: Vec<_> = cluster.nodes().iter().filter(|it| it.id() != deposed.id()).collect();
    let (winner, loser) =
        eventually("a permit", async || match tokio::join!(take(others[0]), take(others[1])) {
            (Some(_), Some(_)) => panic!("two of three brokers may stop"),
            (Some(winner), None) => Some((winner, others[1])),
            (None, winner) => Some((winner?, others[0])),
        })
        .await;
    eventually_eq("the gauge", Some(1), async || loser.gauge("klamm_permits").await).await;

    deposed.kill();
    let holder = format!("taker-{}", winner.id());
    standing_where(&cluster, winner, "the permit", |it| it.permit_holder == Some(holder.clone()))
        .await;
    deposed.start();
    deposed.ready().await;
    let cause = format!("since broker {} has a permit to stop (3 partitions in all)", winner.id());
    standing_where(&cluster, loser, &cause, |it| it.obstacle.iter().any(|it| it.contains(&cause)))
        .await;
    let take = |node: &Node| start(&cluster, &format!("cluster permit take {}", node.id()));
    fails_saying(take(loser), "in the way: ledger-0, ledger-1, ledger-2").await;
    fails_saying(take(winner), &format!("{holder} holds the permit")).await;
    let listed = klamm(&cluster, "cluster permit list").await;
    assert_eq!(listed[usize::try_from(winner.id().0 - 1).unwrap()]["holder"], holder);

    klamm(&cluster, &format!("cluster permit return {}", winner.id())).await;
    restart(&cluster, loser, Node::start).await;
    ledger.finish_and_verify(&cluster).await;
}
