import {
  to       = gpufleet_quota.vision
  identity = { id = "vision" }
}
