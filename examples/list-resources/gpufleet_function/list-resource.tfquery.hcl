list "gpufleet_function" "all" {
  provider = gpufleet
  limit    = 1000
}
