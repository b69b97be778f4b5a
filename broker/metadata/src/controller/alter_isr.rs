//! A leader changes its ISR (KIP-497).

use klamm_wire::{BrokerEpoch, ErrorCode, NodeId};

use super::draft::Draft;
use super::partition_change::PartitionChange;
use super::refusal::repeated;
use super::{Context, Controller, ControllerRequest, Decision, registered};
use crate::messages::{AlterIsrPartition, AlterIsrRequest, AlterIsrResponse, AlterIsrResult};
use crate::{Image, Partition};

impl ControllerRequest for AlterIsrRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<AlterIsrResponse> {
        if registered(image, self.node, self.epoch).is_none() {
            let error_code = ErrorCode::STALE_BROKER_EPOCH;
            return Decision::reply_only(AlterIsrResponse { error_code, partitions: Vec::new() });
        }
        let mut draft = Draft::new(image);
        let named_twice = repeated(self.partitions.iter().map(|wanted| wanted.id));
        let mut partitions = Vec::new();
        for wanted in &self.partitions {
            let id = wanted.id;
            let error_code = match check(draft.image(), self.node, wanted) {
                Ok(_) if named_twice.contains(&id) => ErrorCode::INVALID_REQUEST,
                Ok(isr) => {
                    // The bump voids any earlier attempt that is still on its way.
                    draft.change_partition(id, |image, partition| {
                        PartitionChange::new(image, id, partition).isr(&isr).always_bump().build()
                    });
                    ErrorCode::NONE
                }
                Err(code) => code,
            };
            let partition_epoch = draft.image().partition(id).map_or(-1, |p| p.partition_epoch);
            partitions.push(AlterIsrResult { id, error_code, partition_epoch });
        }
        draft.decide(AlterIsrResponse { error_code: ErrorCode::NONE, partitions })
    }
}

fn check(
    image: &Image,
    node: NodeId,
    wanted: &AlterIsrPartition,
) -> Result<Vec<NodeId>, ErrorCode> {
    let topic = image.topic(wanted.id.topic).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
    let partition =
        topic.partition(wanted.id.index).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
    check_epochs(partition, node, wanted)?;

    let isr: Vec<_> = wanted.isr.iter().map(|member| member.node).collect();
    if !isr.contains(&node)
        || isr.iter().any(|member| !partition.replicas.contains(member))
        || !repeated(&isr).is_empty()
    {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    for member in &wanted.isr {
        // A newcomer must have caught up under its present registration (KIP-903). A member that
        // stays has not registered since it joined, so the leader need not know its epoch.
        let stays = member.epoch == BrokerEpoch::NONE && partition.isr.contains(&member.node);
        let broker = image.broker(member.node).filter(|b| stays || b.epoch == member.epoch);
        if !broker.is_some_and(|broker| broker.can_serve(wanted.id)) {
            return Err(ErrorCode::INELIGIBLE_REPLICA);
        }
    }
    Ok(isr)
}

fn check_epochs(
    partition: &Partition,
    node: NodeId,
    wanted: &AlterIsrPartition,
) -> Result<(), ErrorCode> {
    if wanted.leader_epoch > partition.leader_epoch
        || wanted.partition_epoch > partition.partition_epoch
    {
        // The leader has seen batches that this controller has not, so there is a newer one.
        Err(ErrorCode::NOT_CONTROLLER)
    } else if wanted.leader_epoch < partition.leader_epoch {
        Err(ErrorCode::FENCED_LEADER_EPOCH)
    } else if partition.leader != Some(node) {
        Err(ErrorCode::INVALID_REQUEST)
    } else if wanted.partition_epoch < partition.partition_epoch {
        Err(ErrorCode::INVALID_UPDATE_VERSION)
    } else {
        Ok(())
    }
}
