# Each release depends on the whole of the infrastructure, and the fleet on the releases. So destroy removes what is in
# the cluster while its nodes, routes, policies and private endpoint are still there.

locals {
  chart_servers = {
    ngc        = "https://helm.ngc.nvidia.com"
    prometheus = "https://prometheus-community.github.io"
    haproxy    = "https://haproxytech.github.io"
    kubernetes = "oci://registry.k8s.io"
  }
}

resource "helm_release" "storage" {
  name      = "gpufleet-storage"
  namespace = "kube-system"
  chart     = "${path.module}/charts/storage"

  values = [yamlencode({
    availabilityDomain = var.availability_domain
    mountTarget        = module.infrastructure.mount_target_id
    modelCache = merge(local.model_cache, {
      volumeHandle = module.infrastructure.model_cache_volume_handle
    })
  })]

  depends_on = [module.infrastructure]
}

resource "helm_release" "gpu_operator" {
  name             = "gpu-operator"
  namespace        = "gpu-operator"
  create_namespace = true
  repository       = "${local.chart_servers.ngc}/nvidia"
  chart            = "gpu-operator"
  version          = var.gpu_operator_version
  timeout          = local.helm_timeout_seconds

  # Oracle's GPU images come with the driver.
  values = [yamlencode({ driver = { enabled = false } })]

  depends_on = [module.infrastructure]
}
