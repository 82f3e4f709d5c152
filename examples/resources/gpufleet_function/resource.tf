resource "gpufleet_function" "detect" {
  name     = "detect"
  project  = "vision"
  image    = "example.com/detect:1.4"
  port     = 8501
  replicas = 2

  resources = { cpu = 2, memory = "8Gi" }
  gpu       = { count = 1, model = "NVIDIA H100 80GB HBM3" }
  health    = { path = "/ready", startup_timeout = "20m" }

  env           = { MODEL_NAME = "detect" }
  secret_env    = { HUB_TOKEN = { secret = "model-hub", key = "token" } }
  shared_memory = "1Gi"
}
