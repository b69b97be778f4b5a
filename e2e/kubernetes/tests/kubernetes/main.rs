//! Klamm on a real Kubernetes cluster: the one that `KUBECONFIG` names. See docs/testing.md.

mod harness;

mod application_namespaces;
mod broker_killed_under_load;
mod cluster_recreated;
mod examples_applied;
mod grown_under_load;
mod nodes_without_zones;
mod not_ready_then_healed;
mod schema_refusals;
mod single_broker;
mod topic_lifecycle;

/// Left out by `make e2e`, and run by `make e2e-full`.
mod extended {
    mod crds_outlive_the_chart;
    mod disks_lost;
    mod killed_in_mid_move;
    mod leader_election;
    mod node_lost;
    mod operator_restarted;
    mod scaled_in;
    mod watched_namespaces;
    mod zones_changed;
}

/// Run by `make bench-operator` alone.
mod bench {
    mod many_topics;
}
