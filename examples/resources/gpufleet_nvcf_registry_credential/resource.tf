variable "docker_hub_token" {
  type      = string
  sensitive = true
  ephemeral = true
}

resource "gpufleet_nvcf_registry_credential" "docker_hub" {
  name           = "docker-hub"
  hostname       = "docker.io"
  artifact_types = ["CONTAINER", "HELM"]
  username       = "acme"

  # Before Terraform 1.11 and OpenTofu 1.11, use `password`.
  password_wo         = var.docker_hub_token
  password_wo_version = 1
}
