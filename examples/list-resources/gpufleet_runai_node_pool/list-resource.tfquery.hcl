list "gpufleet_runai_node_pool" "all" {
  provider = gpufleet
}
