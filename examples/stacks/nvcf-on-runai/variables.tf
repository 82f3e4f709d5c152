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
  description = "The name, cloud provider and region to register it under with NVCF."
  type        = object({ name = string, cloud_provider = string, region = string })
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
  description = "A copy of the chart nvca-operator to install in place of NGC's."
  type        = string
  default     = null
}
