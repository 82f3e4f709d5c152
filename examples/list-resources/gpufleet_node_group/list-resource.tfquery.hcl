list "gpufleet_node_group" "all" {
  provider = gpufleet
}
