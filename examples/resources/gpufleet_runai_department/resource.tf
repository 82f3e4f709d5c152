resource "gpufleet_runai_department" "research" {
  cluster_id = gpufleet_runai_cluster.prod.id
  name       = "research"

  quota = {
    (gpufleet_runai_node_pool.h100.name) = {
      deserved = { gpu = 16 }
    }
  }

  scheduling_rules = { workspace_time_limit = "12h" }
}
