# By name or by UUID.
terraform import gpufleet_runai_cluster.prod prod
