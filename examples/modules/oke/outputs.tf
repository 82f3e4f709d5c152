output "kubernetes" {
  description = "The value for `kubernetes` in the gpufleet and helm provider blocks."

  value = {
    host = try("https://${local.is_relayed ? local.relay : local.endpoint}", null)
    # The certificate names the private address, and not the one that leads there.
    tls_server_name = local.is_relayed ? local.private_host : null
    # The stack gives PEM, and the module base64.
    cluster_ca_certificate = try(base64decode(var.cluster.cluster_ca_cert), var.cluster.cluster_ca_cert)

    # A token lasts four minutes, so the providers must be able to ask for another.
    exec = {
      api_version = "client.authentication.k8s.io/v1beta1"
      command     = var.oci_cli.command
      args        = local.token_arguments
    }
  }

  precondition {
    condition = local.endpoint != null
    error_message = format(
      "The cluster has no %s endpoint. Choose from: %s.",
      local.is_private ? "private" : "public",
      coalesce(join(", ", [for kind, address in local.endpoints : kind if address != null]), "none, so pass all the outputs as `cluster`"),
    )
  }

  precondition {
    condition     = !(local.is_relayed && var.endpoint == "public")
    error_message = "private_endpoint_via leads to the private endpoint. Remove it, or endpoint = \"public\"."
  }
}

output "name" {
  description = "The enrolled name, for `cluster`. What uses it waits until the cluster has all that is required."
  value       = gpufleet_cluster.this.name
}

output "node_groups" {
  description = "The node groups, as the fleet module takes them."

  value = {
    for name, group in local.groups : name => {
      node_selector = merge(
        { "node.kubernetes.io/instance-type" = group.shape },
        group.pool == null ? {} : { "oke.oraclecloud.com/pool.name" = group.pool },
      )
      accelerator_type = group.node.card
      infiniband       = group.rdma && group.node.rdma > 0
      expect = {
        gpu_count        = group.node.gpus
        infiniband_count = group.rdma && group.node.rdma > 0 ? group.node.rdma : null
      }
    }
  }
}

output "gpus" {
  description = "The GPUs that the cluster must have: those of each group's `min_nodes`."
  value       = local.gpus
}

output "status" {
  description = "The `status` of the gpufleet_cluster."
  value       = gpufleet_cluster.this.status
}
