variable "name" {
  description = "The name of the function, and of its Service."
  type        = string
  default     = "llm"
  nullable    = false
}

variable "tenant" {
  description = "Whose it is: a tenant module, or one of a fleet's `tenants`."
  type        = object({ project = string, quota = optional(string) })
  nullable    = false
}

variable "node_group" {
  description = "The node group that it runs on."
  type        = string
  default     = null
}

variable "model" {
  description = "The model's id on Hugging Face."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^\\w[\\w.-]*/\\w[\\w.-]*$", var.model))
    error_message = "\"${var.model}\" is not the id of a model. Give it as OWNER/NAME, such as Qwen/Qwen3-32B."
  }
}

variable "hugging_face_token" {
  description = "A token, for a gated or private model."
  type        = string
  default     = ""
  nullable    = false
  sensitive   = true
}

variable "image" {
  description = "The vLLM image."
  type        = string
  default     = "vllm/vllm-openai:v0.11.0"
  nullable    = false
}

variable "extra_args" {
  description = "More arguments for `vllm serve`."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "gpus" {
  description = "The GPUs of each pod, over which the model is split."
  type        = number
  default     = 2
  nullable    = false

  validation {
    condition     = contains([1, 2, 4, 8], var.gpus)
    error_message = "A model is split evenly within one node, so not over ${var.gpus} GPUs. Choose from: 1, 2, 4, 8."
  }
}

variable "multi_node" {
  description = "Splits each replica over so many `nodes`, each with `gpus`. With `rdma`, its pods are privileged and get the node's RDMA devices."
  type        = object({ nodes = number, same = optional(string), rdma = optional(bool, false) })
  default     = null
}

variable "replicas" {
  description = "How many replicas run."
  type        = number
  default     = 1
  nullable    = false
}

variable "resources" {
  description = "The CPU and memory of each pod. Left out, it gets 8 CPUs and 64Gi for each GPU."
  type        = object({ cpu = string, memory = string })
  default     = null
}

variable "cache" {
  description = "The volume that keeps the model between restarts. All replicas share it, so its class must allow ReadWriteMany."
  type        = object({ storage_class = string, size = optional(string, "500Gi") })
  nullable    = false
}
