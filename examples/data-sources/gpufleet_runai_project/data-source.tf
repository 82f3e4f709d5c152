data "gpufleet_runai_project" "vision" {
  id = gpufleet_runai_project.vision.id

  lifecycle {
    postcondition {
      condition     = self.usage.requested.gpu <= self.usage.allocated.gpu
      error_message = "Workloads of the project are waiting for GPUs."
    }
  }
}
