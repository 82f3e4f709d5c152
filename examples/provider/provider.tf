terraform {
  required_providers {
    gpufleet = { source = "gpufleet/gpufleet" }
  }
}

provider "gpufleet" {
  kubernetes = {
    config_path    = "~/.kube/config"
    config_context = "oke"
  }
  checks = "error"
}
