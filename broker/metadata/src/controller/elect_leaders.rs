//! Elections on request (KIP-460).

use klamm_wire::messages::elect_leaders::{
    ElectLeadersRequest, ElectLeadersResponse, PartitionResult, ReplicaElectionResult,
};
use klamm_wire::{ErrorCode, PartitionId};

use super::draft::Draft;
use super::limits::MAX_PARTITIONS_PER_REQUEST;
use super::partition_change::Election;
use super::refusal::{Refusal, code_and_message};
use super::{Context, Controller, ControllerRequest, Decision};
use crate::Image;

impl ControllerRequest for ElectLeadersRequest {
    fn decide(
        &self,
        _: &mut Controller,
        image: &Image,
        _: &mut Context,
    ) -> Decision<ElectLeadersResponse> {
        let election = match self.election_type {
            0 => Ok(Election::Preferred),
            1 => Ok(Election::Forced),
            other => Err(Refusal::invalid_request(format!(
                "There is no election type {other}. Use 0 (preferred) or 1 (unclean)."
            ))),
        };
        let mut round = Round { draft: Draft::new(image), elected: 0 };
        let mut results = Vec::new();
        match (&self.topic_partitions, &election) {
            (Some(topics), _) => {
                for wanted in topics {
                    let outcomes = wanted.partitions.iter().map(|&index| {
                        let outcome = election.clone();
                        result(index, outcome.and_then(|e| round.elect(&wanted.topic, index, e)))
                    });
                    let (topic, partition_result) = (wanted.topic.clone(), outcomes.collect());
                    results.push(ReplicaElectionResult { topic, partition_result });
                }
            }
            (None, Ok(election)) => {
                for topic in image.topics() {
                    let partition_result = (topic.indexed())
                        .map(|(id, _)| {
                            result(id.index, round.elect(&topic.name, id.index, *election))
                        })
                        .filter(|result| result.error_code != ErrorCode::ELECTION_NOT_NEEDED)
                        .collect();
                    let topic = topic.name.clone();
                    results.push(ReplicaElectionResult { topic, partition_result });
                }
            }
            (None, Err(_)) => {}
        }
        round.draft.decide(ElectLeadersResponse {
            error_code: election.map_or_else(|refusal| refusal.code, |_| ErrorCode::NONE),
            replica_election_results: results,
            ..ElectLeadersResponse::default()
        })
    }
}

fn result(partition_id: i32, outcome: Result<(), Refusal>) -> PartitionResult {
    let (error_code, error_message) = code_and_message(outcome);
    PartitionResult { partition_id, error_code, error_message }
}

struct Round {
    draft: Draft,
    elected: usize,
}

impl Round {
    fn elect(&mut self, name: &str, index: i32, election: Election) -> Result<(), Refusal> {
        // The name is not quoted here: a request can repeat these errors once per four bytes.
        let unknown = |what| Refusal::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, what);
        let topic =
            self.draft.image().topic_named(name).ok_or_else(|| unknown("No such topic."))?;
        let partition = topic.partition(index).ok_or_else(|| unknown("No such partition."))?;
        let id = PartitionId { topic: topic.id, index };
        let not_needed = |why| Err(Refusal::new(ErrorCode::ELECTION_NOT_NEEDED, why));
        let has_permit = |node| self.draft.image().has_permit(node);
        let (code, if_none_elected) = match election {
            Election::Preferred if partition.leader == partition.preferred_leader() => {
                return not_needed("The preferred replica leads already.");
            }
            Election::Preferred if partition.preferred_leader().is_some_and(has_permit) => (
                ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE,
                "The preferred replica has a permit to stop. Try again when it has restarted.",
            ),
            Election::Preferred => (
                ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE,
                "The preferred replica is not in sync. Try again when it is in the ISR.",
            ),
            _ if partition.leader.is_some() => return not_needed("The partition has a leader."),
            _ => (
                ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE,
                "No replica is running. Start a broker that holds one.",
            ),
        };
        if self.elected == MAX_PARTITIONS_PER_REQUEST {
            let message = format!(
                "One request elects at most {MAX_PARTITIONS_PER_REQUEST} leaders. Ask again."
            );
            return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message));
        }
        if !self.draft.elect(id, election) {
            return Err(Refusal::new(code, if_none_elected));
        }
        self.elected += 1;
        Ok(())
    }
}
