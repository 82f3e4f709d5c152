list "gpufleet_domino_model_api" "all" {
  provider = gpufleet
}
