variable "kubeconfig" {
  description = "The path of a kubeconfig, such as a copy of a server's /etc/rancher/rke2/rke2.yaml."
  type        = string
}

variable "kube_context" {
  description = "The context in it. Without one, its current context."
  type        = string
  default     = null
}

variable "name" {
  description = "The name to enrol the cluster under."
  type        = string
  default     = "llm"
}

variable "gpu_nodes" {
  description = "How many nodes of eight H100s it has."
  type        = number
  default     = 2
}

variable "storage_class" {
  description = "A storage class that allows ReadWriteMany, for the model cache. RKE2 comes with none."
  type        = string
}

variable "editors" {
  description = "Who may run workloads in the project, each as user:NAME or group:NAME."
  type        = list(string)
  default     = []
}

variable "model" {
  description = "The model's id on Hugging Face."
  type        = string
  default     = "Qwen/Qwen3-32B"
}

variable "hugging_face_token" {
  description = "A token, for a gated or private model."
  type        = string
  default     = ""
  sensitive   = true
}

variable "model_gpus" {
  description = "The GPUs of each replica: 1, 2, 4 or 8."
  type        = number
  default     = 2
}

variable "model_replicas" {
  description = "How many replicas serve the model."
  type        = number
  default     = 2
}
