variable "function_id" {
  type = string
}

data "gpufleet_nvcf_function" "detect" {
  id = var.function_id

  lifecycle {
    postcondition {
      condition     = self.status.ready
      error_message = "The function is ${self.status.phase}."
    }
  }
}
