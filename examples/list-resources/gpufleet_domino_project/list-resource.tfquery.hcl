list "gpufleet_domino_project" "all" {
  provider = gpufleet
}
