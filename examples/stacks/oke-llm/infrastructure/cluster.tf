resource "oci_containerengine_cluster" "this" {
  compartment_id     = var.compartment_id
  vcn_id             = oci_core_vcn.this.id
  name               = var.name
  kubernetes_version = var.kubernetes_version

  # Self-managed nodes join no other kind.
  type = "ENHANCED_CLUSTER"

  cluster_pod_network_options {
    cni_type = "OCI_VCN_IP_NATIVE"
  }

  endpoint_config {
    subnet_id            = oci_core_subnet.this["api"].id
    is_public_ip_enabled = var.public_endpoint
  }

  options {
    service_lb_subnet_ids = [oci_core_subnet.this["load_balancers"].id]
  }

  lifecycle {
    precondition {
      condition     = !var.public_endpoint || length(var.api_allowed_cidrs) > 0
      error_message = "Nothing could reach the public endpoint. Put the network of the machine that runs this in api_allowed_cidrs."
    }
  }
}

# The data sources take these from locals. One that named a resource would not be read while any change to that is
# pending, such as an upgrade, and the plan would then have no connection to the cluster.
locals {
  cluster_id          = oci_containerengine_cluster.this.id
  endpoints           = oci_containerengine_cluster.this.endpoints[0]
  private_ip          = split(":", local.endpoints.private_endpoint)[0]
  private_endpoint_id = one(oci_resourcemanager_private_endpoint.this[*].id)

  ca_base64 = yamldecode(data.oci_containerengine_cluster_kube_config.this.content).clusters[0].cluster["certificate-authority-data"]
}

data "oci_containerengine_cluster_kube_config" "this" {
  cluster_id = local.cluster_id
  endpoint   = "PRIVATE_ENDPOINT"
}

# Resource Manager's jobs run outside the VCN, and reach a private address in it only through this.
resource "oci_resourcemanager_private_endpoint" "this" {
  count = var.public_endpoint ? 0 : 1

  compartment_id = var.compartment_id
  vcn_id         = oci_core_vcn.this.id
  subnet_id      = oci_core_subnet.this["api"].id
  display_name   = var.name
}

data "oci_resourcemanager_private_endpoint_reachable_ip" "api" {
  count = var.public_endpoint ? 0 : 1

  private_endpoint_id = local.private_endpoint_id
  private_ip          = local.private_ip
}
