# By name or by id.
terraform import gpufleet_nvcf_telemetry.grafana grafana
