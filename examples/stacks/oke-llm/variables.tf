# Resource Manager fills in the first three. schema.yaml makes a form of the rest.

variable "tenancy_ocid" {
  description = "The tenancy."
  type        = string
}

variable "compartment_ocid" {
  description = "The compartment for everything. Give the stack one of its own: its policies cover the whole compartment."
  type        = string
}

variable "region" {
  description = "The region, such as us-ashburn-1."
  type        = string
}

variable "name" {
  description = "The name of the cluster, and the start of the names of its parts."
  type        = string
  default     = "llm"

  validation {
    condition     = can(regex("^[a-z]([a-z0-9-]{0,28}[a-z0-9])?$", var.name))
    error_message = "The name takes up to 30 lower-case letters, digits and inner hyphens, and starts with a letter."
  }
}

variable "create_policies" {
  description = "Write the IAM policies that the nodes and the file storage driver need. That takes an administrator."
  type        = bool
  default     = true
}

variable "kubernetes_version" {
  description = "A version that OKE offers, and for which Oracle has Ubuntu node packages."
  type        = string
  default     = "v1.34.2"

  validation {
    condition     = can(regex("^v1\\.[0-9]+\\.[0-9]+$", var.kubernetes_version))
    error_message = "Give the version of Kubernetes whole, such as v1.34.2."
  }
}

variable "public_endpoint" {
  description = "Give the API server a public address, to run this outside Resource Manager. Changing it replaces the cluster."
  type        = bool
  default     = false
}

variable "api_allowed_cidrs" {
  description = "The networks besides the VCN that may reach the API server. A public endpoint needs that of the machine that runs this."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for cidr in var.api_allowed_cidrs : can(cidrnetmask(cidr))])
    error_message = "Give each network in IPv4 CIDR notation, such as 203.0.113.7/32."
  }
}

variable "availability_domain" {
  description = "Where the nodes and the file storage go: one in which you have H100 capacity."
  type        = string
}

variable "image_id" {
  description = "An Ubuntu 22.04 or 24.04 image with the NVIDIA driver, for all nodes."
  type        = string
}

variable "ssh_public_key" {
  description = "A key for the nodes' user ubuntu."
  type        = string
  default     = ""
}

variable "node_package_mirror" {
  description = "A repository of OKE's Ubuntu packages to try before Oracle's public one: its address up to, but without, /ubuntu-CODENAME."
  type        = string
  default     = ""

  validation {
    condition     = can(regex("^(https://[\\w.~:%/-]*[\\w-])?$", var.node_package_mirror))
    error_message = "Give an https address with no query, and no slash at its end."
  }
}

variable "worker_mode" {
  description = "How the H100 nodes are made: self-managed, in a compute cluster with RDMA; or managed, as a node pool without it."
  type        = string
  default     = "self-managed"

  validation {
    condition     = contains(["self-managed", "managed"], var.worker_mode)
    error_message = "There is no worker_mode \"${var.worker_mode}\". Choose from: self-managed, managed."
  }
}

variable "gpu_nodes" {
  description = "How many nodes of eight H100s."
  type        = number
  default     = 2

  validation {
    condition     = var.gpu_nodes >= 1 && floor(var.gpu_nodes) == var.gpu_nodes
    error_message = "The number of GPU nodes is a whole number, and at least 1."
  }
}

variable "gpu_operator_version" {
  description = "The version of NVIDIA's GPU operator."
  type        = string
  default     = "v25.10.1"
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
  description = "The GPUs of each pod: 1, 2, 4 or 8."
  type        = number
  default     = 2
}

variable "model_nodes" {
  description = "The nodes of each replica. Above 1, the model is split over them by RDMA, and the stack installs LeaderWorkerSet."
  type        = number
  default     = 1

  validation {
    condition     = var.model_nodes >= 1 && floor(var.model_nodes) == var.model_nodes
    error_message = "The number of nodes of a replica is a whole number, and at least 1."
  }
}

variable "model_replicas" {
  description = "How many replicas serve the model."
  type        = number
  default     = 2
}

variable "runai" {
  description = "Connect the cluster to Run:ai, which then schedules the model and keeps its quota. It needs all of runai_* but the NGC key and the repository."
  type        = bool
  default     = false
}

variable "runai_url" {
  description = "The address of the Run:ai UI, such as https://acme.run.ai."
  type        = string
  default     = ""
}

variable "runai_client_id" {
  description = "The client id of a Run:ai service account that may register clusters."
  type        = string
  default     = ""
}

variable "runai_client_secret" {
  description = "Its client secret."
  type        = string
  default     = ""
  sensitive   = true
}

variable "runai_version" {
  description = "The version of Run:ai's cluster chart, from 2.24 on."
  type        = string
  default     = ""

  validation {
    condition     = can(regex("^([0-9]+\\.[0-9]+\\.[0-9]+)?$", var.runai_version))
    error_message = "Give the version of Run:ai's chart whole, as MAJOR.MINOR.PATCH."
  }
}

variable "runai_ngc_api_key" {
  description = "An NGC personal key that is entitled to Run:ai, for its supported release. Without one, the open-source release is installed."
  type        = string
  default     = ""
  sensitive   = true
}

variable "runai_repository" {
  description = "The Helm repository of Run:ai's chart, if it is not one of NGC's two."
  type        = string
  default     = ""
}

variable "runai_domain" {
  description = "The name by which users reach the cluster. Point it at the ingress's private load balancer afterwards."
  type        = string
  default     = ""
}

variable "runai_tls_certificate_base64" {
  description = "The certificate chain of that name, in PEM and then base64."
  type        = string
  default     = ""
}

variable "runai_tls_key_base64" {
  description = "Its private key, in PEM and then base64."
  type        = string
  default     = ""
  sensitive   = true
}
