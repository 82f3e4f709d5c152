terraform import gpufleet_node_group.h100 h100
