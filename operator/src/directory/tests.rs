use clap::Parser;
use klamm_crds::{ConsumerGroup, PAUSED_ANNOTATION, Topic};
use kube::{
    core::Status,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

const WATCHED: [&str; 3] = ["kafka", "shop", "bank"];

fn guarded<K: DeserializeOwned + kube::Resource>(object: &Value) -> DeserializeGuard<K> {
    serde_json::from_value(object.clone()).unwrap()
}

fn scope(object: &Value) -> Option<String> {
    object["metadata"]["namespace"].as_str().map(str::to_owned)
}

fn cluster(generation: i64, allowed: &[&str]) -> Value {
    json!({
        "metadata": {"namespace": "kafka", "name": "main", "generation": generation},
        "spec": {"replicas": 3, "allowedNamespaces": allowed},
        "status": {"conditions": [condition("Available", "True", "Serving")], "replicas": 3},
    })
}

fn condition(type_: &str, status: &str, reason: &str) -> Value {
    let time = "2026-01-01T00:00:00Z";
    json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": time})
}

/// A topic or a group of the cluster, made in the given second.
fn resource(namespace: &str, name: &str, second: u8) -> Value {
    let created = format!("2026-01-01T00:00:{second:02}Z");
    json!({
        "metadata": {"namespace": namespace, "name": name, "creationTimestamp": created},
        "spec": {"clusterRef": {"namespace": "kafka", "name": "main"}},
    })
}

fn names<K: Claimant>(wakes: Vec<Key<K>>) -> Vec<String> {
    let names = wakes.into_iter().map(|it| format!("{}/{}", it.namespace.unwrap(), it.name));
    Vec::from_iter(BTreeSet::from_iter(names))
}

impl<K: Claimant> Directory<K> {
    /// With a watch for each namespace. All have been listed, but for the objects of `late`.
    fn listed_but(late: &str) -> Self {
        let watched = format!("--watch-namespaces={}", WATCHED.join(","));
        let directory = Self::new(Options::parse_from(["operator", &watched]));
        for namespace in WATCHED {
            directory.cluster_changed((Some(namespace.into()), Ok(Event::InitDone)));
            if namespace != late {
                directory.list(namespace, &[]);
            }
        }
        directory
    }

    fn allowing(allowed: &[&str]) -> Self {
        let directory = Self::listed_but("");
        directory.put_cluster(&cluster(1, allowed));
        directory
    }

    fn list(&self, namespace: &str, objects: &[&Value]) -> Vec<String> {
        let listed = objects.iter().map(|object| Event::InitApply(guarded(object)));
        let events = [Event::Init].into_iter().chain(listed).chain([Event::InitDone]);
        names(events.flat_map(|it| self.object_changed((Some(namespace.into()), Ok(it)))).collect())
    }

    fn put_cluster(&self, cluster: &Value) -> Vec<String> {
        names(self.cluster_changed((scope(cluster), Ok(Event::Apply(guarded(cluster))))))
    }

    fn put(&self, object: &Value) -> Vec<String> {
        names(self.object_changed((scope(object), Ok(Event::Apply(guarded(object))))))
    }

    fn remove(&self, object: &Value) -> Vec<String> {
        names(self.object_changed((scope(object), Ok(Event::Delete(guarded(object))))))
    }

    /// The reason and the message, `Served` or `Undecided`.
    fn says(&self, object: &Value) -> String {
        match self.standing(&guarded::<K>(object).0.unwrap()) {
            None => "Undecided".into(),
            Some(Standing::Served(_)) => "Served".into(),
            Some(Standing::Excluded(it) | Standing::Paused(it) | Standing::Blocked(it)) => {
                format!("{}: {}", it.reason, it.message)
            }
        }
    }

    fn reasons<const N: usize>(&self, objects: [&Value; N]) -> [String; N] {
        objects.map(|object| self.says(object).split(':').next().unwrap().to_owned())
    }
}

#[test]
fn only_the_clusters_own_namespace_and_those_that_it_lists_are_served() {
    let directory = Directory::<Topic>::allowing(&["shop"]);
    let [own, listed, stranger] = WATCHED.map(|namespace| resource(namespace, namespace, 1));
    assert_eq!(
        directory.reasons([&own, &listed, &stranger]),
        ["Served", "Served", "NamespaceNotAllowed"]
    );
    assert!(directory.says(&stranger).contains("add bank to its spec.allowedNamespaces"));
}

#[test]
fn a_stranger_does_not_learn_whether_the_cluster_exists() {
    let (without, stranger) = (Directory::<Topic>::listed_but(""), resource("bank", "t", 1));
    assert_eq!(without.says(&stranger), Directory::<Topic>::allowing(&[]).says(&stranger));
    assert_eq!(without.reasons([&resource("kafka", "t", 1)]), ["ClusterNotFound"]);
}

#[test]
fn a_cluster_out_of_the_operators_sight_is_not_called_missing() {
    let mut topic = resource("shop", "t", 1);
    topic["spec"]["clusterRef"]["namespace"] = json!("elsewhere");
    assert_eq!(Directory::<Topic>::allowing(&[]).reasons([&topic]), ["ClusterNotWatched"]);
}

fn the_oldest_allowed_resource_wins<K: Claimant>() {
    let directory = Directory::<K>::allowing(&["shop"]);
    let (stranger, older) = (resource("bank", "x", 1), resource("shop", "x", 2));
    let mut younger = resource("kafka", "x", 3);
    younger["spec"]["clusterRef"] = json!({"name": "main"});
    let all = [&stranger, &older, &younger];
    for object in all {
        directory.put(object);
    }
    assert_eq!(directory.reasons(all), ["NamespaceNotAllowed", "Served", "Conflict"]);
    assert!(directory.says(&younger).contains("resource shop/x has"));

    assert_eq!(directory.put_cluster(&cluster(2, &[])), ["bank/x", "kafka/x", "shop/x"]);
    assert_eq!(directory.reasons(all), ["NamespaceNotAllowed", "NamespaceNotAllowed", "Served"]);
    directory.put_cluster(&cluster(3, &["shop", "bank"]));
    assert_eq!(directory.reasons(all), ["Served", "Conflict", "Conflict"]);

    assert_eq!(directory.remove(&stranger), ["kafka/x", "shop/x"]);
    assert_eq!(directory.reasons([&older, &younger]), ["Served", "Conflict"]);
    directory.remove(&older);
    directory.remove(&younger);
    assert!(directory.claims.lock().is_empty());
}

#[test]
fn the_oldest_allowed_topic_wins_across_namespaces() {
    the_oldest_allowed_resource_wins::<Topic>();
}

#[test]
fn the_oldest_allowed_group_wins_across_namespaces() {
    the_oldest_allowed_resource_wins::<ConsumerGroup>();
}

#[test]
fn within_one_second_the_resource_that_is_served_stays_so() {
    let directory = Directory::<ConsumerGroup>::allowing(&["shop", "bank"]);
    let (mut first, second) = (resource("shop", "x", 1), resource("bank", "x", 1));
    directory.put(&first);
    directory.put(&second);
    assert_eq!(directory.reasons([&first, &second]), ["Conflict", "Served"]);
    first["status"] = json!({"conditions": [condition("Ready", "True", "Observed")]});
    assert_eq!(directory.put(&first), ["bank/x", "shop/x"]);
    assert_eq!(directory.reasons([&first, &second]), ["Served", "Conflict"]);
}

#[test]
fn nothing_is_decided_until_every_namespace_that_may_hold_a_rival_is_listed() {
    let topic = resource("shop", "x", 2);
    assert_eq!(
        Directory::<Topic>::new(Options::parse_from(["operator"])).says(&topic),
        "Undecided"
    );

    let directory = Directory::<Topic>::listed_but("bank");
    directory.put(&topic);
    directory.put_cluster(&cluster(1, &["shop"]));
    assert_eq!(directory.says(&topic), "Served");
    directory.put_cluster(&cluster(2, &["shop", "bank"]));
    assert_eq!(directory.says(&topic), "Undecided");

    for (code, reason, expected) in
        [(500, "InternalError", "Undecided"), (403, "Forbidden", "NamespaceUnreadable")]
    {
        let refusal = kube::Error::Api(Status::failure("no", reason).with_code(code).boxed());
        directory
            .object_changed((Some("bank".into()), Err(watcher::Error::InitialListFailed(refusal))));
        assert_eq!(directory.reasons([&topic]), [expected]);
    }
    directory.list("bank", &[&resource("bank", "x", 1)]);
    assert_eq!(directory.reasons([&topic]), ["Conflict"]);
}

#[test]
fn a_new_list_drops_what_has_gone_from_its_namespace_and_nothing_else() {
    let directory = Directory::<Topic>::allowing(&["shop", "bank"]);
    let [oldest, older, youngest] = [("bank", 1), ("shop", 2), ("kafka", 3)]
        .map(|(namespace, second)| resource(namespace, "x", second));
    for object in [&oldest, &older, &youngest] {
        directory.put(object);
    }
    assert_eq!(directory.list("bank", &[]), ["kafka/x", "shop/x"]);
    directory.list("shop", &[&older]);
    assert_eq!(directory.reasons([&older, &youngest]), ["Served", "Conflict"]);
}

#[test]
fn a_paused_resource_is_left_alone_and_keeps_its_topic() {
    let directory = Directory::<Topic>::allowing(&["shop"]);
    let (mut older, younger) = (resource("shop", "x", 1), resource("kafka", "x", 2));
    directory.put(&older);
    directory.put(&younger);
    for (value, reason) in [("true", "Paused"), ("", "Paused"), ("False", "Served")] {
        older["metadata"]["annotations"] = json!({PAUSED_ANNOTATION: value});
        assert_eq!(directory.put(&older), ["shop/x"], "an annotation is a change");
        assert_eq!(directory.reasons([&older, &younger]), [reason, "Conflict"]);
    }
}

#[test]
fn a_cluster_that_rolls_or_is_paused_serves_on_and_wakes_nobody() {
    let (directory, topic) = (Directory::<Topic>::allowing(&["shop"]), resource("shop", "x", 1));
    let mut of_another = resource("shop", "y", 1);
    of_another["spec"]["clusterRef"]["name"] = json!("next");
    directory.put(&topic);
    directory.put(&of_another);
    let mut cluster = cluster(1, &["shop"]);
    cluster["metadata"]["annotations"] = json!({PAUSED_ANNOTATION: "true"});
    cluster["status"]["readyReplicas"] = json!(2);
    for (reason, available, wakes, expected) in [
        ("Rolling", "True", 0, "Served"),
        ("Paused", "True", 0, "Served"),
        ("Rolling", "False", 1, "ClusterNotAvailable"),
        ("Rolling", "True", 1, "Served"),
    ] {
        cluster["status"]["conditions"] =
            json!([condition("Ready", "False", reason), condition("Available", available, reason)]);
        assert_eq!(directory.put_cluster(&cluster).len(), wakes);
        assert_eq!(directory.reasons([&topic]), [expected]);
    }
}

#[test]
fn an_object_that_cannot_be_read_harms_no_other() {
    let directory = Directory::<Topic>::allowing(&["shop"]);
    let (mut bad, good) = (resource("shop", "bad", 1), resource("shop", "good", 1));
    bad["spec"]["deletionPolicy"] = json!("FromANewerRelease");
    assert_eq!(directory.list("shop", &[&bad, &good]), ["shop/bad", "shop/good"]);
    assert_eq!(directory.says(&good), "Served");

    let mut cluster = cluster(2, &["shop"]);
    cluster["spec"]["replicas"] = json!("many");
    assert_eq!(directory.put_cluster(&cluster), ["shop/good"]);
    assert_eq!(directory.reasons([&good]), ["ClusterNotAvailable"]);
}
