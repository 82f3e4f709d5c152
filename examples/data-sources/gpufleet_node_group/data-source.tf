data "gpufleet_node_group" "h100" {
  name = "h100"

  lifecycle {
    postcondition {
      condition     = self.status.ready
      error_message = coalesce(self.status.reason, "The node group is not ready.")
    }
  }
}
