//! Takes permits to stop brokers, and sees to it that none outlasts the faults.

use klamm_wire::NodeId;
use klamm_wire::messages::permits::{AlterPermitsRequest, DescribePermitsRequest, action};

use super::Client;
use crate::clock::ms;

/// Whether it is known to be granted. One whose answer was lost stays out, as it would for real.
pub async fn take(client: &mut Client, node: NodeId) -> bool {
    let request = AlterPermitsRequest {
        holder: "saboteur".into(),
        brokers: vec![node],
        ..Default::default()
    };
    let via = client.any_broker();
    let answer = client.call(via, &request).await;
    let is_granted = answer.is_some_and(|it| it.error_code.is_ok() && it.obstacle.is_none());
    client.world.count(if is_granted { "permit granted" } else { "permit not granted" });
    check_quorum_is_spared(client).await;
    is_granted
}

async fn check_quorum_is_spared(client: &mut Client) {
    let Some(voters) = client.world.plan.fixed_voters() else { return };
    let mut held = holders(client).await;
    held.retain(|node| voters.contains(node));
    if held.len() * 2 > voters.len() {
        client.world.fail(format!("the voters {held:?} have permits at the same time"));
    }
}

async fn holders(client: &mut Client) -> Vec<NodeId> {
    let via = client.any_broker();
    let brokers = client.call(via, &DescribePermitsRequest {}).await.unwrap_or_default().brokers;
    brokers.iter().filter(|it| it.permit_holder.is_some()).map(|it| it.id).collect()
}

/// Never ends, since a request that a fault held up may be granted at any time.
pub async fn keep_returning(mut client: Client) {
    loop {
        let (brokers, via) = (holders(&mut client).await, client.any_broker());
        if !brokers.is_empty() {
            let request =
                AlterPermitsRequest { action: action::RETURN, brokers, ..Default::default() };
            client.call(via, &request).await;
        }
        client.idle(ms(500)).await;
    }
}
