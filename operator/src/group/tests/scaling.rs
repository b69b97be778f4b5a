use std::time::Duration;

use klamm_client::{Lag, PartitionLag, TopicLag};
use klamm_crds::{Autoscale, GroupProtocol::Classic};
use serde_json::json;

use super::world::{PROTOCOLS, World, outsider, pod_spec};

#[test]
fn a_departed_pods_members_are_removed_as_soon_as_it_has_exited() {
    for protocol in PROTOCOLS {
        for (image, members_left) in [("v1", 2), ("spring", 4)] {
            let mut world = World::running(protocol, image);
            world.scale(2);
            world.until(|world| world.kubernetes.pods.len() == 2);
            assert_eq!(world.coordinator.members.len(), members_left);
            world.until_ready();
            assert_eq!(
                (world.status().replicas, world.status().ready_replicas),
                (Some(2), Some(2))
            );
            world.assert_at_rest();
        }
    }
}

#[test]
fn an_operator_that_slept_through_the_exit_still_removes_the_member() {
    let mut world = World::running(Classic, "v1");
    world.scale(1);
    world.pass_cut_short(1);
    (0..10).for_each(|_| world.tick());
    assert_eq!((world.kubernetes.pods.len(), world.coordinator.members.len()), (1, 3));
    world.pass();
    assert_eq!(world.coordinator.members.len(), 1);
}

#[test]
fn a_member_that_the_workload_never_ran_is_left_alone() {
    let mut world = World::running(Classic, "v1");
    world.outsiders.push(outsider("billing-7"));
    world.scale(0);
    world.until_ready();
    assert_eq!(world.coordinator.members.len(), 1);
}

#[test]
fn dropping_the_workload_removes_its_members_and_then_its_set() {
    let mut world = World::running(Classic, "v1");
    world.edit(|group| group.spec.workload = None);
    assert!(world.until(|world| world.kubernetes.set.is_none()) < 10);
    assert_eq!(world.coordinator.members.len(), 0);
    world.until_ready();
    assert_eq!((world.status().replicas, &*world.ready().reason), (None, "Observed"));
}

#[test]
fn someone_elses_set_of_the_same_name_is_not_touched() {
    let mut world = World::new(json!({"workload": {"template": {"spec": pod_spec("v1")}}}));
    let metadata = json!({"name": "billing", "uid": "x", "generation": 1});
    world.kubernetes.set = Some(json!({"metadata": metadata, "spec": {"replicas": 0}}));
    world.run(5);
    assert_eq!((&*world.ready().reason, world.steps_taken), ("NameTaken", 0));
}

#[test]
fn an_orphaned_set_is_adopted_only_for_a_workload() {
    let mut world = World::running(Classic, "v1");
    world.kubernetes.set.as_mut().unwrap()["metadata"]["ownerReferences"] = json!([]);
    let workload = world.group.spec.workload.take();
    world.run(30);
    assert_eq!((&*world.ready().reason, world.readers()), ("Observed", 3));

    world.edit(|group| group.spec.workload = workload);
    world.until_ready();
    assert_ne!(world.kubernetes.set.as_ref().unwrap()["metadata"]["ownerReferences"], json!([]));
    assert_eq!((world.status().ready_replicas, world.restarted.len()), (Some(3), 0));
}

/// Every partition is read, but slowly, and has records that are `age` seconds old.
fn run_behind(world: &mut World, age: u64, seconds: i64) {
    for _ in 0..seconds {
        let lag = Lag { records: age * 100, age: Some(Duration::from_secs(age)), ..Lag::CAUGHT_UP };
        let members = world.coordinator.roster(world.now).unwrap().members;
        let mut partitions: Vec<_> = (members.iter())
            .flat_map(|member| member.assignment.iter().map(move |it| (member, it.partition)))
            .map(|(member, index)| PartitionLag {
                index,
                committed: Some(0),
                start_offset: Some(0),
                end_offset: Some(1_000_000 + world.now * 100),
                owner: Some(member.member_id.clone()),
                is_hot: false,
                lag,
                error: None,
            })
            .collect();
        partitions.sort_by_key(|it| it.index);
        let name = "payments".to_owned();
        world.lag.topics = vec![TopicLag { name, lag, skew_percent: None, partitions }];
        world.run(1);
    }
}

fn autoscaled(image: &str) -> World {
    let mut world = World::running(Classic, image);
    let autoscale = Autoscale { max_replicas: 20, ..Autoscale::default() };
    world.edit_workload(|workload| workload.autoscale = Some(autoscale));
    world
}

#[test]
fn the_autoscaler_makes_no_more_members_than_partitions() {
    for (image, pods) in [("v1", 6), ("spring", 3)] {
        let mut world = autoscaled(image);
        run_behind(&mut world, 300, 200);
        assert_eq!((world.kubernetes.pods.len(), world.coordinator.members.len()), (pods, 6));
        assert_eq!(world.group.spec.workload.as_ref().unwrap().replicas, Some(3));
    }
}

#[test]
fn the_autoscaler_waits_for_a_roll_and_gives_way_to_an_edit() {
    let mut world = autoscaled("v1");
    world.set_image("slow");
    while world.status().roll.is_some() || world.restarted.is_empty() {
        assert_eq!(world.status().replicas, Some(3));
        run_behind(&mut world, 300, 1);
    }
    run_behind(&mut world, 300, 100);
    assert_eq!(world.status().replicas, Some(6));
    world.scale(0);
    run_behind(&mut world, 300, 100);
    assert_eq!(world.kubernetes.pods.len(), 0);
}

#[test]
fn partitions_between_two_owners_do_not_lower_the_ceiling() {
    let mut world = autoscaled("v1");
    run_behind(&mut world, 300, 100);
    world.lag.topics[0].partitions[3..].iter_mut().for_each(|it| it.owner = None);
    world.run(3);
    assert_eq!(world.status().replicas, Some(6));
}
