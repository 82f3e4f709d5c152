list "gpufleet_project" "all" {
  provider = gpufleet
  limit    = 1000
}
