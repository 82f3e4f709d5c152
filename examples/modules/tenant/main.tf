resource "gpufleet_project" "this" {
  cluster      = var.cluster
  name         = var.tenant.name
  admins       = var.tenant.admins
  editors      = var.tenant.editors
  viewers      = var.tenant.viewers
  pod_security = var.tenant.pod_security
  labels       = var.tenant.labels
}

resource "gpufleet_quota" "this" {
  count = var.tenant.limit == null ? 0 : 1

  cluster       = var.cluster
  name          = var.tenant.name
  project       = gpufleet_project.this.name
  limit         = var.tenant.limit
  guaranteed    = var.tenant.guaranteed
  parent        = var.tenant.parent
  cap_namespace = var.tenant.cap_namespace
  labels        = var.tenant.labels
}
