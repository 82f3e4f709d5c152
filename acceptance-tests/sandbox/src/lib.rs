//! A real Kubernetes control plane on loopback, with stand-ins for what needs hardware.
