terraform {
  required_providers {
    gpufleet = { source = "gpufleet/gpufleet" }
  }
}

# Set KUBE_CONFIG_PATH, or add: kubernetes = { config_path = "~/.kube/config" }
provider "gpufleet" {}

# Apply waits here until the cluster has what the rest needs.
resource "gpufleet_cluster" "main" {
  name    = "oke-prod"
  require = { gpus = 16, gpu_operator = true, storage_drivers = ["fss.csi.oraclecloud.com"] }
}

resource "gpufleet_project" "vision" {
  cluster = gpufleet_cluster.main.name
  name    = "vision"
  editors = ["group:vision-team"]
}

resource "gpufleet_node_group" "h100" {
  name          = "h100"
  node_selector = { "node.kubernetes.io/instance-type" = "BM.GPU.H100.8" }
  used_by       = [gpufleet_project.vision.name]
  expect        = { gpu_count = 8 }
}

resource "gpufleet_quota" "vision" {
  name    = "vision"
  project = gpufleet_project.vision.name
  limit   = { gpu = 16, memory = "2Ti" }
}

resource "gpufleet_function" "detect" {
  name       = "detect"
  project    = gpufleet_project.vision.name
  quota      = gpufleet_quota.vision.name
  node_group = gpufleet_node_group.h100.name
  image      = "example.com/detect:1.4"
  port       = 8501
  replicas   = 2
  resources  = { cpu = 2, memory = "8Gi" }
  gpu        = { count = 1 }
}

output "status" {
  value = {
    cluster    = gpufleet_cluster.main.status.phase
    node_group = gpufleet_node_group.h100.status.phase
    quota      = gpufleet_quota.vision.status.phase
    function   = gpufleet_function.detect.status.phase
    url        = gpufleet_function.detect.url
  }
}
