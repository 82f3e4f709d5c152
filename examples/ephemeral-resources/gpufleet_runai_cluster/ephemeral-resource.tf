ephemeral "gpufleet_runai_cluster" "prod" {
  id      = gpufleet_runai_cluster.prod.id
  version = gpufleet_runai_cluster.prod.version
  domain  = gpufleet_runai_cluster.prod.domain
}

# Helm reads the values from its standard input, so that the credential is in no file and in no state.
resource "terraform_data" "runai_chart" {
  triggers_replace = [gpufleet_runai_cluster.prod.id, gpufleet_runai_cluster.prod.version]

  provisioner "local-exec" {
    command = <<-EOT
      printf %s "$VALUES" | helm upgrade --install "$CHART" "$CHART" --repo "$REPOSITORY" \
        --version "$VERSION" --namespace runai --create-namespace --values -
    EOT

    environment = {
      VALUES     = ephemeral.gpufleet_runai_cluster.prod.values
      CHART      = ephemeral.gpufleet_runai_cluster.prod.chart
      REPOSITORY = ephemeral.gpufleet_runai_cluster.prod.repository
      VERSION    = gpufleet_runai_cluster.prod.version
    }
  }
}
