list "gpufleet_domino_hardware_tier" "all" {
  provider = gpufleet
}
