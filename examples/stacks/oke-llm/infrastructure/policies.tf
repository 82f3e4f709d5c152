locals {
  in_compartment = "in compartment id ${var.compartment_id}"

  # A dynamic group's name must be unique in the tenancy.
  iam_name = "${var.name}-${substr(sha256("${var.compartment_id} ${local.cluster_id}"), 0, 8)}"
}

resource "oci_identity_dynamic_group" "nodes" {
  provider = oci.home
  count    = var.create_policies && var.self_managed ? 1 : 0

  compartment_id = var.tenancy_id
  name           = local.iam_name
  description    = "The instances that may join the OKE cluster ${var.name}"
  matching_rule  = "ALL {instance.compartment.id = '${var.compartment_id}'}"
}

resource "oci_identity_policy" "this" {
  provider = oci.home
  count    = var.create_policies ? 1 : 0

  compartment_id = var.compartment_id
  name           = local.iam_name
  description    = "File storage and self-managed nodes for the OKE cluster ${var.name}"

  statements = concat(
    [
      for access in ["manage file-family", "use virtual-network-family"] :
      "Allow any-user to ${access} ${local.in_compartment} where ALL {request.principal.type = 'cluster', request.principal.id = '${local.cluster_id}'}"
    ],
    [
      for group in oci_identity_dynamic_group.nodes :
      "Allow dynamic-group id ${group.id} to {CLUSTER_JOIN} ${local.in_compartment} where target.cluster.id = '${local.cluster_id}'"
    ],
  )
}
