resource "gpufleet_runai_cluster" "prod" {
  name    = "prod"
  version = "2.24"
  domain  = "gpu.example.com"
}
