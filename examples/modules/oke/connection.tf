locals {
  # Each as HOST:PORT, or null. The stack puts a scheme first, and has three ways to say that there is none.
  endpoints = {
    for kind, spellings in {
      public  = [var.cluster.cluster_public_endpoint, var.cluster.cluster_endpoints.public_endpoint]
      private = [var.cluster.cluster_private_endpoint, var.cluster.cluster_endpoints.private_endpoint]
    } : kind => try(regex("^(?:https://)?([^/]+:[0-9]+)$", coalesce(spellings...))[0], null)
  }

  is_relayed = var.private_endpoint_via != null
  is_private = var.endpoint == "private" || (var.endpoint == "auto" && (local.is_relayed || local.endpoints.public == null))
  endpoint   = local.is_private ? local.endpoints.private : local.endpoints.public

  private_host = try(regex("^(.+):[0-9]+$", local.endpoints.private)[0], null)
  relay = try(
    regex("^.+:[0-9]+$", var.private_endpoint_via),
    "${var.private_endpoint_via}${regex(":[0-9]+$", local.endpoints.private)}",
    null,
  )

  token_arguments = concat(
    ["--region", var.region],
    var.oci_cli.profile == null ? [] : ["--profile", var.oci_cli.profile],
    var.oci_cli.auth == null ? [] : ["--auth", var.oci_cli.auth],
    ["ce", "cluster", "generate-token", "--cluster-id", var.cluster.cluster_id],
  )
}
