data "gpufleet_quota" "vision" {
  name = "vision"

  lifecycle {
    postcondition {
      condition     = self.usage.gpus < tonumber(self.limit.gpu)
      error_message = "All ${self.usage.gpus} GPUs of the quota are in use."
    }
  }
}
