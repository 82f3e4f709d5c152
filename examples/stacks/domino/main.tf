# A group of GPU nodes becomes a Domino node pool, a hardware tier uses the pool,
# and a Model API scales on the tier.
#
# The cluster comes from KUBE_CONFIG_PATH, and Domino from DOMINO_API_HOST and DOMINO_API_TOKEN.

terraform {
  required_providers {
    gpufleet = { source = "gpufleet/gpufleet" }
  }
}

locals {
  node_pool_label = "dominodatalab.com/node-pool"
}

# Not exclusive: Domino's pods would not tolerate the group's taint.
resource "gpufleet_node_group" "inference" {
  name          = "inference"
  node_selector = var.node_selector
  node_labels   = { (local.node_pool_label) = "inference" }
}

resource "gpufleet_domino_hardware_tier" "inference" {
  id   = "inference-1-gpu"
  name = "Inference: 1 GPU"

  # Taken from the group, so that the nodes are labelled first.
  node_pool = gpufleet_node_group.inference.node_labels[local.node_pool_label]

  cores          = 4
  memory         = "32Gi"
  gpu_count      = 1
  gpu_resource   = "nvidia.com/gpu"
  for_model_apis = true
}

data "gpufleet_domino_environment" "serving" {
  name = var.environment
}

resource "gpufleet_domino_model_api" "detect" {
  name           = "detect"
  project_id     = var.project_id
  environment_id = data.gpufleet_domino_environment.serving.id
  source         = { file = "model.py", function = "predict" }

  hardware_tier_id = gpufleet_domino_hardware_tier.inference.id
  replicas         = var.replicas
  allow_restart    = true
}

output "url" {
  description = "Where clients send their requests."
  value       = gpufleet_domino_model_api.detect.url
}
