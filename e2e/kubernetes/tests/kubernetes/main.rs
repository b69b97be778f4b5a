//! Klamm on a real Kubernetes cluster: the one that `KUBECONFIG` names. See docs/testing.md.

mod harness;

mod application_namespaces;
mod broker_killed_under_load;
mod cluster_recreated;
mod consumers_deployed;
mod examples_applied;
mod grown_under_load;
mod load_balancer_and_policy;
mod nodes_without_zones;
mod not_ready_then_healed;
mod rolled_under_load;
mod schema_refusals;
mod secured_under_load;
mod single_broker;
mod topic_lifecycle;

/// Left out by `make e2e`, and run by `make e2e-full`.
mod extended {
    mod certificates_brought;
    mod consumers_autoscaled;
    mod consumers_failing;
    mod consumers_misconfigured;
    mod crds_outlive_the_chart;
    mod disks_grown;
    mod disks_lost;
    mod disks_replaced;
    mod group_lifecycle;
    mod killed_in_mid_move;
    mod leader_election;
    mod node_lost;
    mod nodes_drained;
    mod operator_interrupted;
    mod operator_restarted;
    mod pod_options;
    mod replay_interrupted;
    mod roll_exposes;
    mod roll_held_up;
    mod rolled_by_zone;
    mod scaled_in;
    mod upgraded;
    mod users_of_other_namespaces;
    mod watched_namespaces;
    mod zones_changed;
}

/// Run by `make bench-operator` only. They print figures, and assert no times.
mod bench {
    mod many_topics;
    mod roll;
}
