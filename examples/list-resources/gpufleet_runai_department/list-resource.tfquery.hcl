list "gpufleet_runai_department" "all" {
  provider = gpufleet
}
