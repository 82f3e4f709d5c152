use std::fmt;

use super::Node;

const RKE2: &str = "rke2.io/node-args";
const FLANNEL: &str = "flannel.alpha.coreos.com/";
const CALICO: &str = "projectcalico.org/";
pub(super) const ANNOTATION_PREFIXES: [&str; 3] = [RKE2, FLANNEL, CALICO];

/// OKE's network plugin that gives pods addresses in the VCN.
pub const VCN_NATIVE: &str = "oci-vcn-native";

/// The network plugins that [`cni`] can tell.
pub const CNIS: [&str; 5] = [VCN_NATIVE, "cilium", "canal", "calico", "flannel"];

/// Who built the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distribution {
    /// Rancher's RKE2. It comes first because it also runs on each cloud's machines.
    Rke2,
    /// Oracle's OKE.
    Oke,
    /// Baidu's CCE.
    Cce,
    /// Amazon's EKS.
    Eks,
    /// Google's GKE.
    Gke,
    /// Microsoft's AKS.
    Aks,
    /// No node shows a sign.
    Unknown,
}

impl Distribution {
    /// The distribution that these nodes show signs of.
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        nodes.into_iter().map(Self::of_node).min().unwrap_or(Self::Unknown)
    }

    fn of_node(node: &Node) -> Self {
        let version = |mark| node.kubelet_version.contains(mark);
        let label = |prefix| has_label_under(node, prefix);
        let signs = [
            (Self::Rke2, version("+rke2") || node.annotations.contains_key(RKE2)),
            (Self::Oke, label("oke.oraclecloud.com/")),
            (Self::Cce, label("cce.baidubce.com/") || node.provider_id.starts_with("cce://")),
            (Self::Eks, label("eks.amazonaws.com/") || version("-eks-")),
            (Self::Gke, label("cloud.google.com/gke-nodepool") || version("-gke.")),
            (Self::Aks, label("kubernetes.azure.com/cluster")),
        ];
        signs.into_iter().find(|(_, shown)| *shown).map_or(Self::Unknown, |(found, _)| found)
    }

    /// The name in a status.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Rke2 => "rke2",
            Self::Oke => "oke",
            Self::Cce => "cce",
            Self::Eks => "eks",
            Self::Gke => "gke",
            Self::Aks => "aks",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The one of [`CNIS`] that nodes show signs of. Many plugins leave no sign on a node.
pub fn cni<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Option<&'static str> {
    nodes.into_iter().find_map(|node| {
        let reported = |reason| node.conditions.iter().any(|c| c.reason == reason);
        let annotated = |prefix| node.annotations.keys().any(|key| key.starts_with(prefix));
        let vcn_native = node.label("oci.oraclecloud.com/vcn-native-ip-cni");
        let flannel = annotated(FLANNEL) || reported("FlannelIsUp");
        let calico = annotated(CALICO) || reported("CalicoIsUp");
        let signs = [
            (VCN_NATIVE, vcn_native == Some("true")),
            ("cilium", reported("CiliumIsUp")),
            ("canal", flannel && calico),
            ("calico", calico),
            ("flannel", flannel || vcn_native == Some("false")),
        ];
        signs.into_iter().find(|(_, shown)| *shown).map(|(name, _)| name)
    })
}

/// Whether NVIDIA's GPU operator has labelled any of these nodes.
pub fn has_gpu_operator<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> bool {
    nodes.into_iter().any(|node| has_label_under(node, "nvidia.com/gpu.deploy."))
}

fn has_label_under(node: &Node, prefix: &str) -> bool {
    node.labels.keys().any(|key| key.starts_with(prefix))
}
