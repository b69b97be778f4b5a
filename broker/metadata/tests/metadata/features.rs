//! Raising the feature level.

use klamm_metadata::messages::RegisterBrokerRequest;
use klamm_metadata::{Decision, Image, record};
use klamm_wire::messages::update_features::{
    FeatureUpdateKey, KLAMM_VERSION, UpdateFeaturesRequest, upgrade_type,
};
use klamm_wire::{ErrorCode, NodeId};

use crate::cluster::{After, Cluster};

fn request(updates: &[(&str, i16)]) -> UpdateFeaturesRequest {
    let update = |&(feature, max_version_level): &(&str, i16)| FeatureUpdateKey {
        feature: feature.into(),
        max_version_level,
        ..Default::default()
    };
    UpdateFeaturesRequest {
        feature_updates: updates.iter().map(update).collect(),
        ..Default::default()
    }
}

impl Cluster {
    fn upgraded() -> Self {
        let mut cluster = Self::new(3, &[]);
        (1..=3).for_each(|node| cluster.upgrade(node));
        cluster
    }

    fn upgrade(&mut self, node: i32) {
        let old = self.registration(node, After::CleanStop);
        self.call(&RegisterBrokerRequest { max_feature_level: 2, ..old });
        self.heartbeat(node);
    }

    fn update(&mut self, request: &UpdateFeaturesRequest) -> Result<(), String> {
        let Decision { records, reply } =
            self.controller.update_features(request, &self.image, self.seats(), self.now);
        self.commit(&records);
        assert_eq!(reply.error_code.is_ok(), reply.error_message.is_none());
        reply.error_message.map_or(Ok(()), Err)
    }

    fn finalize(&mut self, level: i16) -> Result<(), String> {
        self.update(&request(&[(KLAMM_VERSION, level)]))
    }
}

#[test]
fn the_level_rises_only_when_asked_and_then_keeps_older_releases_out() {
    let mut cluster = Cluster::upgraded();
    cluster.restart(2, After::CleanStop);
    assert!(cluster.finalize(2).unwrap_err().contains("broker 2 supports only levels 1 to 1"));
    cluster.upgrade(2);
    cluster.tick();
    let trial = UpdateFeaturesRequest { validate_only: true, ..request(&[(KLAMM_VERSION, 2)]) };
    cluster.update(&trial).unwrap();
    assert_eq!(cluster.image.feature_level(), 1);

    cluster.finalize(2).unwrap();
    cluster.finalize(2).unwrap();
    assert_eq!(cluster.image.feature_level(), 2);
    let old = cluster.registration(2, After::CleanStop);
    assert_eq!(cluster.call(&old).error_code, ErrorCode::UNSUPPORTED_VERSION);
    for kind in
        [upgrade_type::UPGRADE, upgrade_type::SAFE_DOWNGRADE, upgrade_type::UNSAFE_DOWNGRADE]
    {
        let mut downgrade = request(&[(KLAMM_VERSION, 1)]);
        downgrade.feature_updates[0].upgrade_type = kind;
        assert!(cluster.update(&downgrade).unwrap_err().contains("cannot go down to 1"));
    }
}

#[test]
fn this_release_reads_nothing_that_the_next_level_writes() {
    let mut cluster = Cluster::upgraded();
    cluster.finalize(2).unwrap();
    for error in [
        cluster.image.check_feature_level().unwrap_err(),
        Image::decode(cluster.image.encode().unwrap()).unwrap_err(),
        record::decode_batch(record::encode_batch_at(2, &[]).unwrap()).unwrap_err(),
    ] {
        assert!(error.to_string().contains("this release"), "{error}");
    }
}

#[test]
fn the_level_waits_for_a_broker_whose_release_is_in_doubt() {
    type Doubt = fn(&mut Cluster);
    let doubts: [(Doubt, &str); 3] = [
        (|cluster| cluster.fence(&[2]), "broker 2 is down"),
        (|cluster| cluster.take(&[2]).unwrap(), "broker 2 has a permit"),
        (|cluster| cluster.fail_over(&[]), "broker 1 has not been heard from"),
    ];
    for (doubt, reason) in doubts {
        let mut cluster = Cluster::upgraded();
        doubt(&mut cluster);
        assert!(cluster.finalize(2).unwrap_err().contains(reason), "{reason}");
    }

    let cluster = Cluster::upgraded();
    let (mut seats, raise) = (cluster.seats(), request(&[(KLAMM_VERSION, 2)]));
    seats.members[2].node = NodeId(9);
    let unregistered =
        cluster.controller.update_features(&raise, &cluster.image, seats, cluster.now);
    assert!(unregistered.reply.error_message.unwrap().contains("broker 9 is down"));
}

#[test]
fn one_bad_update_fails_them_all() {
    let mut cluster = Cluster::upgraded();
    for (other, reason) in [
        (("metadata.version", 29), "always at level 30"),
        (("share.version", 1), "no feature share.version"),
        ((KLAMM_VERSION, 2), "named twice"),
    ] {
        let refusal = cluster.update(&request(&[(KLAMM_VERSION, 2), other])).unwrap_err();
        assert!(refusal.contains(reason) && cluster.image.feature_level() == 1, "{refusal}");
    }
    for (kind, reason) in [(0, "no upgrade type 0"), (upgrade_type::SAFE_DOWNGRADE, "no downgrade")]
    {
        let mut raise = request(&[(KLAMM_VERSION, 2)]);
        raise.feature_updates[0].upgrade_type = kind;
        assert!(cluster.update(&raise).unwrap_err().contains(reason), "{reason}");
    }
    assert!(cluster.update(&request(&[("x", 0); 101])).unwrap_err().contains("100 features"));
    let harmless = [(KLAMM_VERSION, 2), ("metadata.version", 30), ("share.version", 0)];
    cluster.update(&request(&harmless)).unwrap();
    assert_eq!(cluster.image.feature_level(), 2);
}
