data "gpufleet_runai_cluster" "prod" {
  id               = gpufleet_runai_cluster.prod.id
  wait_until_ready = true

  lifecycle {
    postcondition {
      condition     = sum([for pool in self.node_pools : pool.gpus]) >= 16
      error_message = "Fewer than 16 GPUs are ready."
    }
  }
}
