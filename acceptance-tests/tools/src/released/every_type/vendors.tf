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
