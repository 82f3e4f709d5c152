resource "gpufleet_cluster" "main" {
  name = "oke-prod"

  require = {
    gpus               = 16
    gpus_by_model      = { "NVIDIA H100 80GB HBM3" = 16 }
    gpu_operator       = true
    gpu_node_os        = "ubuntu"
    storage_drivers    = ["fss.csi.oraclecloud.com"]
    kubernetes_version = ">= 1.30"
  }

  timeouts = { create = "45m" }
}
