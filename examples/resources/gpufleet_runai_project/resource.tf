resource "gpufleet_runai_project" "vision" {
  cluster_id    = gpufleet_runai_cluster.prod.id
  department_id = gpufleet_runai_department.research.id
  name          = "vision"

  quota = {
    (gpufleet_runai_node_pool.h100.name) = {
      deserved = { gpu = 4.5 }
      limit    = { gpu = 8 }
      rank     = "High"
    }
  }

  default_node_pools = [gpufleet_runai_node_pool.h100.name]
}
