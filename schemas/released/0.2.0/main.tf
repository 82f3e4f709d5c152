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

# NVIDIA Cloud Functions

resource "gpufleet_nvcf_cluster" "lab" {
  name           = "lab"
  cloud_provider = "ON-PREM"
  region         = "us-west-1"
}

resource "gpufleet_nvcf_registry_credential" "docker_hub" {
  name                = "docker-hub"
  hostname            = "docker.io"
  artifact_types      = ["CONTAINER"]
  username            = "acme"
  password_wo         = "not-a-real-password"
  password_wo_version = 1
}

resource "gpufleet_nvcf_telemetry" "datadog" {
  name               = "datadog"
  endpoint           = "datadoghq.example.com"
  protocol           = "HTTP"
  telemetry_provider = "DATADOG"
  types              = ["METRICS"]
  secret             = "not-a-real-key"
}

resource "gpufleet_nvcf_function" "detect" {
  name            = "detect"
  container_image = "docker.io/acme/detect:1.4"
  inference_url   = "/v1/detect"
  inference_port  = 8000
  health          = { uri = "/health" }
  rate_limit      = { rate = "100-S" }
  tags            = ["team:vision"]
  telemetries     = { metrics = gpufleet_nvcf_telemetry.datadog.id }
  secrets         = { token = { value = "not-a-real-token" } }

  deployment = {
    specifications = [{ gpu = "H100", instance_type = "OCI.GPU.H100_1x", min_instances = 1, max_instances = 4 }]
  }

  depends_on = [gpufleet_nvcf_registry_credential.docker_hub]
}

# Run:ai

resource "gpufleet_runai_cluster" "prod" {
  name    = "prod"
  version = "2.24"
  domain  = "gpu.example.com"
}

resource "gpufleet_runai_node_pool" "h100" {
  cluster_id  = gpufleet_runai_cluster.prod.id
  name        = "h100"
  label_key   = "node.kubernetes.io/instance-type"
  label_value = "BM.GPU.H100.8"
}

resource "gpufleet_runai_department" "research" {
  cluster_id       = gpufleet_runai_cluster.prod.id
  name             = "research"
  quota            = { (gpufleet_runai_node_pool.h100.name) = { deserved = { gpu = 16 } } }
  scheduling_rules = { workspace_time_limit = "12h" }
}

resource "gpufleet_runai_project" "vision" {
  cluster_id         = gpufleet_runai_cluster.prod.id
  department_id      = gpufleet_runai_department.research.id
  name               = "vision"
  quota              = { (gpufleet_runai_node_pool.h100.name) = { deserved = { gpu = 4.5 }, limit = { gpu = 8 } } }
  default_node_pools = [gpufleet_runai_node_pool.h100.name]
}

resource "gpufleet_runai_access_rule" "vision_team" {
  subject_type = "group"
  subject_id   = "vision-team"
  role         = "L1 researcher"
  scope_type   = "project"
  scope_id     = gpufleet_runai_project.vision.id
}

resource "gpufleet_runai_inference" "detect" {
  project_id   = gpufleet_runai_project.vision.id
  name         = "detect"
  image        = "example.com/detect:1.4"
  gpu          = { fraction = 0.25 }
  resources    = { cpu = 2, memory = "8Gi" }
  serving_port = { container = 8501, authorization_type = "authenticatedUsers" }
  autoscaling  = { min_replicas = 2, max_replicas = 8, metric = "concurrency", metric_threshold = 16 }
}

# DGX Cloud Lepton

resource "gpufleet_lepton_secret" "hf_token" {
  name  = "HF_TOKEN"
  value = "not-a-real-token"
}

resource "gpufleet_lepton_endpoint" "chat" {
  name           = "chat"
  image          = "example.com/chat:3"
  port           = 8000
  node_groups    = ["h100"]
  resource_shape = "gpu.h100-sxm"
  autoscaling    = { min = 1, max = 4, gpu_utilization_percent = 70 }
  secret_env     = { HF_TOKEN = gpufleet_lepton_secret.hf_token.name }
  api_tokens     = ["not-a-real-token"]
  ip_allowlist   = ["203.0.113.0/24"]
}

# Domino

resource "gpufleet_domino_hardware_tier" "inference" {
  id             = "inference-1-gpu"
  name           = "Inference: 1 GPU"
  node_pool      = "default-gpu"
  cores          = 4
  memory         = "32Gi"
  gpu_count      = 1
  gpu_resource   = "nvidia.com/gpu"
  for_model_apis = true
}

resource "gpufleet_domino_project" "fraud" {
  name          = "fraud-detection"
  visibility    = "Searchable"
  collaborators = { "65a000000000000000000002" = "contributor" }
}

resource "gpufleet_domino_model_api" "churn" {
  name             = "churn"
  project_id       = gpufleet_domino_project.fraud.id
  environment_id   = "65e000000000000000000001"
  source           = { file = "model.py", function = "predict" }
  hardware_tier_id = gpufleet_domino_hardware_tier.inference.id
  replicas         = 2
}

resource "gpufleet_domino_setting" "workers" {
  key   = "com.cerebro.domino.modelmanager.uWsgi.workerCount"
  value = 4
}
