variable "node_groups" {
  description = "The GPU nodes, by the name of their group: their `shape`, a `pool` to narrow it to, how many must be there, and whether they have RDMA."
  default     = { h100 = { shape = "BM.GPU.H100.8" } }
  nullable    = false

  type = map(object({
    shape     = string
    pool      = optional(string)
    min_nodes = optional(number, 1)
    rdma      = optional(bool, true)

    # The GPUs and RDMA devices of one node, and the name that nvidia-smi prints, which is checked where it is given.
    # The table is a default because before Terraform 1.9 a validation sees no value but its own variable.
    known_shapes = optional(map(object({ gpus = number, rdma = number, card = optional(string) })), {
      "BM.GPU.A10.4"       = { gpus = 4, rdma = 0, card = "NVIDIA A10" }
      "BM.GPU.A100-v2.8"   = { gpus = 8, rdma = 16 }
      "BM.GPU.B200.8"      = { gpus = 8, rdma = 8 }
      "BM.GPU.B300.8"      = { gpus = 8, rdma = 16 }
      "BM.GPU.B4.8"        = { gpus = 8, rdma = 16 }
      "BM.GPU.GB200-v2.4"  = { gpus = 4, rdma = 4 }
      "BM.GPU.GB200-v3.4"  = { gpus = 4, rdma = 8 }
      "BM.GPU.GB200.4"     = { gpus = 4, rdma = 4 }
      "BM.GPU.GB300.4"     = { gpus = 4, rdma = 8 }
      "BM.GPU.H100.8"      = { gpus = 8, rdma = 16, card = "NVIDIA H100 80GB HBM3" }
      "BM.GPU.H200.8"      = { gpus = 8, rdma = 8 }
      "BM.GPU.L40S-NC.4"   = { gpus = 4, rdma = 0 }
      "BM.GPU.L40S.4"      = { gpus = 4, rdma = 0 }
      "BM.GPU.MI300X.8"    = { gpus = 8, rdma = 8 }
      "BM.GPU.MI355X-v1.8" = { gpus = 8, rdma = 8 }
      "BM.GPU.MI355X.8"    = { gpus = 8, rdma = 8 }
      "BM.GPU.RTXPRO.8"    = { gpus = 8, rdma = 8 }
      "BM.GPU4.8"          = { gpus = 8, rdma = 16 }
      "VM.GPU.A10.1"       = { gpus = 1, rdma = 0, card = "NVIDIA A10" }
      "VM.GPU.A10.2"       = { gpus = 2, rdma = 0, card = "NVIDIA A10" }
      "VM.GPU.A100.80G.1"  = { gpus = 1, rdma = 0 }
    })
  }))

  validation {
    condition = alltrue([for group in var.node_groups : can(group.known_shapes[group.shape])])
    error_message = join("\n", [
      for name, group in var.node_groups :
      "Node group \"${name}\" has the unknown shape ${jsonencode(group.shape)}. Choose from: ${join(", ", keys(group.known_shapes))}. Or describe it in known_shapes."
      if !can(group.known_shapes[group.shape])
    ])
  }

  validation {
    condition     = alltrue([for group in var.node_groups : group.min_nodes >= 0 && floor(group.min_nodes) == group.min_nodes])
    error_message = "Each min_nodes must be a whole number, or 0 for a pool that may be empty."
  }
}

locals {
  groups = { for name, group in var.node_groups : name => merge(group, { node = group.known_shapes[group.shape] }) }
  gpus   = sum(concat([0], [for group in local.groups : group.min_nodes * group.node.gpus]))

  gpus_of_each_card = {
    for group in local.groups : group.node.card => group.min_nodes * group.node.gpus... if group.node.card != null
  }
}
