//! The life of a permit, and what the controller does otherwise while one is out.

use klamm_metadata::quorum::{Member, Seats};
use klamm_metadata::{Decision, Image};
use klamm_wire::messages::elect_leaders::ElectLeadersRequest;
use klamm_wire::messages::permits::{
    AlterPermitsRequest, AlterPermitsResponse, BrokerStanding, action, purpose,
};
use klamm_wire::{ErrorCode, NodeId};
use proptest::prelude::*;

use crate::cluster::{After, Cluster, MIN_ISR, SESSION, nodes, numbers, topic};

pub fn request(brokers: &[i32]) -> AlterPermitsRequest {
    AlterPermitsRequest { holder: "me".into(), brokers: nodes(brokers), ..Default::default() }
}

impl Cluster {
    /// Brokers 1, 2 and 3 vote, and are caught up.
    pub fn seats(&self) -> Seats {
        let members = self.image.brokers().map(|broker| Member {
            node: broker.id,
            directory: broker.directory,
            rack: None,
            may_vote: true,
            is_voter: broker.id.0 <= 3,
            caught_up: true,
            reachable: true,
            has_permit: broker.permit_holder.is_some(),
        });
        Seats { members: members.collect(), is_changing: false }
    }

    pub fn alter_permits(&mut self, request: &AlterPermitsRequest) -> AlterPermitsResponse {
        let Decision { records, reply } =
            self.controller.alter_permits(request, &self.image, self.seats(), self.now);
        self.commit(&records);
        reply
    }

    pub fn take(&mut self, brokers: &[i32]) -> Result<(), String> {
        let reply = self.alter_permits(&request(brokers));
        assert_eq!(reply.error_message, None);
        reply.obstacle.map_or(Ok(()), Err)
    }

    fn give_back(&mut self, node: i32) {
        let request = AlterPermitsRequest { action: action::RETURN, ..request(&[node]) };
        assert_eq!(self.alter_permits(&request).error_code, ErrorCode::NONE);
    }

    pub fn standing(&self, node: i32) -> BrokerStanding {
        let census = self.controller.census(&self.image, self.seats(), self.now);
        census.describe(NodeId(1)).brokers.into_iter().find(|it| it.id.0 == node).unwrap()
    }

    fn elect_preferred(&mut self) {
        self.call(&ElectLeadersRequest { topic_partitions: None, ..Default::default() });
    }
}

#[test]
fn a_permit_lasts_until_its_broker_registers_again_and_the_next_waits_for_its_isrs() {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
    cluster.take(&[1]).unwrap();
    cluster.run(SESSION * 5, &[1, 2, 3]);
    cluster.image = Image::decode(cluster.image.encode().unwrap()).unwrap();
    assert!(cluster.take(&[2]).unwrap_err().contains("broker 1 has a permit"));
    cluster.stop(1);
    cluster.fence(&[1]);
    assert_eq!(cluster.standing(1).permit_holder.as_deref(), Some("me"));

    cluster.restart(1, After::CleanStop);
    let back = cluster.standing(1);
    assert_eq!((back.is_up, back.permit_holder, back.leaderships_away), (true, None, 1));
    assert_eq!(back.behind.names, ["t-0"]);
    assert_eq!(cluster.take(&[2]).err(), cluster.standing(2).obstacle);
    assert!(cluster.take(&[2]).unwrap_err().contains("broker 1 is not in sync"));
    cluster.alter_isr(id, &[1, 2, 3]);
    cluster.elect_preferred();
    let back = cluster.standing(1);
    assert_eq!((back.behind.total, back.leaderships_away), (0, 0));
    cluster.take(&[2]).unwrap();
}

#[test]
fn a_permit_ends_when_it_is_returned_or_its_broker_is_unregistered() {
    let mut cluster = Cluster::new(4, &[]);
    cluster.take(&[1, 4]).unwrap();
    cluster.give_back(1);
    cluster.take(&[2]).unwrap();
    cluster.fence(&[4]);
    cluster.unregister(4).unwrap();
    let version = cluster.image.version();
    [1, 4].into_iter().for_each(|node| cluster.give_back(node));
    assert!(cluster.image.version() == version && !cluster.image.has_permit(NodeId(4)));
}

