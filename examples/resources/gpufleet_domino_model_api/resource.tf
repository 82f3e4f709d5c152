data "gpufleet_domino_environment" "standard" {
  name = "Domino Standard Environment"
}

resource "gpufleet_domino_model_api" "churn" {
  name           = "churn"
  project_id     = "65c000000000000000000001"
  environment_id = data.gpufleet_domino_environment.standard.id

  # Another commit publishes a new version, with no downtime.
  source    = { file = "model.py", function = "predict", exclude_files = ["data/"] }
  commit_id = "4f2a9c1"

  # Another tier or count takes effect only on a restart, which is downtime.
  hardware_tier_id = "model-small"
  replicas         = 2
  allow_restart    = true
}
