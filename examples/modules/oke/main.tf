resource "gpufleet_cluster" "this" {
  name = var.name

  require = {
    gpus          = local.gpus
    gpus_by_model = { for card, counts in local.gpus_of_each_card : card => sum(counts) }
    # Only a GPU node can meet this, so it would hold up a cluster whose pools may all be empty.
    gpu_node_os        = var.require.ubuntu && local.gpus > 0 ? "ubuntu" : null
    gpu_operator       = var.require.gpu_operator
    cni                = var.require.vcn_native_cni ? "oci-vcn-native" : null
    storage_drivers    = var.require.storage_drivers
    schedulers         = var.require.schedulers
    kubernetes_version = var.require.kubernetes_version
  }

  timeouts = { create = var.timeout, update = var.timeout }

  depends_on = [var.after]
}

check "gpu_node_os" {
  assert {
    condition     = !anytrue([for os in gpufleet_cluster.this.status.gpu_node_os : strcontains(lower(os), "oracle linux")])
    error_message = "Some GPU nodes of \"${var.name}\" run Oracle Linux, on which NVIDIA does not support its GPU operator. Move them to an Ubuntu image."
  }
}
