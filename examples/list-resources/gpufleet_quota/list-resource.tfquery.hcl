list "gpufleet_quota" "all" {
  provider = gpufleet
  limit    = 1000
}
