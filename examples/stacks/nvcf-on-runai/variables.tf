variable "kubeconfig" {
  description = "The path of a kubeconfig for the cluster."
  type        = string
}

variable "kube_context" {
  description = "The context in it. Without one, its current context."
  type        = string
  default     = null
}

variable "runai_cluster" {
  description = "The cluster's name in Run:ai, to which it is already connected."
  type        = string
}

variable "nvcf_cluster" {
  description = "The name under which it is registered with NVCF."
  type        = object({ name = string })
}

variable "cluster_key" {
  description = "The key that its registration gave: the output of ./register, or what NGC's console showed. If this state has gpufleet_nvcf_cluster.this, first move that as the changelog says."
  type        = string
  sensitive   = true

  validation {
    condition     = can(regex("^[\\w-]+$", trimspace(var.cluster_key)))
    error_message = "Give the cluster's key alone, with no quotes. It starts with nvapi-."
  }
}

variable "deserved_gpus" {
  description = "The GPUs that Run:ai guarantees to all functions together."
  type        = number
}

variable "node_pool" {
  description = "The Run:ai node pool that they run on."
  type        = string
  default     = "default"
}

variable "functions" {
  description = "The container functions to deploy, by name. NVCF needs a registry credential for each image."
  type = map(object({
    image         = string
    port          = optional(number, 8000)
    path          = optional(string, "/v1/infer")
    health_path   = optional(string, "/v2/health/ready")
    gpu           = string
    instance_type = string
    min_instances = optional(number, 1)
    max_instances = optional(number, 1)
  }))
}

variable "agent_chart" {
  description = "The chart nvca-operator to install, in place of the one that NGC names for the agent's version."
  type        = string
  default     = null
}

variable "ngc_chart_server" {
  description = "NGC's server of Helm charts, or your proxy of it. It is sent the cluster's key."
  type        = string
  default     = "https://helm.ngc.nvidia.com"

  validation {
    condition     = can(regex("^https?://.*[^/]$", var.ngc_chart_server))
    error_message = "Give an address such as https://helm.ngc.nvidia.com, with no slash at its end."
  }
}
