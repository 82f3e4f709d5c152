data "gpufleet_project" "vision" {
  name = "vision"

  lifecycle {
    postcondition {
      condition     = self.usage.pending_pods == 0
      error_message = "${self.usage.pending_pods} pods are waiting."
    }
  }
}
