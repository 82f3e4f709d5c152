data "gpufleet_domino_environment" "pytorch" {
  name = "PyTorch on CUDA"

  lifecycle {
    postcondition {
      condition     = self.revision.status == "succeeded"
      error_message = "The environment has not been built."
    }
  }
}
