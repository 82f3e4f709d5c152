variable "project_id" {
  description = "The Domino project that holds model.py."
  type        = string
}

variable "environment" {
  description = "The name of the compute environment to build on."
  type        = string
  default     = "Domino Standard Environment"
}

variable "node_selector" {
  description = "The nodes of the pool. They must not be in another of Domino's pools."
  type        = map(string)
  default     = { "node.kubernetes.io/instance-type" = "BM.GPU.H100.8" }
}

variable "replicas" {
  description = "Instances of the model, each with one GPU. A change restarts it."
  type        = number
  default     = 2
}
