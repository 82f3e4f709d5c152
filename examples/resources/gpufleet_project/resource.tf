resource "gpufleet_project" "vision" {
  name         = "vision"
  admins       = ["user:lead@example.com"]
  editors      = ["group:vision-team"]
  viewers      = ["serviceaccount:monitoring/dashboards"]
  pod_security = "baseline"
}
