list "gpufleet_nvcf_registry_credential" "all" {
  provider = gpufleet
}
