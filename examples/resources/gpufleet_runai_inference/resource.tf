resource "gpufleet_runai_inference" "detect" {
  project_id = gpufleet_runai_project.vision.id
  name       = "detect"
  image      = "example.com/detect:1.4"

  gpu       = { fraction = 0.25 }
  resources = { cpu = 2, memory = "8Gi" }

  serving_port = {
    container          = 8501
    authorization_type = "authenticatedUsers"
  }

  autoscaling = {
    min_replicas     = 2
    max_replicas     = 8
    metric           = "concurrency"
    metric_threshold = 16
  }

  secret_env = {
    HF_TOKEN = { secret = "hugging-face", key = "token" }
  }
}
