import {
  to       = gpufleet_node_group.h100
  identity = { name = "h100" }
}
