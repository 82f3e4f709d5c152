terraform import gpufleet_cluster.main oke-prod
