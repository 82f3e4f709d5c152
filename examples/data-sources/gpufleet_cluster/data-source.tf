data "gpufleet_cluster" "main" {
  name = "oke-prod"

  lifecycle {
    postcondition {
      condition     = self.usage.free_gpus >= 8
      error_message = "Only ${self.usage.free_gpus} GPUs are free."
    }
  }
}
