resource "gpufleet_nvcf_function" "detect" {
  name            = "detect"
  container_image = "nvcr.io/acme/detect:1.4"
  inference_url   = "/v1/detect"
  inference_port  = 8000
  health          = { uri = "/health" }
  rate_limit      = { rate = "100-S" }
  tags            = ["team:vision"]

  deployment = {
    specifications = [{
      gpu           = "H100"
      instance_type = "OCI.GPU.H100_1x"
      min_instances = 1
      max_instances = 4
    }]
  }
}

output "invocation_url" {
  value = gpufleet_nvcf_function.detect.invocation_url
}
