list "gpufleet_nvcf_cluster" "all" {
  provider = gpufleet
}
