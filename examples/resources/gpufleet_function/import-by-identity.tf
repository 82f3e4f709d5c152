import {
  to       = gpufleet_function.detect
  identity = { project = "vision", name = "detect" }
}
