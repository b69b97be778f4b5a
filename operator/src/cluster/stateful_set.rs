//! The StatefulSet of one zone.

use klamm_crds::{KafkaCluster, Listener, Resources};
use serde_json::{Value, json};

use super::{
    child::{Child, Kind},
    identity::Zone,
    listeners::{self, TLS_MOUNT},
    maintenance::{RESTARTED_FOR_ANNOTATION, SETTINGS_ANNOTATION},
    names::{DATA_VOLUME, METRICS_PORT, Names, OWN_LISTENERS},
    observed::Observed,
    properties::{CONFIG_MOUNT, DATA_MOUNT},
    scheduling,
};

pub const CONTAINER: &str = "broker";

const USER_ID: i64 = 10001;

/// What every zone's pods have in common.
pub struct Template<'a> {
    pub cluster: &'a KafkaCluster,
    pub listeners: &'a [Listener],
    pub topology_key: &'a str,
    pub image: &'a str,
    pub pull_policy: &'a str,
    /// Of the settings that need a restart. It makes a changed file a new revision.
    pub settings_fingerprint: String,
    /// The last restart that was asked for.
    pub restart: Option<&'a str>,
}

impl Template<'_> {
    pub fn stateful_set(&self, zone: &Zone, observed: &Observed) -> Child {
        let names = Names::of(self.cluster);
        let zone_name = zone.name.as_deref();
        let live = observed.child(Kind::StatefulSet, &zone.stateful_set);
        let body = json!({"spec": {
            "replicas": zone.brokers,
            // So a pod's ordinal is its node id.
            "ordinals": {"start": zone.first_node_id},
            "serviceName": names.brokers(),
            // Brokers need each other to become ready, and only the operator may restart one.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
            "selector": {"matchLabels": names.selector(zone_name)},
            "template": {
                "metadata": self.metadata(&names, zone_name),
                "spec": self.pod(&names, zone_name),
            },
            "volumeClaimTemplates": [self.claim(live.map(|set| &set.data))],
        }});
        Child::new(self.cluster, Kind::StatefulSet, zone.stateful_set.clone(), zone_name, body)
    }

    /// A claim template is immutable, so a live set keeps its own until it is made again.
    fn claim(&self, live_set: Option<&Value>) -> Value {
        let storage = &self.cluster.spec.storage;
        let (size, class) = match live_set
            .map(|set| &set["spec"]["volumeClaimTemplates"][0]["spec"])
        {
            Some(live) => {
                (live["resources"]["requests"]["storage"].clone(), live["storageClassName"].clone())
            }
            None => (json!(storage.size()), json!(storage.class_name)),
        };
        // Spelling out what the API server would add keeps a repeated apply from being a change.
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": DATA_VOLUME},
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "volumeMode": "Filesystem",
                "storageClassName": class,
                "resources": {"requests": {"storage": size}},
            },
        })
    }

    fn metadata(&self, names: &Names, zone: Option<&str>) -> Value {
        let options = &self.cluster.spec.pod;
        let mut metadata = json!({"labels": options.labels, "annotations": options.annotations});
        for (key, value) in names.labels(zone) {
            metadata["labels"][key] = value.into();
        }
        metadata["annotations"][SETTINGS_ANNOTATION] = json!(self.settings_fingerprint);
        metadata["annotations"][RESTARTED_FOR_ANNOTATION] = json!(self.restart);
        metadata
    }

    fn pod(&self, names: &Names, zone: Option<&str>) -> Value {
        let options = &self.cluster.spec.pod;
        let in_zone = zone.map(|zone| (self.topology_key, zone));
        json!({
            "affinity": scheduling::affinity(names, options, in_zone),
            "nodeSelector": options.node_selector,
            "tolerations": options.tolerations,
            "priorityClassName": options.priority_class_name,
            "automountServiceAccountToken": false,
            // A Service named "kafka" would put KAFKA_PORT among the broker's settings.
            "enableServiceLinks": false,
            "imagePullSecrets": self.cluster.spec.image_pull_secrets,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER_ID,
                "runAsGroup": USER_ID,
                "fsGroup": USER_ID,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "terminationGracePeriodSeconds": 30,
            "containers": [self.container(names, zone)],
            "volumes": [
                {"name": "config", "configMap": {"name": names.config()}},
                {"name": "tls", "secret": {"secretName": names.certificates(), "defaultMode": 0o440}},
            ],
        })
    }

    fn container(&self, names: &Names, zone: Option<&str>) -> Value {
        let spec = &self.cluster.spec;
        let probe = |path: &str, period: u32, failures: u32| {
            json!({
                "httpGet": {"path": path, "port": "metrics"},
                "periodSeconds": period,
                "timeoutSeconds": 5,
                "failureThreshold": failures,
            })
        };
        let ports = self.listeners.iter().map(|it| (listeners::port_name(it), it.port));
        let own = OWN_LISTENERS.into_iter().chain([("metrics", METRICS_PORT)]);
        let ports = ports.chain(own.map(|(name, port)| (name.to_owned(), port)));
        let ports = ports.map(|(name, port)| json!({"name": name, "containerPort": port}));
        json!({
            "name": CONTAINER,
            "image": self.image,
            "imagePullPolicy": self.pull_policy,
            "command": listeners::command(self.listeners),
            "env": environment(self, names, zone),
            "ports": Vec::from_iter(ports),
            // Recovering a log takes as long as it takes, and a restart would only begin it again.
            "startupProbe": probe("/healthz", 1, 1_000_000),
            "livenessProbe": probe("/healthz", 10, 12),
            "readinessProbe": probe("/readyz", 1, 6),
            "resources": spec.resources.clone().unwrap_or_else(default_resources),
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [
                {"name": DATA_VOLUME, "mountPath": DATA_MOUNT},
                {"name": "config", "mountPath": CONFIG_MOUNT, "readOnly": true},
                {"name": "tls", "mountPath": TLS_MOUNT, "readOnly": true},
            ],
        })
    }
}

fn environment(template: &Template, names: &Names, zone: Option<&str>) -> Vec<Value> {
    let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}});
    let advertised = listeners::advertised(names, template.listeners, "$(POD_NAME)");
    let mut variables = vec![
        field("POD_NAME", "metadata.name"),
        field("KAFKA_NODE_ID", "metadata.labels['apps.kubernetes.io/pod-index']"),
        json!({"name": "KAFKA_ADVERTISED_LISTENERS", "value": advertised}),
    ];
    variables.extend(zone.map(|zone| json!({"name": "KAFKA_BROKER_RACK", "value": zone})));
    if template.listeners.iter().any(listeners::has_own_addresses) {
        variables.push(field("KLAMM_NODE_IP", "status.hostIP"));
    }
    variables.extend(template.cluster.spec.pod.env.iter().map(|variable| json!(variable)));
    variables
}

fn default_resources() -> Resources {
    let requests = [("cpu".into(), "100m".into()), ("memory".into(), "256Mi".into())];
    Resources { requests: requests.into(), ..Resources::default() }
}
