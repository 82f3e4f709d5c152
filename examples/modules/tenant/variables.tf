variable "cluster" {
  description = "The name of a gpufleet_cluster, whose gate the tenant then waits for."
  type        = string
  default     = null
}

variable "tenant" {
  description = "The team: its name, its members, and how much it may use."
  nullable    = false

  type = object({
    name = string

    # Required, since Terraform drops a misspelt optional attribute without a word. Null makes no quota.
    limit         = map(string)
    guaranteed    = optional(map(string))
    parent        = optional(string)
    cap_namespace = optional(bool)

    admins  = optional(set(string))
    editors = optional(set(string))
    viewers = optional(set(string))

    pod_security = optional(string, "baseline")
    labels       = optional(map(string))
  })

  validation {
    condition     = contains(["privileged", "baseline", "restricted"], var.tenant.pod_security)
    error_message = "Tenant \"${var.tenant.name}\" has the pod_security \"${var.tenant.pod_security}\". Choose from: privileged, baseline, restricted."
  }

  validation {
    condition = alltrue(flatten([
      for members in [var.tenant.admins, var.tenant.editors, var.tenant.viewers] :
      [for member in members : can(regex("^(user|group|serviceaccount):", member))] if members != null
    ]))
    error_message = "A member of tenant \"${var.tenant.name}\" does not say what it is. Choose from: user:NAME, group:NAME, serviceaccount:NAMESPACE/NAME."
  }

  validation {
    condition     = var.tenant.limit != null || (var.tenant.guaranteed == null && var.tenant.parent == null && var.tenant.cap_namespace != true)
    error_message = "Tenant \"${var.tenant.name}\" has no quota, since its limit is null. Give it a limit ({} for no ceiling), or remove guaranteed, parent and cap_namespace."
  }
}
