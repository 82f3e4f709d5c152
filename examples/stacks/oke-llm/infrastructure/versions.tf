terraform {
  required_version = ">= 1.5.7"

  required_providers {
    oci = { source = "oracle/oci", configuration_aliases = [oci.home] }
  }
}
