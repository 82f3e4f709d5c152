data "gpufleet_nvcf_cluster" "ashburn" {
  name             = "oke-ashburn"
  wait_until_ready = true
}

output "instance_types" {
  value = data.gpufleet_nvcf_cluster.ashburn.instance_types
}
