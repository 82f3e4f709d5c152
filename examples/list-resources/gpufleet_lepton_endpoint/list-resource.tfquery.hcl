list "gpufleet_lepton_endpoint" "all" {
  provider = gpufleet
}
