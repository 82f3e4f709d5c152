# By name or by id.
terraform import gpufleet_nvcf_cluster.ashburn oke-ashburn
