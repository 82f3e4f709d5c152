# By name or by id.
terraform import gpufleet_nvcf_registry_credential.docker_hub docker-hub
