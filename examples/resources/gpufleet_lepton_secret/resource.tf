variable "hf_token" {
  type      = string
  sensitive = true
}

# With Terraform or OpenTofu 1.11, `value_wo` and `value_wo_version` keep the value out of state.
resource "gpufleet_lepton_secret" "hf_token" {
  name  = "HF_TOKEN"
  value = var.hf_token
}
