locals {
  anywhere = "0.0.0.0/0"
  vcn_cidr = "10.0.0.0/16"

  cidrs = {
    api            = "10.0.0.0/28"
    storage        = "10.0.0.32/27"
    load_balancers = "10.0.1.0/24"
    nodes          = "10.0.16.0/20"
    pods           = "10.0.128.0/17"
  }

  # Who may reach each subnet, on any port. NFS trusts its clients, so pods get to it only through a volume.
  open_to = merge({ for subnet in keys(local.cidrs) : subnet => local.vcn_cidr }, { storage = local.cidrs.nodes })

  oracle_services = one([for service in data.oci_core_services.all.services : service if startswith(service.cidr_block, "all-")])
}

data "oci_core_services" "all" {}

resource "oci_core_vcn" "this" {
  compartment_id = var.compartment_id
  display_name   = var.name
  cidr_blocks    = [local.vcn_cidr]
  dns_label      = "oke"
}

resource "oci_core_nat_gateway" "this" {
  compartment_id = var.compartment_id
  vcn_id         = oci_core_vcn.this.id
  display_name   = var.name
}

resource "oci_core_service_gateway" "this" {
  compartment_id = var.compartment_id
  vcn_id         = oci_core_vcn.this.id
  display_name   = var.name

  services {
    service_id = local.oracle_services.id
  }
}

resource "oci_core_route_table" "private" {
  compartment_id = var.compartment_id
  vcn_id         = oci_core_vcn.this.id
  display_name   = "${var.name}-private"

  route_rules {
    destination       = local.anywhere
    destination_type  = "CIDR_BLOCK"
    network_entity_id = oci_core_nat_gateway.this.id
  }

  route_rules {
    destination       = local.oracle_services.cidr_block
    destination_type  = "SERVICE_CIDR_BLOCK"
    network_entity_id = oci_core_service_gateway.this.id
  }
}

resource "oci_core_internet_gateway" "this" {
  count = var.public_endpoint ? 1 : 0

  compartment_id = var.compartment_id
  vcn_id         = oci_core_vcn.this.id
  display_name   = var.name
}

resource "oci_core_route_table" "public" {
  count = var.public_endpoint ? 1 : 0

  compartment_id = var.compartment_id
  vcn_id         = oci_core_vcn.this.id
  display_name   = "${var.name}-public"

  route_rules {
    destination       = local.anywhere
    destination_type  = "CIDR_BLOCK"
    network_entity_id = oci_core_internet_gateway.this[0].id
  }
}

resource "oci_core_security_list" "this" {
  for_each = local.cidrs

  compartment_id = var.compartment_id
  vcn_id         = oci_core_vcn.this.id
  display_name   = "${var.name}-${each.key}"

  egress_security_rules {
    protocol    = "all"
    destination = local.anywhere
  }

  ingress_security_rules {
    protocol = "all"
    source   = local.open_to[each.key]
  }

  # Path MTU discovery.
  ingress_security_rules {
    protocol = "1"
    source   = local.anywhere

    icmp_options {
      type = 3
      code = 4
    }
  }

  dynamic "ingress_security_rules" {
    for_each = each.key == "api" ? var.api_allowed_cidrs : []

    content {
      protocol = "6"
      source   = ingress_security_rules.value

      tcp_options {
        min = 6443
        max = 6443
      }
    }
  }
}

resource "oci_core_subnet" "this" {
  for_each = local.cidrs

  compartment_id    = var.compartment_id
  vcn_id            = oci_core_vcn.this.id
  display_name      = "${var.name}-${each.key}"
  dns_label         = replace(each.key, "_", "")
  cidr_block        = each.value
  security_list_ids = [oci_core_security_list.this[each.key].id]

  prohibit_public_ip_on_vnic = !(each.key == "api" && var.public_endpoint)
  route_table_id             = each.key == "api" && var.public_endpoint ? oci_core_route_table.public[0].id : oci_core_route_table.private.id
}
