list "gpufleet_runai_project" "all" {
  provider = gpufleet
}
