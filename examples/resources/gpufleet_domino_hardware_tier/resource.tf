resource "gpufleet_domino_hardware_tier" "inference" {
  id        = "inference-1-gpu"
  name      = "Inference: 1 GPU"
  node_pool = "default-gpu"

  # The limits equal these requests unless cores_limit or memory_limit is set.
  cores  = 4
  memory = "32Gi"

  gpu_count    = 1
  gpu_resource = "nvidia.com/gpu"

  for_model_apis = true
}
