data "gpufleet_domino_hardware_tiers" "serving" {
  for_model_apis = true
}

output "default_model_api_tiers" {
  value = [for id, tier in data.gpufleet_domino_hardware_tiers.serving.tiers : id if tier.default_for_model_apis]
}
