//! How a cloud's own labels name the card of a node that feature discovery has not labelled, or that does not exist yet.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::product;
use crate::inventory::{Distribution, Node};

const GKE_ACCELERATOR: &str = "cloud.google.com/gke-accelerator";
/// GKE offers the slices of a partitioned card as `nvidia.com/gpu`, under the whole card's name.
const GKE_PARTITION: &str = "cloud.google.com/gke-gpu-partition-size";
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

/// A card, by its name in [`product::LABEL`] and in each cloud. The lists are separated by spaces.
struct Card {
    product: &'static str,
    gke: &'static str,
    /// Karpenter's name for it on AWS, and its memory in MiB where two cards have that name.
    aws: &'static str,
    aws_types: &'static str,
    oke_shapes: &'static str,
}

const CARDS: [Card; 10] = [
    Card {
        product: "Tesla-T4",
        gke: "nvidia-tesla-t4",
        aws: "t4",
        aws_types: "g4dn.xlarge g4dn.2xlarge g4dn.4xlarge g4dn.8xlarge g4dn.12xlarge g4dn.16xlarge g4dn.metal",
        oke_shapes: "",
    },
    Card {
        product: "NVIDIA-A10",
        gke: "",
        aws: "",
        aws_types: "",
        oke_shapes: "VM.GPU.A10.1 VM.GPU.A10.2 BM.GPU.A10.4",
    },
    Card {
        product: "NVIDIA-A10G",
        gke: "",
        aws: "a10g",
        aws_types: "g5.xlarge g5.2xlarge g5.4xlarge g5.8xlarge g5.12xlarge g5.16xlarge g5.24xlarge g5.48xlarge",
        oke_shapes: "",
    },
    Card {
        product: "NVIDIA-L4",
        gke: "nvidia-l4",
        aws: "l4",
        aws_types: "g6.xlarge g6.2xlarge g6.4xlarge g6.8xlarge g6.12xlarge g6.16xlarge g6.24xlarge g6.48xlarge \
                    gr6.4xlarge gr6.8xlarge",
        oke_shapes: "",
    },
    Card {
        product: "NVIDIA-L40S",
        gke: "",
        aws: "l40s",
        aws_types: "g6e.xlarge g6e.2xlarge g6e.4xlarge g6e.8xlarge g6e.12xlarge g6e.16xlarge g6e.24xlarge \
                    g6e.48xlarge",
        oke_shapes: "BM.GPU.L40S.4 BM.GPU.L40S-NC.4",
    },
    Card {
        product: "NVIDIA-A100-SXM4-40GB",
        gke: "nvidia-tesla-a100",
        aws: "a100 40960",
        aws_types: "p4d.24xlarge",
        oke_shapes: "BM.GPU4.8 BM.GPU.B4.8",
    },
    Card {
        product: "NVIDIA-A100-SXM4-80GB",
        gke: "nvidia-a100-80gb",
        aws: "a100 81920",
        aws_types: "p4de.24xlarge",
        oke_shapes: "BM.GPU.A100-v2.8 VM.GPU.A100.80G.1",
    },
    Card {
        product: "NVIDIA-H100-80GB-HBM3",
        gke: "nvidia-h100-80gb nvidia-h100-mega-80gb",
        aws: "h100",
        aws_types: "p5.4xlarge p5.48xlarge",
        oke_shapes: "BM.GPU.H100.8",
    },
    Card {
        product: "NVIDIA-H200",
        gke: "nvidia-h200-141gb",
        aws: "h200",
        aws_types: "p5e.48xlarge p5en.48xlarge",
        oke_shapes: "BM.GPU.H200.8",
    },
    Card {
        product: "NVIDIA-B200",
        gke: "nvidia-b200",
        aws: "b200",
        aws_types: "p6-b200.48xlarge",
        oke_shapes: "BM.GPU.B200.8",
    },
];

/// A way to know a node's card without [`product::LABEL`]. Functions store these: add variants, and rename none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelLabel {
    /// GKE's accelerator label.
    Gke,
    /// The GPU labels of Karpenter on AWS.
    Karpenter,
    /// The same under EKS Auto Mode.
    AutoMode,
    /// An EC2 instance type.
    AwsInstanceType,
    /// An OCI shape.
    OkeShape,
    /// No label: the pod selects a node group whose `accelerator_type` is the card.
    NodeGroup,
}

/// A label, and the values that it may have.
type Rule = (&'static str, &'static str);

impl ModelLabel {
    const OF_CLOUDS: [Self; 5] =
        [Self::Gke, Self::Karpenter, Self::AutoMode, Self::AwsInstanceType, Self::OkeShape];

