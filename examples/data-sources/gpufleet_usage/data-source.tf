data "gpufleet_usage" "fleet" {
  lifecycle {
    postcondition {
      condition     = length(self.cannot_restart) == 0
      error_message = "These functions could not restart: ${join(", ", keys(self.cannot_restart))}."
    }
  }
}
