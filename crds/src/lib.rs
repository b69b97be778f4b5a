//! Klamm's Kubernetes resource types.
