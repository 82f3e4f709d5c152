variable "grafana_key" {
  type      = string
  sensitive = true
  ephemeral = true
}

resource "gpufleet_nvcf_telemetry" "grafana" {
  name               = "grafana"
  endpoint           = "https://otlp.example.com/otlp"
  protocol           = "HTTP"
  telemetry_provider = "GRAFANA_CLOUD"
  types              = ["LOGS", "METRICS"]

  # Before Terraform 1.11 and OpenTofu 1.11, use `secret`.
  secret_wo         = jsonencode({ instanceId = "123456", apiKey = var.grafana_key })
  secret_wo_version = 1
}
