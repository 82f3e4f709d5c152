# At least one resource of every type, and one for each form that a type's private record takes.
# `make freeze` applies this folder to the sandbox and the vendors' fakes, and stores a copy with the state.

provider "gpufleet" {
  scheduler = "volcano"
}

provider "gpufleet" {
  alias     = "kai"
  scheduler = "kai"
}

provider "gpufleet" {
  alias     = "kueue"
  scheduler = "kueue"
}

provider "gpufleet" {
  alias     = "native"
  scheduler = "native"
}

# Kubernetes

resource "gpufleet_cluster" "main" {
  name    = "oke-prod"
  require = { gpus = 16, gpu_operator = true, storage_drivers = ["fss.csi.oraclecloud.com"] }
}

resource "gpufleet_project" "vision" {
  cluster      = gpufleet_cluster.main.name
  name         = "vision"
  admins       = ["user:lead@example.com"]
  editors      = ["group:vision-team"]
  viewers      = ["serviceaccount:monitoring/dashboards"]
  pod_security = "baseline"
  labels       = { team = "vision" }
  annotations  = { "example.com/owner" = "Vision" }
}

resource "gpufleet_project" "borrowed" {
  name     = "borrowed"
  existing = true
  editors  = ["group:speech-team"]
}

resource "gpufleet_project" "closed" {
  name          = "closed"
  require_quota = true
}

resource "gpufleet_node_group" "h100" {
  name          = "h100"
  node_selector = { "node.kubernetes.io/instance-type" = "BM.GPU.H100.8" }
  used_by       = [gpufleet_project.vision.name]
  exclusive     = true
  expect        = { gpu_count = 8 }

  private_net_interfaces = ["eth0"]
  default_env            = { NCCL_DEBUG = "WARN" }
  default_secret_env     = { HF_TOKEN = "not-a-real-token" }
}

resource "gpufleet_node_group" "a10" {
  provider    = gpufleet.kueue
  name        = "a10"
  nodes       = ["a10-1"]
  node_labels = { "dominodatalab.com/node-pool" = "default-gpu" }
}

resource "gpufleet_node_group" "burst" {
  name             = "burst"
  node_selector    = { "cloud.google.com/gke-nodepool" = "burst" }
  accelerator_type = "NVIDIA L4"
  autoscaled       = { max_nodes = 2, node = { gpu = 4, memory = "192Gi" } }
}

resource "gpufleet_quota" "research" {
  name  = "research"
  kind  = "parent"
  limit = { gpu = 16, memory = "4Ti" }
}

resource "gpufleet_quota" "volcano" {
  name       = "vision"
  parent     = gpufleet_quota.research.name
  project    = gpufleet_project.vision.name
  guaranteed = { gpu = 4 }
  limit      = { gpu = 8, memory = "2048Gi" }
}

resource "gpufleet_quota" "kai" {
  provider      = gpufleet.kai
  name          = "speech"
  project       = gpufleet_project.borrowed.name
  limit         = { gpu = 4 }
  cap_namespace = true
}

resource "gpufleet_quota" "kueue" {
  provider   = gpufleet.kueue
  name       = "batch"
  project    = gpufleet_project.borrowed.name
  node_group = gpufleet_node_group.a10.name
  limit      = { gpu = 1 }
}

resource "gpufleet_quota" "default" {
  provider   = gpufleet.kueue
  name       = "closed"
  project    = gpufleet_project.closed.name
  limit      = { gpu = 1 }
  default    = true
  preemption = "lower_priority"
}

resource "gpufleet_quota" "native" {
  provider = gpufleet.native
  name     = "gpus"
  project  = gpufleet_project.vision.name
  limit    = { gpu = 12 }
}

resource "gpufleet_function" "detect" {
  name          = "detect"
  project       = gpufleet_project.vision.name
  quota         = gpufleet_quota.volcano.name
  node_group    = gpufleet_node_group.h100.name
  image         = "example.com/detect:1.4"
  port          = 8501
  replicas      = 2
  min_available = 1

  resources = { cpu = 2, memory = "8192Mi" }
  gpu       = { count = 1, model = "NVIDIA H100 80GB HBM3" }
  health    = { path = "/ready", startup_timeout = "20m" }

  env           = { MODEL_NAME = "detect" }
  secret_env    = { HUB_TOKEN = { secret = "model-hub", key = "token" } }
  volumes       = { scratch = { mount_path = "/scratch", empty_dir_size = "1Gi" } }
  shared_memory = "1Gi"
}

resource "gpufleet_function" "large" {
  provider   = gpufleet.native
  name       = "large"
  project    = gpufleet_project.borrowed.name
  image      = "example.com/large:1"
  port       = 8000
  replicas   = 0
  gpu        = { count = 8 }
  multi_node = { nodes = 2, worker_args = ["--headless"], same = "topology.kubernetes.io/zone" }

  files     = { "/etc/large/config.yaml" = "layers: 126" }
  secrets   = { values = { HUB_TOKEN = "not-a-real-token" } }
  pod_patch = yamlencode({ spec = { shareProcessNamespace = true } })
}

resource "gpufleet_function" "transcribe" {
  provider    = gpufleet.kai
  name        = "transcribe"
  project     = gpufleet_project.borrowed.name
  quota       = gpufleet_quota.kai.name
  image       = "example.com/transcribe:2"
  autoscaling = { min = 1, max = 3, target_cpu_percent = 70 }
  resources   = { cpu = "500m" }
  gpu         = { fraction = 0.25 }
  wait        = false
}

resource "gpufleet_function" "idle" {
  name       = "idle"
  project    = gpufleet_project.vision.name
  node_group = gpufleet_node_group.burst.name
  image      = "example.com/idle:1"
  replicas   = 0
  gpu        = { model = "NVIDIA L4" }
}
