resource "gpufleet_runai_node_pool" "h100" {
  cluster_id  = gpufleet_runai_cluster.prod.id
  name        = "h100"
  label_key   = "node.kubernetes.io/instance-type"
  label_value = "BM.GPU.H100.8"

  min_guaranteed_runtime = "30m"
}
