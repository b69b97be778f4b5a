//! The feature level. The image `next` supports level 2.

use serde_json::{Value, json};

use super::world::World;

fn on(image: &str, pin: Option<i32>) -> Value {
    json!({"replicas": 3, "image": image, "featureLevel": pin})
}

fn level(world: &World) -> i32 {
    world.cluster.status.as_ref().unwrap().feature_level.unwrap()
}

#[test]
fn the_level_is_finalized_only_once_every_broker_runs_the_new_image() {
    let mut world = World::with_data(on("old", None));
    world.edit(on("next", None));
    for _ in 0..2 {
        world.start_all();
        assert_eq!(level(&world), 1);
    }
    world.start_all();
    assert_eq!((world.reason(), level(&world)), ("Running", 2));
}

#[test]
fn a_rollback_is_not_overtaken_even_if_every_broker_runs_the_new_image() {
    let mut world = World::with_data(on("old", Some(1)));
    world.edit(on("next", Some(1)));
    world.finish_roll();
    assert_eq!((world.reason(), level(&world)), ("Running", 1));

    world.edit(on("old", None));
    world.finish_roll();
    assert_eq!((world.reason(), level(&world)), ("Running", 1));
}

#[test]
fn a_level_that_cannot_be_had_is_reported() {
    let mut world = World::with_data(on("next", None));
    for (pin, words) in [(1, "never falls"), (3, "levels up to 2")] {
        assert_eq!(world.edit(on("next", Some(pin))), []);
        world.assert_not_ready("FeatureLevelUnavailable", words);
    }
}
