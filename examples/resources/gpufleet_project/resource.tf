resource "gpufleet_project" "vision" {
  name         = "vision"
  admins       = ["user:lead@example.com"]
  editors      = ["group:vision-team"]
  viewers      = ["serviceaccount:monitoring/dashboards"]
  pod_security = "baseline"

  # Under Volcano, KAI or Kueue, true refuses GPU pods that are in none of its quotas.
  require_quota = false
}