    /// Those that name this product, of the clouds that these nodes show signs of.
    pub fn in_use<'a>(
        product: &str,
        nodes: impl Iterator<Item = &'a Node> + Clone,
    ) -> BTreeSet<Self> {
        let all = Self::OF_CLOUDS.into_iter().filter(|label| label.term(product).is_some());
        all.filter(|label| nodes.clone().any(|node| label.is_of_cloud(node))).collect()
    }

    /// Those whose terms a pod's required node affinity has for this product.
    pub fn among(product: &str, terms: &[Value]) -> BTreeSet<Self> {
        let is_there =
            |rules: Vec<Value>| terms.iter().any(|term| term["matchExpressions"] == json!(rules));
        let all = Self::OF_CLOUDS.into_iter().chain([Self::NodeGroup]);
        all.filter(|label| label.term(product).is_some_and(is_there)).collect()
    }

    /// The `matchExpressions` that select this product, if it has a name here. Where feature discovery has labelled a
    /// node, that label alone decides: it knows a card from a MIG slice.
    pub fn term(self, product: &str) -> Option<Vec<Value>> {
        let rules = match self {
            Self::NodeGroup => Vec::new(),
            _ => self.rules(CARDS.iter().find(|card| card.product == product)?)?,
        };
        let present = rules.into_iter().map(|(key, values)| {
            json!({ "key": key, "operator": "In", "values": values.split(' ').collect::<Vec<_>>() })
        });
        let absent =
            [product::LABEL].into_iter().chain((self == Self::Gke).then_some(GKE_PARTITION));
        Some(
            present
                .chain(absent.map(|key| json!({ "key": key, "operator": "DoesNotExist" })))
                .collect(),
        )
    }

    fn rules(self, card: &Card) -> Option<Vec<Rule>> {
        let on_aws = |keys: [&'static str; 2]| keys.into_iter().zip(card.aws.split(' ')).collect();
        let rules = match self {
            Self::Gke => vec![(GKE_ACCELERATOR, card.gke)],
            Self::Karpenter => on_aws([
                "karpenter.k8s.aws/instance-gpu-name",
                "karpenter.k8s.aws/instance-gpu-memory",
            ]),
            Self::AutoMode => on_aws([
                "eks.amazonaws.com/instance-gpu-name",
                "eks.amazonaws.com/instance-gpu-memory",
            ]),
            Self::AwsInstanceType => vec![(INSTANCE_TYPE, card.aws_types)],
            Self::OkeShape => vec![(INSTANCE_TYPE, card.oke_shapes)],
            Self::NodeGroup => return None,
        };
        rules.iter().all(|(_, values)| !values.is_empty()).then_some(rules)
    }

    fn card_of(self, node: &Node) -> Option<&'static Card> {
        let holds = |(key, values): &Rule| {
            node.label(key).is_some_and(|value| values.split(' ').any(|it| it == value))
        };
        CARDS.iter().find(|card| self.rules(card).is_some_and(|rules| rules.iter().all(holds)))
    }

    fn is_of_cloud(self, node: &Node) -> bool {
        let has_label = |prefix: &str| node.labels.keys().any(|key| key.starts_with(prefix));
        let is_on = |distribution| Distribution::of([node]) == distribution;
        match self {
            Self::Gke => is_on(Distribution::Gke) || has_label("cloud.google.com/"),
            Self::Karpenter => has_label("karpenter.k8s.aws/"),
            Self::AutoMode => has_label("eks.amazonaws.com/instance-"),
            Self::AwsInstanceType => is_on(Distribution::Eks) || self.card_of(node).is_some(),
            Self::OkeShape => is_on(Distribution::Oke) || self.card_of(node).is_some(),
            Self::NodeGroup => false,
        }
    }
}

impl Node {
    /// Its card as [`product::LABEL`] has it, or else would have it by the labels of its cloud.
    pub fn product(&self) -> Option<&str> {
        self.label(product::LABEL).or_else(|| {
            let card = ModelLabel::OF_CLOUDS.into_iter().find_map(|label| label.card_of(self))?;
            self.label(GKE_PARTITION).is_none().then_some(card.product)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{ModelLabel::*, *};
    use crate::{fit::selects_node, inventory::tests::node};

    #[test]
    fn a_clouds_labels_name_the_card_and_its_term_selects_only_that_card() {
        let (name, memory) =
            ("karpenter.k8s.aws/instance-gpu-name", "karpenter.k8s.aws/instance-gpu-memory");
        let h100 = (GKE_ACCELERATOR, "nvidia-h100-mega-80gb");
        for (labels, way, product) in [
            (&[h100][..], Gke, Some("NVIDIA-H100-80GB-HBM3")),
            (&[h100, (GKE_PARTITION, "1g.10gb")], Gke, None),
            (&[(name, "a100"), (memory, "81920")], Karpenter, Some("NVIDIA-A100-SXM4-80GB")),
            (&[(name, "a100")], Karpenter, None),
            (&[("eks.amazonaws.com/instance-gpu-name", "l4")], AutoMode, Some("NVIDIA-L4")),
            (&[(INSTANCE_TYPE, "gr6.4xlarge")], AwsInstanceType, Some("NVIDIA-L4")),
            (&[(INSTANCE_TYPE, "VM.GPU.A10.2")], OkeShape, Some("NVIDIA-A10")),
        ] {
            let (mut node, mut selected) = (node("a", labels, &[]), Vec::new());
            assert_eq!(node.product(), product);
            for card in &CARDS {
                let Some(rules) = way.term(card.product) else { continue };
                let terms = [json!({ "matchExpressions": rules })];
                assert!(ModelLabel::in_use(card.product, [&node].into_iter()).contains(&way));
                assert_eq!(ModelLabel::among(card.product, &terms), [way].into());
                let selector =
                    serde_json::from_value(json!({ "nodeSelectorTerms": terms })).unwrap();
                selected.extend(selects_node(&selector, &node).then_some(card.product));
                node.labels.insert(product::LABEL.into(), format!("{}-MIG-1g.10gb", card.product));
                assert!(!selects_node(&selector, &node));
                node.labels.remove(product::LABEL);
            }
            assert_eq!(selected, Vec::from_iter(product));
        }
    }
}
