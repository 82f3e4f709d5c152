data "gpufleet_runai_workloads" "pending" {
  project_id = gpufleet_runai_project.vision.id
  phase      = "Pending"

  lifecycle {
    postcondition {
      condition     = length(self.workloads) == 0
      error_message = "Pending: ${join(", ", self.workloads[*].name)}."
    }
  }
}
