list "gpufleet_lepton_secret" "all" {
  provider = gpufleet
}
