resource "oci_file_storage_mount_target" "this" {
  compartment_id      = var.compartment_id
  availability_domain = var.availability_domain
  subnet_id           = oci_core_subnet.this["storage"].id
  ip_address          = cidrhost(local.cidrs.storage, 10)
  display_name        = var.name
}

resource "oci_file_storage_file_system" "model_cache" {
  compartment_id      = var.compartment_id
  availability_domain = var.availability_domain
  display_name        = "${var.name}-model-cache"
}

resource "oci_file_storage_export" "model_cache" {
  export_set_id  = oci_file_storage_mount_target.this.export_set_id
  file_system_id = oci_file_storage_file_system.model_cache.id
  path           = "/model-cache"
}
