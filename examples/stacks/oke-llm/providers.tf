terraform {
  required_version = ">= 1.5.7"

  required_providers {
    gpufleet = { source = "gpufleet/gpufleet" }
    helm     = { source = "hashicorp/helm", version = "~> 3.1" }
    oci      = { source = "oracle/oci", version = "~> 8.3" }
  }
}

provider "gpufleet" {
  kubernetes = module.oke.kubernetes

  # The plan that installs Run:ai cannot detect it, and must not fail for its absence.
  scheduler = var.runai ? "runai" : "native"
  checks    = var.runai ? "warn" : "error"

  # Not tied to `runai`, since the apply that turns it off must still reach Run:ai.
  runai = var.runai_url == "" ? null : { url = var.runai_url, client_id = var.runai_client_id, client_secret = var.runai_client_secret }
}

provider "helm" {
  kubernetes = module.oke.kubernetes
}
