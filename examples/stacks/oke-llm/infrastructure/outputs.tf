output "cluster" {
  description = "The cluster, in the words of terraform-oci-oke's outputs."
  value       = { cluster_id = local.cluster_id, cluster_endpoints = local.endpoints, cluster_ca_cert = local.ca_base64 }
}

output "reachable_ip" {
  description = "The address at which Resource Manager reaches the private endpoint. Null with a public one."
  value       = one(data.oci_resourcemanager_private_endpoint_reachable_ip.api[*].ip_address)
}

output "mount_target_id" {
  description = "The mount target for the cluster's file systems."
  value       = oci_file_storage_mount_target.this.id
}

output "model_cache_volume_handle" {
  description = "The model cache's file system, as the CSI driver names it."

  value = join(":", [
    oci_file_storage_file_system.model_cache.id,
    oci_file_storage_mount_target.this.ip_address,
    oci_file_storage_export.model_cache.path,
  ])
}
