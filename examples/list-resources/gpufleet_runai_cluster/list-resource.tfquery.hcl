list "gpufleet_runai_cluster" "all" {
  provider = gpufleet
}
