list "gpufleet_nvcf_telemetry" "all" {
  provider = gpufleet
}
