# As CLUSTER/NAME, or by its numeric id.
terraform import gpufleet_runai_node_pool.h100 prod/h100
