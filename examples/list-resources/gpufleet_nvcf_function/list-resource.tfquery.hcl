list "gpufleet_nvcf_function" "all" {
  provider = gpufleet
}
