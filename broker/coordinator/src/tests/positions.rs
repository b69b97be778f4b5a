//! What lag is measured from.

use super::migration::plain_classic_group;
use super::stage::*;

/// Each partition as its commit and its owner's name.
fn positions(stage: &Stage) -> Vec<String> {
    let group = stage.shard.positions(Some(GROUP), 9, &stage.world.topics).remove(0);
    let lines = group.partitions.iter().map(|it| {
        let commit = it.commit.map_or("-".into(), |commit| commit.offset.to_string());
        format!("{commit} {}", it.owner.as_deref().map_or("-", name_in))
    });
    lines.collect()
}

#[test]
fn a_position_shows_commits_and_owners_under_either_protocol_and_with_no_members() {
    let mut stage = plain_classic_group();
    stage.commit("old", "refunds", 9);
    assert_eq!(positions(&stage), ["- old", "- old", "- old", "- old", "9 -"]);
    stage.beats(&[("new", "3:")]).joins("old");
    assert_eq!(positions(&stage), ["- old", "- old", "- -", "- -", "9 -"]);
    assert_eq!(positions(stage.waits(SESSION)), ["9 -"]);
    assert!(stage.shard.positions(Some("other"), 9, &stage.world.topics).is_empty());
}

#[test]
fn partitions_beyond_the_limit_are_only_counted_and_large_groups_give_way() {
    let mut stage = plain_classic_group();
    stage.commit("old", "refunds", 9);
    let group = stage.shard.positions(None, 2, &stage.world.topics).remove(0);
    assert_eq!((group.partitions.len(), group.left_out), (2, 3));
    assert_eq!(crate::fair_limit(vec![900, 10, 500], 100), 45);
    assert_eq!(crate::fair_limit(vec![70, 10], 100), 80);
}
