# Waits until two machines with eight H100s each have joined and are healthy.
data "gpufleet_lepton_node_group" "h100" {
  name = "h100"

  expect = {
    healthy_nodes    = 2
    accelerator_type = "NVIDIA H100 80GB HBM3"
    gpu_count        = 8
    infiniband       = true
    timeout          = "45m"
  }
}
