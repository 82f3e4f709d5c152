data "gpufleet_nvcf_gpus" "h100" {
  gpu = "H100"
}

output "single_gpu_types" {
  value = [for name, type in data.gpufleet_nvcf_gpus.h100.instance_types : name if type.gpu_count == 1]
}