#[test]
fn its_holder_is_judged_again_and_keeps_it_and_a_rival_gets_nothing() {
    let mut cluster = Cluster::new(4, &[]);
    cluster.take(&[1]).unwrap();
    let version = cluster.image.version();
    cluster.take(&[1, 1]).unwrap();
    let rival =
        cluster.alter_permits(&AlterPermitsRequest { holder: "you".into(), ..request(&[4, 1]) });
    assert_eq!(rival.obstacle.as_deref(), Some("me holds the permit for broker 1"));
    assert_eq!(cluster.image.version(), version);
    cluster.fence(&[2]);
    assert!(cluster.take(&[1]).unwrap_err().contains("broker 2 is down"));
    assert!(cluster.image.has_permit(NodeId(1)));
}

#[test]
fn a_broker_counts_only_while_this_controller_hears_it() {
    let mut cluster = Cluster::new(3, &[]);
    let is_unheard = |cluster: &Cluster| {
        cluster.standing(1).obstacle.is_some_and(|it| it.contains("broker 3 has not been heard"))
    };
    cluster.run(SESSION / 4, &[1, 2]);
    assert!(!is_unheard(&cluster));
    cluster.run(SESSION / 4, &[1, 2]);
    assert!(is_unheard(&cluster) && cluster.broker(3).is_active());
    cluster.heartbeat(3);
    cluster.controller.suspect(NodeId(3), cluster.now);
    assert!(is_unheard(&cluster));

    cluster.fail_over(&[]);
    cluster.heartbeat(2);
    assert!(is_unheard(&cluster));
    cluster.heartbeat(3);
    cluster.take(&[1]).unwrap();
}

#[test]
fn an_obstacle_names_the_first_few_partitions() {
    let mut cluster = Cluster::new(3, &[(MIN_ISR, "2")]);
    cluster.create(topic("t", 30, 3));
    cluster.fence(&[3]);
    let reply = cluster.alter_permits(&request(&[1]));
    let cause = "t-0 would be below min ISR, since broker 3 is down (30 partitions in all)";
    assert_eq!(reply.obstacle.as_deref(), Some(cause));
    assert_eq!((reply.blocking_partitions.names.len(), reply.blocking_partitions.total), (10, 30));
}

#[test]
fn a_bad_request_is_refused_with_a_reason() {
    type Spoil = fn(&mut AlterPermitsRequest);
    let cases: [(Spoil, &str); 9] = [
        (|it| it.action = 7, "no action 7"),
        (|it| it.purpose = 7, "no purpose 7"),
        (|it| it.holder.clear(), "1 to 255 bytes"),
        (|it| it.holder = "x".repeat(256), "1 to 255 bytes"),
        (|it| it.holder = "a\nb".into(), "control characters"),
        (|it| it.brokers.clear(), "no broker"),
        (|it| it.brokers = vec![NodeId(1); 1001], "1000 brokers"),
        (|it| it.brokers.push(NodeId(9)), "Broker 9 is not registered"),
        (|it| it.purpose = purpose::REPLACE, "one at a time"),
    ];
    let mut cluster = Cluster::new(4, &[]);
    let before = cluster.image.clone();
    for (spoil, reason) in cases {
        let mut request = request(&[1, 4]);
        spoil(&mut request);
        let reply = cluster.alter_permits(&request);
        assert!(
            !reply.error_code.is_ok() && reply.error_message.unwrap().contains(reason),
            "{reason}"
        );
        assert_eq!(cluster.image, before);
    }
}

#[test]
fn a_broker_with_a_permit_leads_nothing_new_that_another_can() {
    let (mut cluster, id) = Cluster::six_with(&[4, 5, 6]);
    cluster.take(&[5]).unwrap();
    let new = cluster.add_topic("new", &[&[5, 6]], &[]);
    cluster.elect_preferred();
    cluster.run(SESSION * 3, &[1, 2, 3, 4, 5, 6]);
    assert_eq!(cluster.state(new), "leader 6, isr [5, 6]");
    assert_eq!(cluster.standing(5).leaderships_away, 0);
    cluster.fence(&[4]);
    assert_eq!(cluster.state(id), "leader 6, isr [5, 6]");
    cluster.fence(&[6]);
    assert_eq!(cluster.state(id), "leader 5, isr [5], eligible [6]");
}

