import {
  to       = gpufleet_cluster.main
  identity = { name = "oke-prod" }
}
