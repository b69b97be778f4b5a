use std::time::Duration;

use klamm_wire::batch::Marker;
use klamm_wire::messages::offset_fetch::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use klamm_wire::messages::txn_offset_commit::*;
use klamm_wire::{ErrorCode, ProducerId, Serial};

use super::stage::*;
use crate::record::encode_staged;
use crate::{DeleteGroup, FetchOffsets, GroupRequest, Operation};

const UNSTABLE: (i64, ErrorCode) = (-1, ErrorCode::UNSTABLE_OFFSET_COMMIT);

fn request(producer: i64, offset: i64) -> TxnOffsetCommitRequest {
    let partition =
        TxnOffsetCommitRequestPartition { committed_offset: offset, ..Default::default() };
    TxnOffsetCommitRequest {
        group_id: GROUP.into(),
        producer_id: ProducerId(producer),
        topics: vec![TxnOffsetCommitRequestTopic {
            name: "orders".into(),
            partitions: vec![partition],
        }],
        ..Default::default()
    }
}

impl Stage {
    fn send_staged(&mut self, request: &TxnOffsetCommitRequest) -> ErrorCode {
        let reply = request.apply(&mut self.shard, &self.world.context(), 5);
        let staged = self.shard.take_output().staged;
        self.log.extend(encode_staged(&staged, (request.producer_id, 0), 0, 1 << 20).unwrap());
        reply.unwrap_or_else(|error| request.refusal(error, 5)).topics[0].partitions[0].error_code
    }

    fn stages(&mut self, producer: i64, offset: i64) -> &mut Self {
        assert_eq!(self.send_staged(&request(producer, offset)), ErrorCode::NONE);
        self
    }

    fn ends(&mut self, producer: i64, is_commit: bool) -> &mut Self {
        let marker = Marker { is_commit, coordinator_epoch: 0, serial: Serial(1) };
        self.log.push(marker.to_batch(ProducerId(producer), 0, 0).unwrap());
        self.shard.end_transaction(ProducerId(producer), is_commit);
        self
    }

    fn stable_offset(&mut self) -> (i64, ErrorCode) {
        let (name, partition_indexes) = ("orders".into(), vec![0]);
        let topics =
            Some(vec![OffsetFetchRequestTopics { name, partition_indexes, ..Default::default() }]);
        let group =
            OffsetFetchRequestGroup { group_id: GROUP.into(), topics, ..Default::default() };
        let found = self.call(&FetchOffsets { group, require_stable: true }, 9).topics.remove(0);
        (found.partitions[0].committed_offset, found.partitions[0].error_code)
    }
}

#[test]
fn a_staged_offset_is_unstable_until_its_marker_also_under_a_new_coordinator() {
    for (is_commit, offset) in [(true, 9), (false, 1)] {
        let mut stage = Stage::new();
        stage.commit("ann", "orders", 1);
        assert_eq!(stage.stages(7, 9).offsets(), ["orders/0=1"]);
        assert_eq!(stage.stable_offset(), UNSTABLE);
        assert_eq!(stage.coordinator_moves().ends(8, true).stable_offset(), UNSTABLE);
        assert_eq!(stage.ends(7, is_commit).stable_offset(), (offset, ErrorCode::NONE));
        assert_eq!(stage.coordinator_moves().stable_offset(), (offset, ErrorCode::NONE));
    }
}

#[test]
fn the_later_record_wins_whichever_commits_last() {
    let mut stage = Stage::new();
    stage.stages(7, 1).stages(8, 2).ends(8, true).ends(7, true);
    assert_eq!(stage.offsets(), ["orders/0=2"]);
    stage.stages(7, 3).stages(8, 4).ends(8, false).ends(7, true);
    assert_eq!(stage.offsets(), ["orders/0=3"]);
    stage.stages(7, 5).commit("ann", "orders", 6);
    assert_eq!(stage.ends(7, true).offsets(), ["orders/0=6"]);
    assert_eq!(stage.coordinator_moves().offsets(), ["orders/0=6"]);
    assert_eq!(stage.shard.shared.stored().offset_count(), 1);
}

#[test]
fn an_offset_that_an_open_transaction_has_staged_does_not_expire() {
    for has_older in [false, true] {
        let mut stage = Stage::with(|settings| settings.offsets_retention = Duration::from_mins(1));
        if has_older {
            stage.commit("ann", "orders", 1);
        }
        stage.stages(7, 9).waits(Duration::from_hours(1));
        assert_eq!(stage.ends(7, true).offsets(), ["orders/0=9"]);
        assert_eq!(stage.state(), "Empty");
    }
}

#[test]
fn a_deleted_group_or_topic_does_not_come_back_with_the_commit() {
    let mut stage = Stage::new();
    stage.stages(7, 9).call(&DeleteGroup(GROUP.into()), 2);
    assert_eq!(stage.ends(7, true).coordinator_moves().state(), "Dead");
    stage.stages(7, 9).delete_topic("orders");
    assert_eq!(stage.ends(7, true).shard.shared.stored().offset_count(), 0);
}

#[test]
fn a_member_that_has_lost_its_partitions_cannot_stage_but_a_producer_that_names_none_can() {
    let mut stage = Stage::new();
    let member = stage.forms(&["ann", "bob"]).sync_request("ann");
    for (member_id, generation_id, expected) in [
        (&*member.member_id, member.generation_id, ErrorCode::NONE),
        (&member.member_id, member.generation_id - 1, ErrorCode::ILLEGAL_GENERATION),
        ("gone", member.generation_id, ErrorCode::UNKNOWN_MEMBER_ID),
        ("", -1, ErrorCode::NONE),
    ] {
        let request =
            TxnOffsetCommitRequest { member_id: member_id.into(), generation_id, ..request(7, 9) };
        assert_eq!(stage.send_staged(&request), expected);
    }
}