#[test]
fn no_leadership_is_said_to_be_away_that_the_controller_would_leave_there() {
    let mut cluster = Cluster::new(3, &[("auto.leader.rebalance.enable", "false")]);
    cluster.add_topic("t", &[&[1, 2, 3]], &[]);
    cluster.restart(1, After::CleanStop);
    assert_eq!(cluster.standing(1).leaderships_away, 0);

    let (mut cluster, _) = Cluster::six_with(&[1, 2, 3]);
    cluster.reassign(Some(&[4, 2, 3]));
    let joiner = cluster.standing(4);
    assert_eq!((joiner.leaderships_away, joiner.behind.total), (0, 0));
}

#[test]
fn a_move_does_not_end_while_that_would_leave_too_few_beside_a_permit() {
    for (from, to, waits) in [
        (&[4, 5, 6][..], &[4, 5][..], true),
        (&[4, 5, 6], &[4, 5, 1], false),
        (&[4, 5, 6], &[5, 6], false),
        (&[5], &[4], true),
        (&[5], &[5, 4], true),
        (&[4, 5], &[5, 4], false),
    ] {
        let (mut cluster, id) = Cluster::six_with(from);
        cluster.take(&[4]).unwrap();
        cluster.reassign(Some(to));
        cluster.alter_isr(id, &numbers(&cluster.partition(id).replicas));
        assert_eq!(cluster.partition(id).reassignment.is_some(), waits, "{from:?} to {to:?}");
        let obstacle = cluster.controller.describe_rebalance(&cluster.image).obstacle;
        assert_eq!(obstacle.is_some_and(|it| it.contains("broker 4, which has a permit")), waits);
        cluster.give_back(4);
        assert_eq!(cluster.placement(id), format!("{to:?}"));
    }
}

#[derive(Clone, Debug)]
enum Step {
    Take(Vec<i32>),
    Return(i32),
    Stop(i32),
    Start(i32),
    CatchUp(i32),
    Move(Vec<i32>),
    FailOver,
}

fn step() -> impl Strategy<Value = Step> {
    let some = |size| prop::sample::subsequence(vec![1, 2, 3, 4, 5, 6], size);
    prop_oneof![
        4 => some(1..=2).prop_map(Step::Take),
        1 => (1..=6).prop_map(Step::Return),
        4 => (1..=6).prop_map(Step::Stop),
        4 => (1..=6).prop_map(Step::Start),
        6 => (1..=6).prop_map(Step::CatchUp),
        1 => some(3..=4).prop_shuffle().prop_map(Step::Move),
        1 => Just(Step::FailOver),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn brokers_that_stop_only_with_a_permit_never_cost_a_write_or_the_quorum(
        steps in prop::collection::vec(step(), 0..100),
    ) {
        let (mut cluster, id) = Cluster::six_with(&[3, 4, 5]);
        for step in steps {
            let mut isr = numbers(&cluster.partition(id).isr);
            match step {
                Step::Take(brokers) => drop(cluster.take(&brokers)),
                Step::Return(node) => cluster.give_back(node),
                Step::Stop(node) if cluster.image.has_permit(NodeId(node)) => drop(cluster.stop(node)),
                Step::Start(node) if cluster.broker(node).stopping => cluster.restart(node, After::CleanStop),
                Step::CatchUp(node) => {
                    cluster.heartbeat(node);
                    isr.push(node);
                    cluster.alter_isr(id, &isr);
                }
                Step::Move(to) => drop(cluster.reassign(Some(&to))),
                Step::FailOver => cluster.fail_over(&[(MIN_ISR, "2")]),
                Step::Stop(_) | Step::Start(_) => {}
            }
            let stays = |node: &&NodeId| cluster.broker(node.0).is_active() && !cluster.image.has_permit(**node);
            prop_assert!(cluster.partition(id).isr.iter().filter(stays).count() >= 2, "{}", cluster.state(id));
            prop_assert!(nodes(&[1, 2, 3]).iter().filter(stays).count() >= 2);
        }
    }
}
