variable "hugging_face_token" {
  type      = string
  sensitive = true
}

# Every node of one shape, kept for one project.
resource "gpufleet_node_group" "h100" {
  name          = "h100"
  node_selector = { "node.kubernetes.io/instance-type" = "BM.GPU.H100.8" }
  used_by       = [gpufleet_project.vision.name]
  exclusive     = true

  accelerator_type = "NVIDIA H100 80GB HBM3"
  expect           = { gpu_count = 8 }

  private_net_interfaces = ["eth0"]
  default_env            = { NCCL_DEBUG = "WARN" }
  default_secret_env     = { HF_TOKEN = var.hugging_face_token }
}

# Nodes by name, open to any project.
resource "gpufleet_node_group" "a10" {
  name        = "a10"
  nodes       = ["a10-1"]
  node_labels = { "dominodatalab.com/node-pool" = "default-gpu" }
}

# A cloud pool that scales from zero.
resource "gpufleet_node_group" "burst" {
  name          = "burst"
  node_selector = { "cloud.google.com/gke-nodepool" = "burst" }
  autoscaled    = { max_nodes = 4, node = { gpu = 8, cpu = 200, memory = "1800Gi" } }
}
