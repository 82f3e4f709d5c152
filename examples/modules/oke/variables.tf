variable "name" {
  description = "The name to enrol the cluster under."
  type        = string
  nullable    = false
}

variable "cluster" {
  description = "All the outputs of Oracle's oci-hpc-oke stack, or of its terraform-oci-oke module, as they come."
  nullable    = false

  type = object({
    cluster_id      = string
    cluster_ca_cert = optional(string)

    # From the stack.
    cluster_public_endpoint  = optional(string)
    cluster_private_endpoint = optional(string)

    # From the module.
    cluster_endpoints = optional(object({
      public_endpoint  = optional(string)
      private_endpoint = optional(string)
    }), {})
  })

  validation {
    condition     = var.cluster.cluster_ca_cert != null && var.cluster.cluster_ca_cert != ""
    error_message = "The outputs have no cluster_ca_cert. Set output_detail = true on the terraform-oci-oke module, which otherwise leaves it null."
  }
}

variable "region" {
  description = "The cluster's region, such as us-ashburn-1."
  type        = string
  nullable    = false
}

variable "oci_cli" {
  description = "How to run the OCI CLI, which issues the tokens: its `command`, a `profile`, and an `auth` such as instance_principal."
  default     = {}
  nullable    = false

  type = object({
    command = optional(string, "oci")
    profile = optional(string)
    auth    = optional(string)
  })
}

variable "endpoint" {
  description = "Which endpoint to connect to: public, private, or auto for the public one if there is one."
  type        = string
  default     = "auto"
  nullable    = false

  validation {
    condition     = contains(["auto", "public", "private"], var.endpoint)
    error_message = "There is no endpoint \"${var.endpoint}\". Choose from: auto, public, private."
  }
}

variable "private_endpoint_via" {
  description = "The HOST or HOST:PORT that leads to the private endpoint, such as Resource Manager's reachable IP or a bastion's tunnel."
  type        = string
  default     = null
}

variable "require" {
  description = "What the cluster must have besides the nodes, where that differs from what an LLM cluster needs."
  default     = {}
  nullable    = false

  type = object({
    ubuntu             = optional(bool, true)
    gpu_operator       = optional(bool, true)
    vcn_native_cni     = optional(bool, true)
    storage_drivers    = optional(set(string), ["blockvolume.csi.oraclecloud.com", "fss.csi.oraclecloud.com"])
    schedulers         = optional(set(string))
    kubernetes_version = optional(string)
  })
}

variable "timeout" {
  description = "How long to wait for all that. Bare-metal nodes are slow to boot."
  type        = string
  default     = "45m"
  nullable    = false
}

variable "after" {
  description = "Attributes of whatever must be made before the fleet and destroyed after it. It stands for depends_on, which on this module would make a cycle with the providers."
  type        = any
  default     = null
}
