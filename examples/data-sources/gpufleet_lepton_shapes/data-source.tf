data "gpufleet_lepton_shapes" "h100" {
  node_group = "h100"
  purpose    = "deployment"
}

output "gpus_by_shape" {
  value = { for name, shape in data.gpufleet_lepton_shapes.h100.shapes : name => shape.accelerator_num }
}
