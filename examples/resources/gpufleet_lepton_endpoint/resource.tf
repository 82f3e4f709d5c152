variable "endpoint_token" {
  type      = string
  sensitive = true
}

resource "gpufleet_lepton_endpoint" "chat" {
  name    = "chat"
  image   = "vllm/vllm-openai:v0.11.0"
  command = ["vllm", "serve", "Qwen/Qwen3-8B", "--port", "8000"]
  port    = 8000

  node_groups    = ["h100"]
  resource_shape = "gpu.h100-sxm"
  autoscaling    = { min = 1, max = 4, gpu_utilization_percent = 70 }

  secret_env = { HF_TOKEN = "HF_TOKEN" }
  mounts = [
    { from = "node-nfs:models", path = "/huggingface", mount_path = "/root/.cache/huggingface" },
  ]

  api_tokens   = [var.endpoint_token]
  ip_allowlist = ["203.0.113.0/24"]
}
