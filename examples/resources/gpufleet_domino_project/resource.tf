resource "gpufleet_domino_project" "fraud" {
  name        = "fraud-detection"
  description = "Models that score card payments"
  visibility  = "Searchable"

  default_hardware_tier_id = "small-k8s"

  collaborators = {
    "65a000000000000000000002" = "contributor"
  }
}
