//! The connection to a Kubernetes cluster, and the resources that live in one.
