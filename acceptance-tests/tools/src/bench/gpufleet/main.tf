terraform {
  required_providers {
    gpufleet = { source = "gpufleet/gpufleet" }
  }
}

variable "name" {
  type = string
}

resource "gpufleet_project" "this" {
  name = var.name
}

resource "gpufleet_quota" "this" {
  name    = var.name
  project = gpufleet_project.this.name
  limit   = { gpu = 8, memory = "64Gi" }
}

resource "gpufleet_function" "this" {
  name      = "serve"
  project   = gpufleet_project.this.name
  quota     = gpufleet_quota.this.name
  image     = "example.com/serve:1"
  port      = 8501
  replicas  = 0
  resources = { cpu = 2, memory = "8Gi" }
  gpu       = { count = 1 }
}
