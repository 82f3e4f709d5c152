import {
  to       = gpufleet_project.vision
  identity = { name = "vision" }
}
