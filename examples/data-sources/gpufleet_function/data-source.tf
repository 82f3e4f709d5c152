data "gpufleet_function" "detect" {
  project = "vision"
  name    = "detect"

  lifecycle {
    postcondition {
      condition     = self.usage.ready_replicas > 0
      error_message = "No replica of detect is ready."
    }
  }
}
