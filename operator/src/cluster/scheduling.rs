//! Which nodes a broker may run on.

use k8s_openapi::api::core::v1::{
    Affinity, Node, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm,
    Taint, Toleration, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use klamm_crds::PodOptions;
use kube::ResourceExt;

use super::names::Names;

/// The user's rules, with those that keep a broker in its `zone` (a label's key and value) and
/// away from the other brokers.
pub fn affinity(names: &Names, options: &PodOptions, zone: Option<(&str, &str)>) -> Affinity {
    let mut affinity = options.affinity.clone().unwrap_or_default();
    if let Some((key, zone)) = zone {
        let nodes = affinity.node_affinity.get_or_insert_default();
        let required =
            nodes.required_during_scheduling_ignored_during_execution.get_or_insert_default();
        let terms = &mut required.node_selector_terms;
        if terms.is_empty() {
            terms.push(NodeSelectorTerm::default());
        }
        // Any one term admits a node, so each must name the zone.
        for term in terms {
            term.match_expressions.get_or_insert_default().push(NodeSelectorRequirement {
                key: key.into(),
                operator: "In".into(),
                values: Some(vec![zone.into()]),
            });
        }
    }
    let brokers = names.selector(None).into_iter().map(|(key, value)| (key.into(), value));
    let pod_affinity_term = PodAffinityTerm {
        topology_key: "kubernetes.io/hostname".into(),
        label_selector: Some(LabelSelector {
            match_labels: Some(brokers.collect()),
            ..Default::default()
        }),
        ..Default::default()
    };
    let apart = affinity.pod_anti_affinity.get_or_insert_default();
    let apart = apart.preferred_during_scheduling_ignored_during_execution.get_or_insert_default();
    apart.push(WeightedPodAffinityTerm { weight: 100, pod_affinity_term });
    affinity
}

pub fn required_nodes(options: &PodOptions) -> Option<&NodeSelector> {
    let nodes = options.affinity.as_ref()?.node_affinity.as_ref()?;
    nodes.required_during_scheduling_ignored_during_execution.as_ref()
}

/// Whether the scheduler would consider the node, if it had room.
pub fn takes_brokers(node: &Node, options: &PodOptions) -> bool {
    let is_no_bar = |taint: &Taint| {
        taint.effect == "PreferNoSchedule"
            || options.tolerations.iter().any(|toleration| tolerates(toleration, taint))
    };
    let is_open = node.spec.as_ref().is_none_or(|spec| {
        spec.unschedulable != Some(true) && spec.taints.iter().flatten().all(is_no_bar)
    });
    let terms = required_nodes(options).map_or(&[][..], |it| &it.node_selector_terms);
    is_open
        && options.node_selector.iter().all(|(key, value)| node.labels().get(key) == Some(value))
        && (terms.is_empty() || terms.iter().any(|term| admits(term, node)))
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let covers = |given: &Option<String>, actual: &str| {
        given.as_deref().is_none_or(|given| given.is_empty() || given == actual)
    };
    let has_value = toleration.operator.as_deref() == Some("Exists")
        || toleration.value.as_deref().unwrap_or("") == taint.value.as_deref().unwrap_or("");
    covers(&toleration.effect, &taint.effect) && covers(&toleration.key, &taint.key) && has_value
}

/// The only field that a term can name is `metadata.name`.
fn admits(term: &NodeSelectorTerm, node: &Node) -> bool {
    let mut labels = term.match_expressions.iter().flatten();
    labels.all(|it| holds(it, node.labels().get(&it.key)))
        && term.match_fields.iter().flatten().all(|it| holds(it, node.metadata.name.as_ref()))
}

fn holds(requirement: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let listed = requirement.values.as_deref().unwrap_or_default();
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(listed.first()));
    match requirement.operator.as_str() {
        "In" => value.is_some_and(|value| listed.contains(value)),
        "NotIn" => value.is_none_or(|value| !listed.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers.is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}
