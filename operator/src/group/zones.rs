//! Tells each consumer's pod its zone, which Kubernetes does not.
//!
//! The pod's start waits for this, so it has a controller of its own, which calls no broker.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Pod};
use klamm_crds::{CONSUMER_GROUP_LABEL, ConsumerGroup, ZONE_ANNOTATION};
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
    core::DeserializeGuard,
    runtime::{Controller, WatchStreamExt, controller::Action, reflector, watcher},
};
use serde_json::json;

use crate::{
    context::{Context, OPERATOR},
    directory::{Directory, UNTIL_LISTED},
    error::{Result, WhileTrying},
    pause::paused,
    runner::{self, Reconciler},
};

pub fn controller(
    context: Arc<Context>,
    directory: Arc<Directory<ConsumerGroup>>,
    namespace: Option<&str>,
) -> impl Future<Output = ()> + use<> {
    // A pod that runs has no more use for it, and leaves the cache.
    let starting = watcher::Config::default().fields("status.phase=Pending");
    let starting = starting.labels(CONSUMER_GROUP_LABEL);
    let (cache, writer) = reflector::store();
    let changes = runner::changes::<DeserializeGuard<Pod>>(&context, namespace, starting);
    let controller = Controller::for_stream(changes.reflect(writer).applied_objects(), cache);
    runner::run(controller, Zones { context, directory })
}

struct Zones {
    context: Arc<Context>,
    directory: Arc<Directory<ConsumerGroup>>,
}

impl Reconciler for Zones {
    type Object = Pod;

    fn context(&self) -> &Context {
        &self.context
    }

    async fn reconcile(&self, pod: &Pod) -> Result<Action> {
        let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
        let Some(node) = node.filter(|_| !pod.annotations().contains_key(ZONE_ANNOTATION)) else {
            return Ok(Action::await_change());
        };
        // After the operator's start, the resource or its cluster may be listed later than the pod.
        let Some(key) = self.topology_key(pod) else { return Ok(Action::requeue(UNTIL_LISTED)) };
        let zone = self.label(node, &key).await?.unwrap_or_default();
        // With the UID, it cannot land on a successor that runs elsewhere.
        let patch = json!({"metadata": {"uid": pod.uid(), "annotations": {ZONE_ANNOTATION: zone}}});
        let params = PatchParams { field_manager: Some(OPERATOR.into()), ..Default::default() };
        match self
            .context
            .api::<Pod>(pod)
            .patch(&pod.name_any(), &params, &Patch::Merge(patch))
            .await
        {
            Err(kube::Error::Api(refusal)) if refusal.is_not_found() => {}
            outcome => outcome.map(drop).trying_to("annotate a consumer's pod")?,
        }
        Ok(Action::await_change())
    }
}

impl Zones {
    fn topology_key(&self, pod: &Pod) -> Option<String> {
        let group = self.directory.get(&pod.namespace()?, pod.labels().get(CONSUMER_GROUP_LABEL)?);
        let cluster = self.directory.cluster(&group.filter(|group| paused(group).is_none())?)?;
        Some(cluster.spec.rack.topology_key().to_owned())
    }

    /// `None` also if the operator may not read nodes, so that the pod does not wait in vain.
    async fn label(&self, node: &str, key: &str) -> Result<Option<String>> {
        // A list, which is the one right that the operator has to nodes.
        let named = ListParams::default().fields(&format!("metadata.name={node}"));
        match Api::<Node>::all(self.context.client.clone()).list_metadata(&named).await {
            Err(kube::Error::Api(refusal)) if refusal.is_forbidden() => Ok(None),
            nodes => {
                let nodes = nodes.trying_to(format!("read node {node}"))?;
                Ok(nodes.items.first().and_then(|node| node.labels().get(key).cloned()))
            }
        }
    }
}
