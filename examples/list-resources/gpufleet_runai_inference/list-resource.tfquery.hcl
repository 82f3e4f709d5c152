list "gpufleet_runai_inference" "all" {
  provider = gpufleet
}
