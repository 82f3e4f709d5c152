list "gpufleet_cluster" "all" {
  provider = gpufleet
}
