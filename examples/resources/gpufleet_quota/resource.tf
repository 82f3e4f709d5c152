# A quota with only a limit admits work under every scheduler.
resource "gpufleet_quota" "vision" {
  name    = "vision"
  project = "vision"
  limit   = { gpu = 16, memory = "2Ti" }
}
