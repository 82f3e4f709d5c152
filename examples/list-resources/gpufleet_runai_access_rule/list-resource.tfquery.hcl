list "gpufleet_runai_access_rule" "all" {
  provider = gpufleet
}
